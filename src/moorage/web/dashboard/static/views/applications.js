import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { here } from "../core/route.js";
import { applicationLink, count, dash, queueLink, since, stacked, tabs, toolbar, userLink } from "../parts/basics.js";
import { start } from "../parts/estimates.js";
import { amounts, counted } from "../parts/format.js";
import { gangProgress } from "../parts/meters.js";
import { stateTag } from "../parts/states.js";
import { table } from "../parts/table.js";
import { bands, story } from "../parts/timeline.js";

const holding = (resources) => (resources.pods ? stacked(counted(resources.pods, "pod"), amounts(resources)) : dash());

function gang({ gangs, placeholders }) {
  if (gangs.length) return gangProgress(gangs[0]);
  const replaced = placeholders.reduce((sum, group) => sum + group.replaced, 0);
  return placeholders.length ? h("span.second", `${counted(replaced, "placeholder")} used`) : dash();
}

const NAME = {
  title: "Application",
  sort: "name",
  class: "subject",
  cell: (each) => stacked(applicationLink(each), each.namespace),
};
const STATE = { title: "State", sort: "state", cell: (each) => stateTag(each.state) };
const OWNER = {
  title: "Queue and user",
  sort: "queue",
  class: "subject",
  cell: (each) => stacked(queueLink(each.queue), userLink(each.user)),
};
const LIFE = { title: "Timeline", class: "bar", cell: (each) => [h("div.reading", story(each.log)), bands(each.log)] };
const AGE = { title: "Age", sort: "age", class: "number", cell: (each) => since(each.submitted) };

const TABS = {
  active: {
    title: "Active",
    nothing: ["No application is active.", "One appears with its first pod."],
    columns: [
      NAME,
      STATE,
      OWNER,
      { title: "Holds", sort: "-cpu", class: "short", cell: (each) => holding(each.used) },
      {
        title: "Pending and start",
        sort: "-waiting",
        class: "number",
        cell: (each) => stacked(count(each.waiting, "wait"), start(each.estimate)),
      },
      { title: "Gang", class: "bar", cell: gang },
      LIFE,
      AGE,
    ],
  },
  finished: {
    title: "Finished",
    nothing: ["No application has finished.", "Without a job history, this list starts anew when the scheduler does."],
    columns: [
      NAME,
      STATE,
      OWNER,
      { title: "At its peak", class: "short", cell: (each) => holding(each.peak) },
      LIFE,
      AGE,
    ],
  },
  rejected: {
    title: "Rejected",
    nothing: ["No application has been rejected.", "This list starts anew when the scheduler does."],
    columns: [
      { ...NAME, cell: (each) => stacked(each.id, each.namespace) },
      { title: "User", sort: "user", class: "short", cell: (each) => userLink(each.user) },
      { title: "Why", class: "prose", cell: (each) => each.why },
      { ...AGE, cell: (each) => since(each.rejected) },
    ],
  },
};

export default {
  path: "applications",
  title: "Applications",
  icon: "M10 3l7 3.5-7 3.5-7-3.5zM3 10l7 3.5 7-3.5M3 13.5l7 3.5 7-3.5",
  search: "Search applications, queues and users",
  load: (params, signal) => get("applications", params, signal),
  render(list, params) {
    const tab = Object.hasOwn(TABS, params.tab) ? params.tab : "active";
    const filters = ["queue", "user", "group"].filter(
      (name) => params[name] && !(name === "queue" && tab === "rejected"),
    );
    const choices = Object.entries(TABS).map(([name, { title }]) => [
      name,
      title,
      filters.length ? null : list.counts[name],
    ]);
    const chip = (name) =>
      h(
        "a.chip",
        { key: name, href: here({ [name]: null }), title: "Remove this filter" },
        `${name} `,
        h("b", params[name]),
        " ×",
      );
    const { columns, nothing } = TABS[tab];
    const key = (each) => JSON.stringify([each.namespace, each.id, each.submitted]);
    return [
      toolbar(tabs("Kind", "tab", tab, choices, { sort: null }), filters.map(chip)),
      table(list, {
        label: "Applications",
        columns,
        key,
        nothing: filters.length ? ["None for this filter."] : nothing,
      }),
    ];
  },
};
