// All that selects what is shown lives in the address, as `#/nodes?q=gpu&sort=-cpu&page=2`.

export function currentRoute() {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { path, params: Object.fromEntries(new URLSearchParams(query)) };
}

export function href(path, params = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value != null && value !== ""));
  return `#/${path}${query.size ? `?${query}` : ""}`;
}

/** This view with some parameters changed. It starts at the first page, unless a page is among them. */
export function here(changes) {
  const { path, params } = currentRoute();
  return href(path, { ...params, page: null, ...changes });
}
