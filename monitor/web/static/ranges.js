// Which stretch of time a topic's chart shows.

import { spanFrom, spanParameter } from "./address.js";
import { report, seconds } from "./source.js";
import { DAY_S, HOUR_S, MINUTE_S } from "./time.js";

const PRESETS_S = {
  "10m": 10 * MINUTE_S,
  "1h": HOUR_S,
  "6h": 6 * HOUR_S,
  "24h": DAY_S,
  "7d": 7 * DAY_S,
  "30d": 30 * DAY_S,
  all: Infinity,
};
const BUSY_POSTS_A_DAY = 200;
const LEAST_BUCKETS = 6;

/** The narrowest span worth drawing: a report has only the one width of bucket. */
export const leastSpan_s = (topic) => (report ? LEAST_BUCKETS * report.series[topic].every_s : MINUTE_S);

export function presetNames(topic, status) {
  const covered_s = seconds(status.now) - seconds(status.complete_since);
  const suits = ([name, length_s]) =>
    !report || name === "all" || (length_s >= leastSpan_s(topic) && length_s < covered_s);
  const names = Object.entries(PRESETS_S).filter(suits);
  return Object.fromEntries(names.map(([name]) => [name, name === "all" ? "All" : name]));
}

const presetFor = (length_s) => Object.keys(PRESETS_S).find((name) => PRESETS_S[name] >= length_s);

/** The `range` parameter that shows a story with enough of the calm before it. */
export function storyRange(story, status) {
  const length_s = story.end_s - story.start_s;
  if (story.isOpen && !report) return presetFor(Math.max(3 * length_s, HOUR_S));
  const margin_s = Math.max(length_s, leastSpan_s(story.topic), 15 * MINUTE_S);
  const end_s = Math.min(story.end_s + margin_s, seconds(status.now));
  return spanParameter({ start_s: Math.max(0, story.start_s - margin_s), end_s });
}

function defaultRange(topic, stories, status) {
  if (report) return "all";
  const open = stories.find((story) => story.isOpen);
  if (open) return storyRange(open, status);
  const age_s = seconds(status.now) - seconds(topic.counted_since ?? status.now);
  const isBusy = topic.windows["24h"]?.posts >= BUSY_POSTS_A_DAY;
  return presetFor(isBusy ? Math.min(age_s, DAY_S) : age_s);
}

/** The span of a `range` parameter: a preset, which ends now, or a fixed span. Null if it is neither. */
export function rangeSpan(parameter, status) {
  const end_s = seconds(status.now) + (report ? 0 : 1);
  if (!Object.hasOwn(PRESETS_S, parameter)) return spanFrom(parameter);
  return { start_s: Math.max(0, end_s - PRESETS_S[parameter]), end_s };
}

export function chosenRange(asked, topic, stories, status) {
  const parameter = rangeSpan(asked, status) ? asked : defaultRange(topic, stories, status);
  return { parameter, isPreset: parameter in PRESETS_S, ...rangeSpan(parameter, status) };
}
