import { get } from "../core/api.js";
import { mainResources, scheduler } from "../core/scheduler.js";
import { card, count, dash, nodeLink, stacked, tabs } from "../parts/basics.js";
import { counted, resourceName } from "../parts/format.js";
import { heatMap } from "../parts/heat.js";
import { keptColumn } from "../parts/kept.js";
import { meter } from "../parts/meters.js";
import { table } from "../parts/table.js";
import { marks } from "./node.js";

export default {
  path: "nodes",
  title: "Nodes",
  icon: "M3 3h6v6H3zM11 3h6v6h-6zM3 11h6v6H3zM11 11h6v6h-6z",
  search: "Search names, labels and taints",
  load: (params, signal) => get("nodes", params, signal),
  render(list) {
    const { resource } = list.heat;
    const columns = [
      {
        title: "Node",
        sort: "name",
        class: "subject",
        cell: (node) => stacked([nodeLink(node.name), marks(node)], node.taints.join(", ")),
      },
      ...[...new Set([...mainResources(), resource])].filter((name) => name !== "pods").map(bars),
      { title: "Pods", sort: "-pods", class: "number", cell: (node) => count(node.used.pods) },
      ...keptColumn(list.rows),
    ];
    const choices = tabs(
      "Resource",
      "resource",
      resource,
      scheduler.resources.map((name) => [name, resourceName(name)]),
    );
    return [
      list.total > 0 && card("How full they are", choices, heatMap(list.heat)),
      table(list, {
        label: counted(list.total, "node"),
        columns,
        key: (node) => node.name,
        nothing: ["The scheduler knows of no nodes."],
      }),
    ];
  },
};

function bars(resource) {
  const cell = ({ used, capacity }) =>
    capacity[resource] ? meter(resource, { used: used[resource], whole: capacity[resource] }) : dash();
  return { title: resourceName(resource), sort: `-${resource}`, class: "bar", cell };
}
