// Room that stands idle for a waiting job.

import { h } from "../core/dom.js";
import { scheduler } from "../core/scheduler.js";
import { dash } from "./basics.js";
import { amounts, duration, number } from "./format.js";

const ENDINGS = {
  start: (left) => (left < 0 ? "overdue" : `starts in ${duration(left)}`),
  progress: (left) => `lent in ${duration(left)} without progress`,
  timeout: (left) => `times out in ${duration(left)}`,
};

export const until = ({ basis, until, untilInWords }) =>
  ENDINGS[basis]?.(until - Math.floor(scheduler.now)) ?? untilInWords;

export function howMuch({ idle, quota }) {
  const parts = [amounts(idle), amounts(quota) && `${amounts(quota)} of quota`];
  return parts.filter(Boolean).join(", ") || "What comes free";
}

export function keptLine(kept) {
  return h(
    "div",
    { title: `Kept ${kept.untilInWords}` },
    h("div", howMuch(kept)),
    h("div.second", `for ${kept.owner}, ${until(kept)}`),
  );
}

/** A column for the rows that have `kept`. It is left out while none of them has any. */
export function keptColumn(rows) {
  const cell = ({ kept: { first, others } }) =>
    first ? [keptLine(first), others > 0 && h("div.second", `and for ${number(others)} more`)] : dash();
  return rows.some((row) => row.kept.first) ? [{ title: "Kept", cell }] : [];
}
