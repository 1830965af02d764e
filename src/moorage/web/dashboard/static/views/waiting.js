import { get } from "../core/api.js";
import { tabs, toolbar } from "../parts/basics.js";
import { podTable } from "../parts/pods.js";
import { stateName } from "../parts/states.js";

export default {
  path: "waiting",
  title: "Waiting pods",
  icon: "M6 3h8M6 17h8M7 3c0 5 6 9 6 14M13 3c0 5-6 9-6 14",
  search: "Search pods, queues and reasons",
  load: (params, signal) => get("waiting", params, signal),
  render(list, { state = "" }) {
    const counts = new Map(
      [...(state ? [[state, 0]] : []), ...Object.entries(list.states)].sort(([one], [other]) =>
        one.localeCompare(other),
      ),
    );
    const total = [...counts.values()].reduce((sum, pods) => sum + pods, 0);
    const choices = [...counts].map(([each, pods]) => [each, stateName(each), pods]);
    const nothing = total
      ? ["No pod waits for this reason."]
      : ["Nothing waits.", "A pod that cannot start at once appears here, with the reason."];
    return [
      toolbar(tabs("Reason", "state", state, [["", "All", total], ...choices])),
      podTable(list, ["name", "state", "why", "owner", "request", "estimate", "age"], nothing),
    ];
  },
};
