// A series is a list of buckets, each a span of time with its mood. Time that was not counted has none.

import { CLASS_NAMES } from "./figures.js";
import { HOUR_S, ROUND_WIDTHS_S, lengthOf, periodStart } from "./time.js";

const COUNTS = ["posts", ...Object.keys(CLASS_NAMES), "reposts"];
export const MOOD_FIELDS = [...COUNTS, "net", "net_low", "net_high"];

const Z_95 = 1.959964;
const MOST_POINTS = 200;
const SCORED_A_POINT = 40; // Enough for an interval of about ±0.25.

export const total = (buckets, field = "posts") => buckets.reduce((sum, bucket) => sum + bucket[field], 0);

/** The mood of several buckets together, with Bonett and Price's interval as the server gives it. */
export function moodOf(buckets) {
  const counts = Object.fromEntries(COUNTS.map((field) => [field, total(buckets, field)]));
  const scored = counts.posts - counts.unscored;
  const [up, down] = [counts.positive, counts.negative].map((count) => (count + 1) / (scored + 2));
  const margin = Z_95 * Math.sqrt((up + down - (up - down) ** 2) / (scored + 2));
  const shown = (net) => (scored ? Number(Math.max(-1, Math.min(1, net)).toFixed(4)) : null);
  const net = (counts.positive - counts.negative) / scored;
  return {
    ...counts,
    net: shown(net),
    net_low: shown(up - down - margin),
    net_high: shown(up - down + margin),
  };
}

/** Buckets in unbroken runs. A gap ends a run, and so does a bucket that `belongs` refuses. */
export function runsOf(buckets, belongs = () => true) {
  const runs = [];
  for (const bucket of buckets) {
    const last = runs.at(-1)?.at(-1);
    if (last?.end_s === bucket.start_s && belongs(bucket, last)) runs.at(-1).push(bucket);
    else runs.push([bucket]);
  }
  return runs;
}

export const spanOf = (spans) => ({ start_s: spans[0].start_s, end_s: spans.at(-1).end_s });

/** The parts of a span that none of `spans`, which are in order, covers. */
export function gapsIn({ start_s, end_s }, spans) {
  const starts_s = [start_s, ...spans.map((span) => Math.max(start_s, span.end_s))];
  return starts_s
    .map((from_s, index) => ({ start_s: from_s, end_s: Math.min(end_s, spans[index]?.start_s ?? end_s) }))
    .filter((gap) => lengthOf(gap) > 0);
}

/** Joins buckets into local periods of a larger width. */
export function widened(buckets, width_s) {
  const whole_s = width_s > 2 * HOUR_S ? width_s - HOUR_S : width_s; // A change of clocks may take an hour.
  const periods = new Map(buckets.map((bucket) => [bucket, periodStart(bucket.start_s, width_s)]));
  return runsOf(buckets, (a, b) => periods.get(a) === periods.get(b)).map((run) => ({
    ...spanOf(run),
    ...moodOf(run),
    partial: run.some((bucket) => bucket.partial) || lengthOf(spanOf(run)) < whole_s,
  }));
}

/** The widths that buckets of `every_s` can be joined into over a span. */
export const widthsFor = (every_s, span) => [
  every_s,
  ...ROUND_WIDTHS_S.filter(
    (width_s) => width_s > every_s && width_s % every_s === 0 && 2 * width_s <= lengthOf(span),
  ),
];

/** The narrowest of `widths_s` at which these buckets make a line that is more than noise. */
export function calmWidth(widths_s, buckets, fewestPoints) {
  const scored = total(buckets) - total(buckets, "unscored");
  const points = Math.min(MOST_POINTS, Math.max(fewestPoints, scored / SCORED_A_POINT));
  const counted_s = total(buckets, "end_s") - total(buckets, "start_s");
  return widths_s.find((width_s) => counted_s / width_s <= points) ?? widths_s.at(-1);
}
