// Reading, choosing and zooming the chart, the same by mouse, finger and keyboard.

import { changed, navigate, spanParameter } from "./address.js";
import { h, show } from "./dom.js";
import { CLASS_NAMES, countText, intervalText, netText, postsText } from "./figures.js";
import { leastSpan_s } from "./ranges.js";
import { site } from "./site.js";
import { MINUTE_S, lengthOf, overlap, spanText } from "./time.js";

const LEAST_DRAG_PX = 8;
const HELP = "Chart. Arrow keys move through time, Enter shows that moment's posts, plus and minus zoom.";

/** Where the pointer is on the time axis, and where a drag began. */
const cursor = { time_s: null, drag: null };

const clamped = (share) => Math.min(1, Math.max(0, share));
const percentOf = (time_s, axis) => 100 * clamped((time_s - axis.start_s) / lengthOf(axis));
const bucketAt = (buckets, time_s) =>
  buckets.find((bucket) => bucket.start_s <= time_s && time_s < bucket.end_s);

function spanBox(selector, span, axis) {
  const [left, right] = [span.start_s, span.end_s].map((time_s) => percentOf(time_s, axis));
  return h(selector, { style: { left: `${left}%`, width: `${right - left}%` } });
}

function readoutOf(bucket, { lines, mode, stories }) {
  if (!bucket) return h("p", {}, "Not counted");
  const rows = lines.map(({ name, buckets }) => {
    const mood = bucketAt(buckets, bucket.start_s);
    const detail = `${intervalText(mood)}${mood?.posts ? ` · ${postsText(mood.posts)}` : ""}`;
    return [h("p.row", {}, h("bdi", {}, name), h("b", {}, netText(mood?.net))), h("p.remark", {}, detail)];
  });
  const classes = Object.keys(CLASS_NAMES).filter((name) => name !== "unscored" || bucket.unscored);
  return [
    h("p", {}, h("b", {}, spanText(bucket)), bucket.partial && h("span.remark", {}, " partly counted")),
    rows,
    mode !== "topics" &&
      bucket.posts > 0 &&
      h("p.remark", {}, classes.map((name) => `${countText(bucket[name])} ${name}`).join(" · ")),
    stories
      .filter((story) => overlap(story, bucket))
      .map((story) => h(`p.told.${story.kind}`, {}, story.headline)),
  ];
}

const draggedSpan = ({ drag, time_s }) =>
  drag?.hasMoved && { start_s: Math.min(drag.time_s, time_s), end_s: Math.max(drag.time_s, time_s) };

function layers(chart) {
  const { axis, moment } = chart;
  const isOnAxis = cursor.time_s !== null && axis.start_s <= cursor.time_s && cursor.time_s <= axis.end_s;
  const bucket = isOnAxis && bucketAt(chart.buckets, cursor.time_s);
  const dragged = draggedSpan(cursor);
  const percent = percentOf(cursor.time_s, axis);
  const beside = percent > 50 ? `${percent}% - var(--width) - 16px` : `${percent}% + 16px`;
  const readout = {
    hidden: !isOnAxis && "",
    "aria-live": "polite",
    style: { left: `clamp(0px, ${beside}, 100% - var(--width))` },
  };
  return [
    h(
      "div.readout",
      readout,
      isOnAxis && (dragged ? h("p", {}, h("b", {}, spanText(dragged))) : readoutOf(bucket, chart)),
    ),
    moment && spanBox("div.chosen", moment, axis),
    (dragged || bucket) && spanBox("div.hovered", dragged || bucket, axis),
  ];
}

function chooseMoment(chart) {
  const bucket = bucketAt(chart.buckets, cursor.time_s);
  if (!bucket) return;
  // With no history, posts are sampled by the minute, so a shorter moment would seldom have any.
  const least_s = site.about.searchable ? 1 : MINUTE_S;
  const start_s = Math.floor(bucket.start_s / least_s) * least_s;
  const at = spanParameter({ start_s, end_s: Math.max(bucket.end_s, start_s + least_s) });
  navigate(changed({ range: chart.range.parameter, at }));
}

