// Bars: of a resource against its limits, and of a gang against its minimum.

import { h } from "../core/dom.js";
import { amount, number, percent, resourceName } from "./format.js";

const BERTHS_MAX = 24;

export const width = (share) => `${(100 * Math.min(Math.max(share || 0, 0), 1)).toFixed(2)}%`;

/** The track is `whole` long. `isLimit` says that this is a maximum, and not merely all there is. */
export function meter(resource, { used = 0, whole = 0, guaranteed = 0, pending = 0, isLimit = false }) {
  const text = (value) => amount(resource, value);
  const of = `of ${text(whole)}${isLimit ? " max" : ""}`;
  const words = [
    `${resourceName(resource)}: ${text(used)} used`,
    guaranteed && `${text(guaranteed)} guaranteed`,
    pending && `${text(pending)} pending`,
    isLimit ? `maximum ${text(whole)}` : `${text(whole)} in all`,
  ]
    .filter(Boolean)
    .join(", ");
  return h(
    "div.meter",
    { role: "img", "aria-label": words, title: words, class: isLimit && "limited" },
    h(
      "div.reading",
      h("span", h(used ? "b" : "span", text(used)), ` ${of}`),
      whole > 0 && used > 0 && h("span", percent(used / whole)),
    ),
    h(
      "div.track",
      h("i.pending", { style: { width: width(pending && (used + pending) / whole) } }),
      h("i.used", { class: used > whole && "over", style: { width: width(used / whole) } }),
      guaranteed > 0 && h("i.guaranteed", { style: { width: width(guaranteed / whole) } }),
    ),
    guaranteed > 0 && h("div.guarantee", `${text(guaranteed)} guaranteed`),
  );
}

/** One berth for each member, or a bar if there are too many. */
export function gangProgress({ minimum, placed, bound, forming }) {
  const words = `${number(placed)} of ${number(minimum)}`;
  const kind = (at) => (at < bound ? "used" : at < placed ? "held" : "free");
  const berths =
    minimum <= BERTHS_MAX
      ? Array.from({ length: minimum }, (_, at) => h("i", { class: kind(at) }))
      : [
          ["used", bound],
          ["held", placed - bound],
          ["free", minimum - placed],
        ]
          .filter(([, size]) => size)
          .map(([name, size]) => h("i", { class: name, style: { flex: size } }));
  return h(
    "div.muster",
    { role: "img", "aria-label": `${words} members have a node` },
    h("div.reading", h("span", h("b", words), forming && " forming")),
    h("div.berths", berths),
  );
}
