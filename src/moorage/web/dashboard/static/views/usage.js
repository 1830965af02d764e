import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { here } from "../core/route.js";
import { scheduler } from "../core/scheduler.js";
import { card, dash, empty, tabs, tag, toolbar } from "../parts/basics.js";
import { dayColumns } from "../parts/chart.js";
import { counted, dayName, duration, percent, resourceName, short } from "../parts/format.js";
import { width } from "../parts/meters.js";
import { table } from "../parts/table.js";

const WARNING_PART = 0.8;
const SPANS = [
  ["7d", "7 days"],
  ["30d", "30 days"],
  ["90d", "90 days"],
  ["this", "This month"],
  ["last", "Last month"],
];

export default {
  path: "usage",
  title: "Usage and budgets",
  icon: "M3 17h14M5.5 17v-6M10 17V4M14.5 17V8",
  search: "Search queues and users",
  refreshMs: 5000,
  load: (params, signal) => get("usage", params, signal),
  render(data, params) {
    const resources = data.resources.map((each) => [each, resourceName(each)]);
    const tones = new Map(data.series.map(({ queue }, at) => [queue, queue ? `series${at}` : "plain"]));
    const filters = ["queue", "user", "namespace"].filter((name) => params[name]);
    const chip = (name) => h("a.chip", { href: here({ [name]: null }), title: "Remove" }, `${name} ${params[name]} ×`);
    return [
      toolbar(tabs("Period", "span", data.span, SPANS), tabs("Resource", "resource", data.resource, resources)),
      filters.length > 0 && h("div.chips", filters.map(chip)),
      data.warnings.map((each) => h("p", tag("May be incomplete", "wait"), " ", each)),
      data.total > 0
        ? [
            summary(data),
            byDay(data, tones),
            h(
              "div.pair",
              ranking("queue", data.queues, data, (name) => tones.get(name) ?? "plain"),
              ranking("user", data.users, data, () => "good"),
            ),
          ]
        : empty(`No ${data.unit} were used in these days.`, "A pod counts from its binding to its end."),
      budgets(data.budgets, params),
    ];
  },
};

function summary({ total, unit, days }) {
  const whose = scheduler.seesAll ? "" : " in your namespaces";
  const span = `from ${dayName(days[0])} to ${dayName(days.at(-1))}, UTC.`;
  return h("p.lead", h("b", `${short(total)} ${unit}`), ` were used${whose} ${span}`);
}

function byDay({ days, series, unit }, tones) {
  const layers = series
    .filter(({ hours }) => hours.some(Boolean))
    .map(({ queue, hours }) => ({ name: queue || "other queues", tone: tones.get(queue), values: hours }));
  return card("By day", h("span.second", unit), dayColumns(days, layers, { format: short }));
}

/** A name narrows the whole view to that queue or user. */
function ranking(kind, { rows, more }, { total, unit }, toneOf) {
  const row = ({ name, hours }) =>
    h(
      "li",
      { key: name },
      h("a.name", { href: here({ [kind]: name }), title: name }, name),
      h("div.stack", h("i", { class: toneOf(name), style: { width: width(hours / rows[0].hours) } })),
      h("b", short(hours)),
      h("span.second", percent(hours / total)),
    );
  return card(
    `By ${kind}`,
    h("span.second", unit),
    rows.length ? h("ol.ranking", rows.map(row)) : empty(`No ${kind} matches.`),
    more > 0 && h("p.second", `And ${counted(more, `smaller ${kind}`)}. Search for a name to see it.`),
  );
}

function budgets(list, { q }) {
  if (!list.total && q) return null;
  const columns = [
    { title: "Budget of queue", sort: "queue", class: "subject", cell: ({ queue }) => narrowing("queue", queue) },
    { title: "For user", sort: "user", class: "short", cell: ({ user }) => (user ? narrowing("user", user) : dash()) },
    { title: "Used in its period", sort: "-used", class: "bar", cell: balance },
    { title: "State", cell: state },
    { title: "Renews", class: "number", cell: renewal },
  ];
  return table(list, {
    label: "Budgets",
    columns,
    key: ({ queue, user, resource }) => JSON.stringify([queue, user, resource]),
    nothing: ["No budget applies.", "The queue property moorage.budget sets a budget."],
  });
}

const narrowing = (kind, name) => h("a.name", { href: here({ [kind]: name }) }, name);
const toneOf = (part) => (part >= 1 ? "bad" : part >= WARNING_PART ? "wait" : "good");

function balance({ used, limit, part, unit, period }) {
  const of = ` of ${short(limit)} ${unit} a ${period}`;
  return h(
    "div.meter.limited",
    { role: "img", "aria-label": short(used) + of },
    h("div.reading", h("span", h("b", short(used)), of), h("span", `${Math.floor(100 * part)}%`)),
    h("div.track", h("i", { class: toneOf(part), style: { width: width(part) } })),
  );
}

function state({ part, goesLast }) {
  if (part < 1) return part < WARNING_PART ? dash() : tag("Nearly spent", toneOf(part));
  return tag(goesLast ? "Spent: new jobs go last" : "Spent: new jobs wait", toneOf(part));
}

function renewal({ renews }) {
  const title = new Date(1000 * renews).toUTCString();
  return h("span.nowrap", { title }, `in ${duration(renews - scheduler.now)}`);
}
