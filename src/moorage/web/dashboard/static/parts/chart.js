// Lines over time. The plot stretches to its box, so all text is HTML around it.

import { h, svg } from "../core/dom.js";
import { hideTip, showTip } from "../core/tip.js";
import { empty, legend } from "./basics.js";
import { clockTime } from "./format.js";

const WIDTH = 600,
  HEIGHT = 100;

/** `series` are `{name, tone, values, filled}`, with a value for each of the times `at`. */
export function chart(at, series, { format, top = roundUp(Math.max(...series.flatMap((each) => each.values))) }) {
  if (at.length < 2)
    return empty("No history yet.", "A sample is taken every five seconds once the scheduler is ready.");
  const [start, end] = [at[0], at.at(-1)];
  const x = (time) => ((WIDTH * (time - start)) / (end - start)).toFixed(1);
  const y = (value) => (HEIGHT * (1 - Math.min(value / top, 1))).toFixed(1);
  const draw = ({ tone, values, filled }) => {
    const line = `M${values.map((value, index) => `${x(at[index])} ${y(value)}`).join("L")}`;
    return svg(
      "g",
      { class: tone },
      filled && svg("path.area", { d: `${line}V${HEIGHT}H0z` }),
      svg("path.line", { d: line }),
    );
  };
  const point = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    const time = start + ((end - start) * (event.clientX - box.left)) / box.width;
    const index = at.findLastIndex((each, place) => place === 0 || each <= time);
    showTip(
      event,
      h("b", clockTime(at[index])),
      series.map(({ name, values }) => h("div", `${name}: ${format(values[index])}`)),
    );
  };
  const latest = series.map(({ name, tone, values }) => [tone, [name, " ", h("b", format(values.at(-1)))]]);
  const label = series
    .map(({ name, values }) => `${name} went from ${format(values[0])} to ${format(values.at(-1))}`)
    .join(". ");
  const plot = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": label };
  return h(
    "figure.chart",
    legend(...latest),
    h(
      "div.scale",
      [top, top / 2, 0].map((value) => h("span", format(value))),
    ),
    svg(
      "svg",
      { ...plot, onpointermove: point, onpointerleave: hideTip },
      svg("path.grid", { d: [0, HEIGHT / 2, HEIGHT].map((level) => `M0 ${level}H${WIDTH}`).join("") }),
      series.map(draw),
    ),
    h(
      "div.times",
      [start, (start + end) / 2, end].map((time) => h("span", clockTime(time).slice(0, end - start > 240 ? 5 : 8))),
    ),
  );
}

/** To a round number whose half is whole. */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].map((step) => step * unit).find((top) => top >= value && top % 2 === 0);
}
