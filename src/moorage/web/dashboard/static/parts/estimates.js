// When something that waits should start. A forecast is marked with "~", and what time limits promise is not.

import { h } from "../core/dom.js";
import { scheduler } from "../core/scheduler.js";
import { duration } from "./format.js";

export function start(estimate) {
  if (!estimate) return null;
  const { startTime, basis, promised } = estimate;
  if (startTime === null) return h("span.faint", { title: basis }, "unknown");
  const left = startTime - Math.floor(scheduler.now);
  const promise = left < 0 ? "overdue" : `in ${duration(left)}`;
  const forecast = left < 1 ? "soon" : `in ~${duration(left < 60 ? left : 60 * Math.round(left / 60))}`;
  return h("span.nowrap", { title: basis }, promised ? promise : forecast);
}
