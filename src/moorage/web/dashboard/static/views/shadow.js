import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { scheduler } from "../core/scheduler.js";
import { applicationLink, dash, nodeLink, podLink, since, stacked, tabs, tag, toolbar } from "../parts/basics.js";
import { counted, number } from "../parts/format.js";
import { table } from "../parts/table.js";

const KINDS = {
  ForbiddenBinding: ["Would not bind", "bad"],
  LeftWaiting: ["Would start", "wait"],
  OtherQueue: ["Another queue", "wait"],
};

const COLUMNS = [
  { title: "Age", sort: "-time", cell: ({ time }) => since(time) },
  { title: "Moorage", cell: ({ kind, isOver }) => stacked(tag(...KINDS[kind]), isOver && "No longer waits") },
  { title: "About", class: "subject", cell: about },
  { title: "Node", class: "short", cell: ({ node }) => (node ? nodeLink(node) : dash()) },
  { title: "Detail", class: "prose", cell: ({ message }) => message },
];

export default {
  path: "shadow",
  title: "Shadow",
  icon: "M10 3a7 7 0 1 0 0 14 7 7 0 0 0 0-14M10 3v14M10 7l5.5-1.5M10 11l7-2M10 15l6-1.8",
  search: "Search disagreements",
  isInMenu: () => Number.isInteger(scheduler.disagreements),
  badge: () => scheduler.disagreements > 0 && h("span.badge.wait", number(scheduler.disagreements)),
  load: (params, signal) => get("shadow", params, signal),
  render(list, { kind = "" }) {
    const total = scheduler.disagreements;
    const choices = Object.entries(KINDS).map(([each, [name]]) => [each, name, list.counts[each]]);
    return [
      h("p.lead", `${counted(list.bindingsJudged, "binding")} judged, and ${counted(total, "disagreement")}.`),
      toolbar(
        tabs("Kind", "kind", kind, [["", "All", total], ...choices]),
        list.queuesComparedAt === null &&
          h("span.second", "Queues have not been compared with the real scheduler's. That takes --compare-with."),
      ),
      table(list, {
        label: "Disagreements",
        columns: COLUMNS,
        key: (each) => `${each.time} ${each.kind} ${each.namespace} ${each.application} ${each.pod}`,
        nothing: ["No disagreement so far.", "This is a shadow. It writes nothing, and watches the real scheduler."],
      }),
    ];
  },
};

function about({ namespace, application, pod }) {
  const owner = applicationLink({ namespace, id: application });
  return pod ? stacked(podLink({ namespace, name: pod }), owner) : stacked(owner, namespace);
}
