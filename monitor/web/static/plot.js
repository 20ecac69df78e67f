// The chart as an SVG picture with its own titles and legends, so that screen, paper and file show the same.

import { gapsIn, runsOf } from "./buckets.js";
import { h } from "./dom.js";
import { CLASS_NAMES, netText, shortText } from "./figures.js";
import { seconds, site } from "./site.js";
import { SHIFT_KINDS, kindsIn } from "./stories.js";
import { lengthOf, overlap, timeTicks } from "./time.js";

// All lengths are in pixels.
const [LEFT, RIGHT] = [46, 8];
const ROW = 24;
const TICK_SPACING = 96;
const NARROW = 520;
const LONGEST_NAME = 32; // Characters.
/** A marker is wide enough for a finger, and those that would overlap become one. */
export const MARKER_SIZE = 28;

/** Lines differ in dash as well as in colour. */
const DASHES = [null, "7 3", "2 3", "10 3 2 3", "14 5", "4 5"];

const ruler = new OffscreenCanvas(1, 1).getContext("2d");
function textWidth(text) {
  ruler.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text).width;
}

const middle_s = (span) => (span.start_s + span.end_s) / 2;
const shortened = (text, most) =>
  [...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text;
const label = (selector, x, y, text, anchor) =>
  h(selector, { x: x.toFixed(1), y: y.toFixed(1), "text-anchor": anchor }, text);
const through = (points) => `M${points.map((point) => point.map((px) => px.toFixed(1)).join(" ")).join("L")}`;
const lineOf = (index, d) => h(`path.line.line-${index}`, { d, "stroke-dasharray": DASHES[index] });

/** A picture that is filled from the top down. `y` is where the next row goes. */
class Sheet {
  shapes = [];
  y = 0;

  constructor(width, axis) {
    this.width = width;
    this.axis = axis;
  }

  x(time_s) {
    const share = Math.min(1, Math.max(0, (time_s - this.axis.start_s) / lengthOf(this.axis)));
    return LEFT + share * (this.width - LEFT - RIGHT);
  }

  add(...shapes) {
    this.shapes.push(shapes);
  }

  shade(selector, span, { top, height }) {
    const width = Math.max(1, this.x(span.end_s) - this.x(span.start_s));
    if (overlap(span, this.axis)) this.add(h(selector, { x: this.x(span.start_s), width, y: top, height }));
  }

  /** A title, with its legend to the right or, if that is too long, in rows below. */
  heading(title, remark, keys) {
    const widths = keys.map(({ text, width }) => width + textWidth(text) + 16);
    const all = widths.reduce((sum, width) => sum + width, -10);
    this.y += ROW;
    this.add(label("text.panel-title", 0, this.y - 8, [title, h("tspan.note", {}, ` ${remark}`)]));
    const fits = 1.2 * textWidth(`${title} ${remark}`) + all < this.width;
    let x = fits ? this.width - RIGHT - all : Infinity;
    keys.forEach(({ text, width, draw }, index) => {
      if (!fits && x + widths[index] > this.width) [x, this.y] = [0, this.y + ROW - 4];
      this.add(h("g.key", {}, draw(x, this.y - 12), label("text", x + width + 5, this.y - 8, text)));
      x += widths[index];
    });
  }

  /** Adds a panel with its grid, and gives the function from a value to its height on the sheet. */
  panel(kind, height, { low, high, ticks, text }, { stories, gaps }) {
    const panel = { top: this.y, height };
    const y = (value) => panel.top + (height * (high - value)) / (high - low);
    for (const gap of gaps) this.shade("rect.gap", gap, panel);
    for (const shift of stories.flatMap((story) => story.shifts)) {
      if (SHIFT_KINDS[shift.kind].panel === kind) this.shade(`rect.shift.${shift.kind}`, shift, panel);
    }
    for (const tick of ticks) {
      const rule = h(tick ? "path.grid" : "path.zero", {
        d: `M${LEFT} ${y(tick).toFixed(1)}H${this.width - RIGHT}`,
      });
      this.add(rule, label("text", LEFT - 6, y(tick) + 4, text(tick), "end"));
    }
    this.y += height + 8;
    return y;
  }
}

const signKey = (kind) => ({
  text: SHIFT_KINDS[kind].name,
  width: 10,
  draw: (x, y) => label(`text.sign.${kind}`, x, y + 4, SHIFT_KINDS[kind].sign),
});
const classKey = (name) => ({
  text: CLASS_NAMES[name],
  width: 10,
  draw: (x, y) => h(`rect.fill.${name}`, { x, y: y - 5, width: 10, height: 10, rx: 2 }),
});
const lineKey = ({ name }, index) => ({
  text: shortened(name, LONGEST_NAME),
  width: 26,
  draw: (x, y) => lineOf(index, `M${x} ${y}h26`),
});

/** Whole quarters on both sides of zero: the scale holds still, and noise stays small. */
function netScale(lines, mostTicks) {
  const ends = lines
    .flatMap((line) => line.buckets)
    .flatMap((b) => [b.net_low ?? 0, b.net ?? 0, b.net_high ?? 0]);
  const low = Math.floor(4 * ends.reduce((a, b) => Math.min(a, b), -0.25)) / 4;
  const high = Math.ceil(4 * ends.reduce((a, b) => Math.max(a, b), 0.25)) / 4;
  const step = [0.25, 0.5].find((some) => (high - low) / some < mostTicks) ?? 1;
  const ticks = [-1, -0.75, -0.5, -0.25, 0, 0.25, 0.5, 0.75, 1].filter(
    (net) => low <= net && net <= high && net % step === 0,
  );
  return { low: low - 0.03, high: high + 0.03, ticks, text: netText };
}

function postsScale(buckets) {
  const most = buckets.reduce((high, bucket) => Math.max(high, bucket.posts), 4);
  const power = 10 ** Math.floor(Math.log10(most / 3));
  const step = power * [1, 2, 5, 10].find((factor) => 4 * factor * power > most);
  return {
    low: 0,
    high: 1.05 * most,
    ticks: [0, 1, 2, 3].map((n) => n * step).filter((n) => n <= most),
    text: shortText,
  };
}

/** A line in its band, broken wherever nothing was counted or scored. A lone point is a dot. */
function drawNet(sheet, y, buckets, index) {
  const runs = runsOf(buckets.filter((bucket) => bucket.net !== null));
  const points = (run, field) => run.map((bucket) => [sheet.x(middle_s(bucket)), y(bucket[field])]);
  const edge = (run, field) => [
    [sheet.x(run[0].start_s), y(run[0][field])],
    ...points(run, field),
    [sheet.x(run.at(-1).end_s), y(run.at(-1)[field])],
  ];
  const bands = runs.map(
    (run) => `${through([...edge(run, "net_high"), ...edge(run, "net_low").reverse()])}z`,
  );
  const dots = runs.filter((run) => run.length === 1).map((run) => `${through(points(run, "net"))}h0`);
  sheet.add(
    h(`path.band.line-${index}`, { d: bands.join("") }),
    lineOf(index, runs.map((run) => through(points(run, "net"))).join("")),
    h(`path.dots.line-${index}`, { d: dots.join("") }),
  );
}

/** Stacked by class. The bar of a bucket that is only partly counted is pale. */
function drawBars(sheet, y, buckets) {
  const names = Object.keys(CLASS_NAMES);
  const bar = (bucket, index) => {
    const below = names.slice(0, index).reduce((sum, name) => sum + bucket[name], 0);
    const [left, right] = [sheet.x(bucket.start_s), sheet.x(bucket.end_s)];
    const inset = right - left > 5 ? 0.09 * (right - left) : 0;
    const [top, bottom] = [y(below + bucket[names[index]]), y(below)];
    return `${through([
      [left + inset, bottom],
      [left + inset, top],
      [right - inset, top],
      [right - inset, bottom],
    ])}z`;
  };
  for (const [isPartial, some] of Map.groupBy(buckets, (bucket) => bucket.partial)) {
    const paths = names.map((name, index) =>
      some.filter((bucket) => bucket[name]).map((bucket) => bar(bucket, index)),
    );
    sheet.add(
      names.map((name, index) =>
        h(`path.fill.${name}${isPartial ? ".partial" : ""}`, { d: paths[index].join("") }),
      ),
    );
  }
}

/** A bucket that is only partly counted would look like a drop, so it is left out. */
function drawVolume(sheet, y, buckets, index) {
  const runs = runsOf(buckets.filter((bucket) => !bucket.partial));
  const points = (run) => run.map((bucket) => [sheet.x(middle_s(bucket)), y(bucket.posts)]);
  sheet.add(lineOf(index, runs.map((run) => `${through(points(run))}h0`).join("")));
}

/** Draws a sign where each story starts, and gives the markers: `{x, y, stories}`. */
function drawMarkers(sheet, stories) {
  const markers = [];
  for (const story of stories) {
    const x = Math.min(sheet.x(story.start_s), sheet.width - MARKER_SIZE / 2);
    if (x - markers.at(-1)?.x < MARKER_SIZE) markers.at(-1).stories.push(story);
    else markers.push({ x, y: sheet.y + ROW / 2, stories: [story] });
  }
  for (const { x, y, stories: some } of markers) {
    const kinds = kindsIn(some.flatMap((story) => story.shifts)).slice(0, 2);
    sheet.add(
      label(
        "text.marker",
        x,
        y + 4,
        kinds.map((kind) => h(`tspan.sign.${kind}`, {}, SHIFT_KINDS[kind].sign)),
        "middle",
      ),
    );
  }
  sheet.y += ROW;
  return markers;
}

/** Names the time that was not counted, and each change of model. */
function drawNotes(sheet, gaps, top, bottom) {
  for (const gap of gaps) {
    const text = gap.end_s > site.until_s && !site.isArchive ? "Not counted yet" : "Not counted";
    const fits = sheet.x(gap.end_s) - sheet.x(gap.start_s) > textWidth(text);
    if (fits) sheet.add(label("text.annotation", sheet.x(middle_s(gap)), top + 16, text, "middle"));
  }
  for (const time_s of site.status.models.slice(1).map((use) => seconds(use.since))) {
    if (time_s <= sheet.axis.start_s || time_s > sheet.axis.end_s) continue;
    const x = sheet.x(time_s);
    const [side, anchor] = x > sheet.width / 2 ? [-4, "end"] : [4, "start"];
    sheet.add(
      h("path.zero", { d: `M${x} ${top}V${bottom}`, "stroke-dasharray": "4 3" }),
      label("text.annotation", x + side, top + 34, "Model changed", anchor),
    );
  }
}

function drawAxis(sheet) {
  for (const { time_s, text } of timeTicks(sheet.axis, Math.max(4, sheet.width / TICK_SPACING))) {
    const x = sheet.x(time_s);
    const middle = Math.min(x, sheet.width - textWidth(text) / 2);
    sheet.add(
      h("path.zero", { d: `M${x} ${sheet.y - 8}v4` }),
      label("text.tick", middle, sheet.y + 10, text, "middle"),
    );
  }
  sheet.y += 16;
}

/**
 * Gives the picture, its size, the `area` that the panels fill, and its markers.
 * Compared topics share a panel. Languages get one each, on one scale, since their lines would tangle.
 */
export function plot({ axis, buckets, lines, mode, stories }, width, [title, subtitle] = []) {
  const sheet = new Sheet(width, axis);
  const isNarrow = width < NARROW;
  if (title) {
    sheet.add(
      label("text.picture-title", 0, 18, shortened(title, 80)),
      label("text", 0, 38, shortened(subtitle, 150)),
    );
    sheet.y = 50;
  }
  const counted =
    mode === "topics" ? lines.flatMap((line) => line.buckets).sort((a, b) => a.end_s - b.end_s) : buckets;
  const marks = { stories, gaps: gapsIn(axis, counted) };
  const keys =
    mode === "topics" ? lines.map(lineKey) : kindsIn(stories.flatMap((story) => story.shifts)).map(signKey);
  sheet.heading("Net sentiment", "with its 95% interval for sampling", keys);
  const markers = stories.length ? drawMarkers(sheet, stories) : [];
  sheet.y += 4;
  const top = sheet.y;
  if (mode === "languages" && lines.length) {
    const scale = netScale(lines, 3);
    for (const line of lines) {
      sheet.add(label("text.language", LEFT, (sheet.y += 18) - 4, line.name));
      drawNet(sheet, sheet.panel("net", Math.max(64, 200 / lines.length), scale, marks), line.buckets, 0);
    }
  } else {
    const y = sheet.panel("net", isNarrow ? 170 : 230, netScale(lines, 6), marks);
    lines.forEach((line, index) => drawNet(sheet, y, line.buckets, index));
  }
  const classes = Object.keys(CLASS_NAMES).filter(
    (name) => mode !== "topics" && buckets.some((bucket) => bucket[name]),
  );
  sheet.heading("Posts", "", classes.map(classKey));
  const y = sheet.panel("posts", isNarrow ? 80 : 100, postsScale(counted), marks);
  if (mode === "topics") lines.forEach((line, index) => drawVolume(sheet, y, line.buckets, index));
  else drawBars(sheet, y, buckets);
  const area = { left: LEFT, top, width: width - LEFT - RIGHT, height: sheet.y - 8 - top };
  drawNotes(sheet, marks.gaps, top, top + area.height);
  drawAxis(sheet);

  const pad = title ? 20 : 0;
  const box = { x: -pad, y: -pad, width: width + 2 * pad, height: sheet.y + 2 * pad };
  const attributes = {
    viewBox: Object.values(box).join(" "),
    width: box.width,
    height: box.height,
    "aria-hidden": true,
  };
  const selector = mode === "topics" && lines.length > 2 ? "svg.plot.crowded" : "svg.plot";
  return {
    picture: h(selector, attributes, h("rect.paper", box), sheet.shapes),
    width,
    height: sheet.y,
    area,
    markers,
  };
}