/** On a narrow screen the posts are below the chart, where a change would go unseen. */
function revealPosts() {
  const panel = document.getElementById("examples");
  if (
    panel.getBoundingClientRect().top > innerHeight / 2 &&
    panel.offsetLeft === document.getElementById("chart-card").offsetLeft
  ) {
    scrollBy(0, panel.getBoundingClientRect().top - innerHeight / 2);
  }
}

/** The ends snap to those of the buckets, so that the new range's figures are those of whole buckets. */
function zoomTo({ buckets }, centre_s, length_s) {
  const half_s = Math.max(length_s, leastSpan_s()) / 2;
  const snapped = (time_s) => {
    const bucket = bucketAt(buckets, time_s);
    if (!bucket || lengthOf(bucket) > half_s) return Math.round(time_s);
    return time_s - bucket.start_s < bucket.end_s - time_s ? bucket.start_s : bucket.end_s;
  };
  const span = { start_s: Math.max(0, snapped(centre_s - half_s)), end_s: snapped(centre_s + half_s) };
  navigate(changed({ range: spanParameter(span), every: null }));
}

function pointAt(event, { axis }) {
  const { left, width } = event.currentTarget.getBoundingClientRect();
  cursor.time_s = axis.start_s + lengthOf(axis) * clamped((event.clientX - left) / width);
  if (cursor.drag) cursor.drag.hasMoved = Math.abs(event.clientX - cursor.drag.x) >= LEAST_DRAG_PX;
}

function press(event, chart) {
  if (event.button) return;
  pointAt(event, chart);
  cursor.drag = { x: event.clientX, time_s: cursor.time_s };
  event.currentTarget.setPointerCapture(event.pointerId);
}

function release(_, chart) {
  const [dragged, wasPressed] = [draggedSpan(cursor), cursor.drag];
  cursor.drag = null;
  if (dragged) {
    zoomTo(chart, (dragged.start_s + dragged.end_s) / 2, lengthOf(dragged));
  } else if (wasPressed) {
    chooseMoment(chart);
    revealPosts();
  }
}

function leave(event) {
  // A finger always leaves after a tap, and its readout should stay.
  if (event.type === "pointerleave" && event.pointerType === "touch") return;
  cursor.time_s = cursor.drag = null;
}

function pressKey(event, chart) {
  const { buckets, axis, range } = chart;
  const index = buckets.indexOf(bucketAt(buckets, cursor.time_s));
  const moveTo = (to) =>
    (cursor.time_s = buckets[to] ? Math.max(axis.start_s, buckets[to].start_s) : cursor.time_s);
  const zoomBy = (factor) =>
    zoomTo(chart, cursor.time_s ?? (axis.start_s + axis.end_s) / 2, factor * lengthOf(axis));
  const action = {
    ArrowLeft: () => moveTo((index < 0 ? buckets.length : index) - 1),
    ArrowRight: () => moveTo(index + 1),
    Home: () => moveTo(0),
    End: () => moveTo(buckets.length - 1),
    Enter: () => chooseMoment(chart),
    Escape: () => chart.moment && navigate(changed({ range: range.parameter, at: null })),
    "+": () => zoomBy(0.5),
    "-": () => zoomBy(2),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

const EVENTS = {
  onpointerdown: press,
  onpointermove: pointAt,
  onpointerup: release,
  onpointerleave: leave,
  onpointercancel: leave,
  onblur: leave,
  onkeydown: pressKey,
};

/** The layer over a chart's panels that takes the pointer and the keys. `style` places it. */
export function surface(chart, style) {
  const handlers = Object.entries(EVENTS).map(([name, handle]) => [
    name,
    (event) => {
      const [element, address] = [event.currentTarget, location.search];
      handle(event, chart);
      if (location.search === address) show(element, layers(chart)); // A new view draws itself.
    },
  ]);
  const attributes = { id: "surface", tabindex: 0, role: "application", "aria-label": HELP, style };
  return h("div.surface", { ...attributes, ...Object.fromEntries(handlers) }, layers(chart));
}
