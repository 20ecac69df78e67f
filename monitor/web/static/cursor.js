// Reading, choosing and zooming the chart, the same by mouse, finger and keyboard.

import { changed, navigate, spanParameter } from "./address.js";
import { h, show } from "./dom.js";
import { countText, intervalText, netText, postsText } from "./figures.js";
import { leastSpan_s } from "./ranges.js";
import { overlap } from "./source.js";
import { MINUTE_S, spanText } from "./time.js";

const LEAST_DRAG_PX = 8;

const cursor = { surface: null, chart: null, time_s: null, drag: null };

const spanShare = (time_s, axis) =>
  Math.min(1, Math.max(0, (time_s - axis.start_s) / (axis.end_s - axis.start_s)));
const bucketAt = (buckets, time_s) =>
  buckets.find((bucket) => bucket.start_s <= time_s && time_s < bucket.end_s);

/** Stretches an element over a span of the axis, or hides it. */
export function placeOver(element, span, axis) {
  element.hidden = !span || !overlap(span, axis);
  if (element.hidden) return;
  element.style.left = `${100 * spanShare(span.start_s, axis)}%`;
  element.style.width = `${100 * (spanShare(span.end_s, axis) - spanShare(span.start_s, axis))}%`;
}

function readoutOf(bucket, { lines, showsClasses, stories }) {
  const rows = lines.map(({ name, buckets }) => {
    const mood = bucketAt(buckets, bucket.start_s);
    const detail = mood && `${intervalText(mood)}${mood.posts ? ` · ${postsText(mood.posts)}` : ""}`;
    return (
      mood && [h("p.row", {}, h("bdi", {}, name), h("b", {}, netText(mood.net))), h("p.remark", {}, detail)]
    );
  });
  const classes = ["negative", "neutral", "positive"].map((name) => `${countText(bucket[name])} ${name}`);
  return [
    h("p", {}, h("b", {}, spanText(bucket))),
    rows,
    showsClasses && bucket.posts > 0 && h("p.remark", {}, classes.join(" · ")),
    stories
      .filter((story) => overlap(story, bucket))
      .map((story) => h(`p.${story.kind}`, {}, story.headline)),
  ];
}

const draggedSpan = ({ drag, time_s }) =>
  drag?.hasMoved && { start_s: Math.min(drag.time_s, time_s), end_s: Math.max(drag.time_s, time_s) };

export function showCursor() {
  const { surface, chart, time_s } = cursor;
  const [chosen, hovered, readout] = surface.children;
  const bucket = bucketAt(chart.buckets, time_s);
  const dragged = draggedSpan(cursor);
  placeOver(chosen, chart.moment, chart.axis);
  placeOver(hovered, dragged || bucket, chart.axis);
  readout.hidden = !dragged && !bucket;
  if (readout.hidden) return;
  show(readout, dragged ? h("p", {}, h("b", {}, spanText(dragged))) : readoutOf(bucket, chart));
  const x = spanShare(time_s, chart.axis) * surface.clientWidth;
  const left = x > surface.clientWidth / 2 ? x - readout.offsetWidth - 16 : x + 16;
  readout.style.left = `${Math.max(0, Math.min(left, surface.clientWidth - readout.offsetWidth))}px`;
}

function chooseMoment() {
  const bucket = bucketAt(cursor.chart.buckets, cursor.time_s);
  if (!bucket) return;
  // Posts are sampled by the minute, so a shorter moment would seldom have any.
  const start_s = Math.floor(bucket.start_s / MINUTE_S) * MINUTE_S;
  const at = spanParameter({ start_s, end_s: Math.max(bucket.end_s, start_s + MINUTE_S) });
  navigate(changed({ range: cursor.chart.range.parameter, at }));
}

function zoomTo(centre_s, length_s) {
  const half_s = Math.max(length_s, leastSpan_s(cursor.chart.topic.name)) / 2;
  navigate(
    changed({ range: spanParameter({ start_s: Math.max(0, centre_s - half_s), end_s: centre_s + half_s }) }),
  );
}

function pointAt(event) {
  const { left, width } = cursor.surface.getBoundingClientRect();
  const { start_s, end_s } = cursor.chart.axis;
  cursor.time_s = start_s + (end_s - start_s) * Math.min(1, Math.max(0, (event.clientX - left) / width));
  if (cursor.drag) cursor.drag.hasMoved = Math.abs(event.clientX - cursor.drag.x) >= LEAST_DRAG_PX;
}

function press(event) {
  if (event.button) return;
  pointAt(event);
  cursor.drag = { x: event.clientX, time_s: cursor.time_s };
  cursor.surface.setPointerCapture(event.pointerId);
}

function release() {
  const dragged = draggedSpan(cursor);
  if (dragged) zoomTo((dragged.start_s + dragged.end_s) / 2, dragged.end_s - dragged.start_s);
  else if (cursor.drag) chooseMoment();
  cursor.drag = null;
}

function leave(event) {
  // A finger always leaves after a tap, and its readout should stay.
  if (event.type === "pointerleave" && event.pointerType === "touch") return;
  cursor.time_s = cursor.drag = null;
}

function pressKey(event) {
  const { buckets, axis, range } = cursor.chart;
  const index = buckets.indexOf(bucketAt(buckets, cursor.time_s));
  const moveTo = (to) => (cursor.time_s = buckets[to]?.start_s ?? cursor.time_s);
  const zoomBy = (factor) =>
    zoomTo(cursor.time_s ?? (axis.start_s + axis.end_s) / 2, factor * (axis.end_s - axis.start_s));
  const action = {
    ArrowLeft: () => moveTo((index < 0 ? buckets.length : index) - 1),
    ArrowRight: () => moveTo(index + 1),
    Home: () => moveTo(0),
    End: () => moveTo(buckets.length - 1),
    Enter: chooseMoment,
    Escape: () => cursor.chart.moment && navigate(changed({ range: range.parameter, at: null })),
    "+": () => zoomBy(0.5),
    "-": () => zoomBy(2),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

const CURSOR_EVENTS = {
  pointerdown: press,
  pointermove: pointAt,
  pointerup: release,
  pointerleave: leave,
  pointercancel: leave,
  blur: leave,
  keydown: pressKey,
};

export function followPointer(surface, chart) {
  cursor.chart = chart;
  if (cursor.surface === surface) return;
  Object.assign(cursor, { surface, time_s: null, drag: null });
  for (const [type, handle] of Object.entries(CURSOR_EVENTS)) {
    surface.addEventListener(type, (event) => {
      handle(event);
      showCursor();
    });
  }
}
