// The table of pods that several views share.

import { h } from "../core/dom.js";
import { applicationLink, dash, nodeLink, podLink, queueLink, since, stacked } from "./basics.js";
import { start } from "./estimates.js";
import { amounts } from "./format.js";
import { stateTag } from "./states.js";
import { table } from "./table.js";

const COLUMNS = {
  name: {
    title: "Pod",
    sort: "name",
    class: "subject",
    cell: (pod) => stacked(podLink(pod), pod.namespace + (pod.placeholder ? " · placeholder" : "")),
  },
  state: { title: "State", sort: "state", cell: (pod) => stateTag(pod.state) },
  why: { title: "Why", class: "prose", cell: (pod) => (pod.why ? h("div.clamped", pod.why) : dash()) },
  owner: {
    title: "Application",
    sort: "queue",
    class: "subject",
    cell: (pod) =>
      pod.application
        ? stacked(applicationLink(pod.application), queueLink(pod.queue))
        : h("span.faint", pod.scheduler),
  },
  node: { title: "Node", sort: "node", class: "short", cell: (pod) => (pod.node ? nodeLink(pod.node) : dash()) },
  request: { title: "Asks for", sort: "-request", class: "amounts", cell: (pod) => amounts(pod.request) || dash() },
  estimate: { title: "Start", class: "number", cell: (pod) => start(pod.estimate) ?? dash() },
  age: { title: "Age", sort: "-age", class: "number", cell: (pod) => since(pod.created) },
};
const OPTIONAL = ["why", "estimate"];

export function podTable(list, columns, nothing) {
  const useful = columns.filter((name) => !OPTIONAL.includes(name) || list.rows.some((pod) => pod[name]));
  return table(list, { label: "Pods", columns: useful.map((name) => COLUMNS[name]), key: (pod) => pod.uid, nothing });
}
