// Small pictures in plain SVG, quick enough to draw by the thousand.

import { h } from "./dom.js";
import { CLASS_NAMES, countText, isThin } from "./figures.js";
import { overlap } from "./source.js";

const LEAST_NET_SPREAD = 0.6; // So that noise is not stretched into drama.

const picture = (selector, label, shapes) =>
  h(
    selector,
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
    shapes,
  );

/** Net sentiment as a line, broken where nothing was scored, over volume as bars. */
export function sparkline(buckets, marked) {
  const nets = buckets.map((bucket) => bucket.net);
  // A last bucket that has only begun would look like a sudden turn.
  if (buckets.length > 1 && isThin(buckets.at(-1)) && !isThin(buckets.at(-2))) nets.pop();
  const [low, high] = [Math.min(0, ...nets), Math.max(0, ...nets)];
  const y = (net) =>
    (36 - (62 * (net - (low + high) / 2)) / Math.max(high - low, LEAST_NET_SPREAD)).toFixed(1);
  const x = (index) => ((100 * index) / buckets.length).toFixed(2);
  const most = Math.max(1, ...buckets.map((bucket) => bucket.posts));
  const bars = buckets.map(({ posts }, i) => `M${x(i + 0.1)} 100v${(-30 * posts) / most}H${x(i + 0.9)}V100z`);
  const line = nets.map((net, i) => {
    const point = `${x(i + 0.5)} ${y(net)}`;
    return net === null ? "" : nets[i - 1] == null ? `M${point}h0` : `L${point}`;
  });
  const inside = buckets.map((bucket) => marked && overlap(bucket, marked));
  const [first, last] = [inside.indexOf(true), inside.lastIndexOf(true)];
  return picture("svg.sparkline", "Net sentiment and volume over time", [
    first >= 0 && h("rect.marked", { x: x(first), width: x(last + 1 - first), height: 100 }),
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
  const share = (name) => `${Math.round((100 * mood[name]) / mood.posts)}%`;
  const label = classes.map((name) => `${countText(mood[name])} ${name}`).join(", ");
  const ends = ["negative", "positive"].map((name) => h("span", {}, `${share(name)} ${name}`));
  return [picture("svg.mix", label, shares), h("span.remark.ends", {}, ends)];
}
