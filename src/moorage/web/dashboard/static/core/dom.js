// Building elements, and bringing the page in line with new ones. Strings only ever become text nodes.

const SVG = "http://www.w3.org/2000/svg";
const HANDLERS = ["onclick", "onpointermove", "onpointerleave", "onkeydown", "onblur"];

/** `h("td.number", {title}, children)`. The attributes are optional. `key` gives an element an identity. */
export const h = (selector, ...rest) => build((tag) => document.createElement(tag), selector, rest);
export const svg = (selector, ...rest) => build((tag) => document.createElementNS(SVG, tag), selector, rest);

function build(create, selector, rest) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name === "key" || HANDLERS.includes(name)) element[name] = value;
    else if (name === "class") classes.push(value);
    else if (name === "style") for (const entry of Object.entries(value)) element.style.setProperty(...entry);
    else element.setAttribute(name, value);
  }
  if (classes.length) element.setAttribute("class", classes.join(" "));
  element.append(...nodesOf(rest));
  return element;
}

function nodesOf(children) {
  return [children]
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));
}

/** Make `parent` hold `children`, keeping the nodes that it has, and with them focus and scroll positions. */
export function morph(parent, children) {
  const spare = new Map();
  for (const node of parent.childNodes) {
    const kind = kindOf(node);
    if (spare.has(kind)) spare.get(kind).push(node);
    else spare.set(kind, [node]);
  }
  const wanted = nodesOf(children).map((fresh) => {
    const old = spare.get(kindOf(fresh))?.shift();
    return old ? update(old, fresh) : fresh;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let cursor = parent.firstChild;
  for (const node of wanted) {
    // Moving a node takes its focus away, so the others move around that one.
    const stays = node === cursor || node.contains(document.activeElement);
    if (stays) cursor = node.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}

const kindOf = (node) => `${node.nodeName} ${node.key ?? node.classList?.[0] ?? ""}`;

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style")
      old.style.cssText = value; // The content security policy forbids setting the attribute.
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) if (old[name] !== fresh[name]) old[name] = fresh[name];
  morph(old, [...fresh.childNodes]);
  return old;
}
