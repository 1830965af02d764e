// What a visitor sees in place of any view while the scheduler answers 401.

import { h } from "../core/dom.js";
import { card } from "./basics.js";

export const waysIn = (refusal) => [
  h("p.lead", refusal),
  card(
    "If you run the cluster",
    null,
    h("p", "Forward the port, with the scheduler's namespace after -n, and open localhost:9080."),
    h("p", h("code", "kubectl -n yunikorn port-forward service/yunikorn-service 9080")),
  ),
  card(
    "If you run jobs",
    null,
    h("p", "These commands need only your kubeconfig, and show the work in your namespaces."),
    ["moorage apps", "moorage queues", "moorage explain"].map((command) => h("p", h("code", command))),
  ),
  card(
    "To give all users this dashboard",
    null,
    h(
      "p",
      "Put it behind a proxy that signs users in and passes on each user's Kubernetes token as ",
      h("code", "Authorization: Bearer"),
      ". The guide is docs/access.md.",
    ),
  ),
];
