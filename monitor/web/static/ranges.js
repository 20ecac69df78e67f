// Which stretch of time a screen shows, and the controls that choose it and the way of counting.

import { changed, choices, navigate, spanFrom, spanParameter, viewValue } from "./address.js";
import { form, h } from "./dom.js";
import { seconds, site } from "./site.js";
import { DAY_S, HOUR_S, MINUTE_S, dateValue, daysSpan, lengthOf } from "./time.js";

const PRESETS_S = {
  "10m": 10 * MINUTE_S,
  "1h": HOUR_S,
  "6h": 6 * HOUR_S,
  "24h": DAY_S,
  "7d": 7 * DAY_S,
  "30d": 30 * DAY_S,
  all: Infinity,
};
/** The table's windows lead to their posts, so they are ranges too. */
const LENGTHS_S = { "1m": MINUTE_S, "5m": 5 * MINUTE_S, ...PRESETS_S };
const BUSY_POSTS_A_DAY = 200;
const LEAST_BUCKETS = 6;

/** The narrowest span worth drawing: a report has only the one width of bucket. */
export const leastSpan_s = () => Math.max(MINUTE_S, LEAST_BUCKETS * site.about.min_every_s);

const presetFor = (length_s) => Object.keys(PRESETS_S).find((name) => PRESETS_S[name] >= length_s);

/** The `range` parameter that shows a story with enough of the calm before it. */
export function storyRange(story) {
  const length_s = lengthOf(story);
  if (story.isOpen && site.status.state === "live") return presetFor(Math.max(3 * length_s, HOUR_S));
  const margin_s = Math.max(length_s, leastSpan_s(), 15 * MINUTE_S);
  const end_s = Math.max(story.end_s, Math.min(story.end_s + margin_s, site.until_s));
  return spanParameter({ start_s: Math.max(0, story.start_s - margin_s), end_s });
}

/** Live: around the worst open story, or a day of a busy topic, or all of a quiet one. */
export function usualRange(topic, [open]) {
  if (site.isArchive) return "all";
  if (open) return storyRange(open);
  const age_s = site.now_s - (topic.coverage[0]?.start_s ?? site.now_s);
  const isBusy = topic.windows["24h"]?.posts >= BUSY_POSTS_A_DAY;
  return presetFor(isBusy ? Math.min(age_s, DAY_S) : age_s);
}

/** The range of a parameter: a preset, which ends now, or a fixed span. Null if it is neither. */
export function rangeOf(parameter) {
  const isPreset = Object.hasOwn(LENGTHS_S, parameter);
  const end_s = site.now_s + (site.isArchive ? 0 : 1);
  const first_s = (site.isArchive && seconds(site.status.complete_since)) || 0;
  const span = isPreset
    ? { start_s: Math.max(first_s, end_s - LENGTHS_S[parameter]), end_s }
    : spanFrom(parameter);
  return span && { parameter, isPreset, isWhole: site.isArchive && parameter === "all", ...span };
}

export const chosenRange = (usual) => (site.hasTimes && rangeOf(viewValue("range"))) || rangeOf(usual);

const rangeAddress = (range) => changed({ range, at: null, every: null, pages: null });

function datesControl(range) {
  const first_s = range.start_s || (seconds(site.status.complete_since) ?? site.now_s);
  const field = (text, name, time_s) =>
    h(
      "label",
      {},
      text,
      h("input", {
        type: "date",
        name,
        required: "",
        min: "1970-01-02",
        max: "2200-01-01",
        value: dateValue(time_s),
      }),
    );
  const submit = ({ first, last }, element) => {
    element.closest("details").open = false;
    navigate(rangeAddress(spanParameter(daysSpan(...[first, last].sort()))));
  };
  const fields = [field("From", "first", first_s), field("To", "last", range.end_s - 1)];
  return h(
    "details.popup",
    {},
    h("summary", {}, "Dates"),
    form("form", submit, fields, h("button.primary", {}, "Show")),
  );
}

export function rangeControls(range) {
  const archive_s = site.now_s - seconds(site.status.complete_since);
  const suits = (name) =>
    !site.isArchive || (PRESETS_S[name] >= Math.max(DAY_S, leastSpan_s()) && PRESETS_S[name] < archive_s);
  const names = Object.keys(PRESETS_S).filter((name) => name === "all" || suits(name));
  const presets = Object.fromEntries(names.map((name) => [name, name === "all" ? "All" : name]));
  return site.hasTimes && [choices("Range", range.parameter, presets, rangeAddress), datesControl(range)];
}

/** The API's `copies` parameter for this view. */
export const copies = () => (site.about.searchable && viewValue("copies") === "once" ? "once" : null);

/** For headings and captions, since paper and pictures do not show the switch. */
export const copiesText = () => copies() && "copies counted once";

export function copiesSwitch() {
  const onclick = () => navigate(changed({ copies: copies() ? null : "once", pages: null }));
  const attributes = { type: "button", role: "switch", "aria-checked": String(copies() !== null), onclick };
  return site.about.searchable && h("button.switch", attributes, "Count copies once");
}
