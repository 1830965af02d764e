// When something that waits should start.

import { h } from "../core/dom.js";
import { scheduler } from "../core/scheduler.js";
import { duration } from "./format.js";

export function start(estimate) {
  if (!estimate) return null;
  const { startTime, basis } = estimate;
  if (startTime === null) return h("span.faint", { title: basis }, "unknown");
  const left = startTime - Math.floor(scheduler.now);
  return h("span.nowrap", { title: basis }, left < 0 ? "overdue" : `in ${duration(left)}`);
}
