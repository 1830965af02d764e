// Nodes coloured by how full they are: named tiles for a few, and one path for each colour for thousands.

import { h, svg } from "../core/dom.js";
import { href } from "../core/route.js";
import { hideTip, showTip } from "../core/tip.js";
import { legend } from "./basics.js";
import { counted, resourceName } from "./format.js";

const TILES_MAX = 96;
const ASPECT = 3.2;
const LEVELS = [
  [0, "empty"],
  [25, "to 25%"],
  [50, "50%"],
  [75, "75%"],
  [95, "95%"],
  [Infinity, "full"],
];

const levelOf = (percent) => (percent === null ? "absent" : `heat${LEVELS.findIndex(([top]) => percent <= top)}`);
let cursor = -1; // The cell that the arrow keys have reached.

export function heatMap({ resource, names, percents, cordoned }) {
  const barred = new Set(cordoned);
  const cells = names.map((name, at) => ({ name, percent: percents[at], cordoned: barred.has(name) }));
  const words = ({ percent, cordoned }) =>
    (percent === null ? `no ${resourceName(resource)}` : `${percent}%`) + (cordoned ? ", cordoned" : "");
  return [
    cells.length <= TILES_MAX ? tiles(cells, words) : field(cells, words),
    legend(...LEVELS.map(([, text], at) => [`heat${at}`, text]), ["absent", "has none"], ["cordon", "cordoned"]),
  ];
}

function tiles(cells, words) {
  const tile = (cell) =>
    h(
      "a",
      {
        key: cell.name,
        href: href("node", { name: cell.name }),
        title: cell.name,
        class: `${levelOf(cell.percent)} ${cell.cordoned ? "cordon" : ""}`,
      },
      h("span", cell.name),
      h("b", words(cell)),
    );
  return h("div.tiles", cells.map(tile));
}

function field(cells, words) {
  const columns = Math.max(Math.ceil(Math.sqrt(cells.length * ASPECT)), 40);
  const corner = (at) => `M${at % columns} ${Math.floor(at / columns)}`;
  const paths = new Map();
  const add = (kind, shape) => paths.set(kind, (paths.get(kind) ?? "") + shape);
  cells.forEach((cell, at) => add(levelOf(cell.percent), `${corner(at)}h.86v.86h-.86z`));
  cells.forEach((cell, at) => cell.cordoned && add("slash", `${corner(at)}m0 .86l.86-.86`));

  const sizeIn = (map) => map.getBoundingClientRect().width / columns;
  const under = ({ currentTarget: map, clientX, clientY }) => {
    const { left, top } = map.getBoundingClientRect();
    return cells[Math.floor((clientY - top) / sizeIn(map)) * columns + Math.floor((clientX - left) / sizeIn(map))];
  };
  const describe = (where, cell) => (cell ? showTip(where, h("b", cell.name), h("div", words(cell))) : hideTip());
  const open = (cell) => cell && location.assign(href("node", { name: cell.name }));
  const outline = () => (cells[cursor] ? `${corner(cursor)}h.86v.86h-.86z` : "");
  const onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (event.key === "Enter") open(cells[cursor]);
    if (!step) return;
    event.preventDefault();
    cursor = cells[cursor] ? Math.min(Math.max(cursor + step, 0), cells.length - 1) : 0;
    const mark = event.currentTarget.querySelector(".cursor");
    mark.setAttribute("d", outline());
    const { left, top } = mark.getBoundingClientRect();
    describe({ clientX: left, clientY: top }, cells[cursor]);
  };
  return svg(
    "svg.field",
    {
      viewBox: `0 0 ${columns} ${Math.ceil(cells.length / columns)}`,
      role: "img",
      tabindex: 0,
      "aria-label": `${counted(cells.length, "node")} by how full they are. The table below has the same figures.`,
      onpointermove: (event) => describe(event, under(event)),
      onpointerleave: hideTip,
      onblur: hideTip,
      onclick: (event) => open(under(event)),
      onkeydown,
    },
    [...paths].map(([kind, d]) => svg("path", { class: kind, d })),
    svg("path.cursor", { d: outline() }),
  );
}
