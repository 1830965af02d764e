// An application's states, as bands along its life.

import { h } from "../core/dom.js";
import { scheduler } from "../core/scheduler.js";
import { clockTime, duration } from "./format.js";
import { stateTag, stateTone } from "./states.js";

const FINAL = ["Completed", "Failed"];
const STEPS_SHOWN = 8;

const spans = (log) =>
  log.map(([at, state], index) => ({
    at,
    state,
    seconds: FINAL.includes(state) ? null : (log[index + 1]?.[0] ?? scheduler.now) - at,
  }));

/** As in "waited 12 s, ran 3 min". */
export function story(log) {
  const total = (wanted) => spans(log).reduce((sum, { state, seconds }) => sum + (state === wanted ? seconds : 0), 0);
  const waited = `waited ${duration(total("Accepted"))}`;
  return FINAL.includes(log.at(-1)[1]) ? `${waited}, ran ${duration(total("Running"))}` : waited;
}

export function bands(log) {
  const lasting = spans(log).filter(({ seconds }) => seconds !== null);
  const words = ({ state, seconds }) => `${state} for ${duration(seconds)}`;
  const band = (span) =>
    h("i", { class: stateTone(span.state), title: words(span), style: { flex: 1 + 1000 * Math.max(span.seconds, 0) } });
  return h(
    "div.bands",
    { role: "img", "aria-label": lasting.slice(-STEPS_SHOWN).map(words).join(", ") },
    lasting.map(band),
  );
}

export function timeline(log) {
  const step = ({ at, state, seconds }) =>
    h("li", stateTag(state), h("div.second", clockTime(at), seconds !== null && `, for ${duration(seconds)}`));
  return h("div.timeline", bands(log), h("ol", spans(log).slice(-STEPS_SHOWN).map(step)));
}
