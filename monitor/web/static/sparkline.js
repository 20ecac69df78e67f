// Small pictures in plain SVG, quick enough to draw by the hundred.

import { runsOf, spanOf } from "./buckets.js";
import { h } from "./dom.js";
import { CLASS_NAMES, countText, isThin, shareText } from "./figures.js";
import { lengthOf } from "./time.js";

const LEAST_NET_SPREAD = 0.6; // So that noise is not stretched into drama.

const picture = (selector, label, shapes) =>
  h(
    selector,
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
    shapes,
  );

/** Net sentiment as a line, broken where nothing was counted or scored, over volume as bars. */
export function sparkline(buckets, marked) {
  // A last bucket that has only begun would look like a sudden turn.
  const hasBegun = buckets.length > 1 && isThin(buckets.at(-1)) && !isThin(buckets.at(-2));
  const scored = buckets.slice(0, hasBegun ? -1 : undefined).filter((bucket) => bucket.net !== null);
  const nets = scored.map((bucket) => bucket.net);
  const [low, high] = [Math.min(0, ...nets), Math.max(0, ...nets)];
  const y = (net) =>
    (36 - (62 * (net - (low + high) / 2)) / Math.max(high - low, LEAST_NET_SPREAD)).toFixed(1);
  const axis = spanOf(buckets);
  /** Across the picture, at a share of the way through a span. */
  const x = (span, share) =>
    ((100 * (span.start_s + share * lengthOf(span) - axis.start_s)) / lengthOf(axis)).toFixed(2);
  const most = Math.max(1, ...buckets.map((bucket) => bucket.posts));
  const bars = buckets.map(
    (b) => `M${x(b, 0.1)} 100v${((-30 * b.posts) / most).toFixed(1)}H${x(b, 0.9)}V100z`,
  );
  const line = runsOf(scored).map((run) => `M${run.map((b) => `${x(b, 0.5)} ${y(b.net)}`).join("L")}h0`);
  return picture("svg.sparkline", "Net sentiment and volume over time", [
    marked && h("rect.marked", { x: x(marked, 0), width: x(marked, 1) - x(marked, 0), height: 100 }),
    h("path.bars", { d: bars.join("") }),
    h("path.zero", { d: `M0 ${y(0)}H100` }),
    h("path.line", { d: line.join("") }),
  ]);
}

/** The share of each class, always in the same order. */
export function mixBar(mood) {
  if (!mood?.posts) return null;
  let x = 0;
  const classes = Object.keys(CLASS_NAMES);
  const shares = classes.map((name) => {
    const width = (100 * mood[name]) / mood.posts;
    x += width;
    return h(`rect.${name}`, { x: x - width, width, height: 100 });
  });
  const label = classes.map((name) => `${countText(mood[name])} ${name}`).join(", ");
  const ends = ["negative", "positive"].map((name) =>
    h("span", {}, `${shareText(mood[name] / mood.posts)} ${name}`),
  );
  return [picture("svg.mix", label, shares), h("span.remark.ends", {}, ends)];
}
