// The chart as plotly's traces and layout. plotly reads markup in labels, so it is given no user's text.

import { CLASS_NAMES, netText } from "./figures.js";
import { report, seconds } from "./source.js";
import { timeTicks } from "./time.js";

export const PLOT_MARGIN_PX = { l: 46, r: 8, t: 8, b: 28 };
const PANELS = { net: [0.4, 1], posts: [0, 0.27] };
const TICK_SPACING_PX = 80;

/** Lines differ in dash as well as in colour. */
export const DASHES = ["", "7 3", "2 3", "10 3 2 3", "14 5", "4 5", "2 3 2 7"];

const cssColour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const middle_s = (bucket) => (bucket.start_s + bucket.end_s) / 2;

function lineStyle(index, width) {
  const dash = DASHES[index].replace(/\d+/g, "$&px").replaceAll(" ", ",") || "solid";
  return { color: cssColour(`line-${index}`), dash, width };
}

/** The stretches in which every bucket has a sentiment. */
function scoredRuns(buckets) {
  const runs = [];
  buckets.forEach((bucket, index) => {
    if (bucket.net === null) return;
    if (buckets[index - 1]?.net == null) runs.push([]);
    runs.at(-1).push(bucket);
  });
  return runs;
}

function netTraces({ buckets }, index, lines) {
  const runs = scoredRuns(buckets);
  const edge = (run, field) => [
    [run[0].start_s, run[0][field]],
    ...run.map((bucket) => [middle_s(bucket), bucket[field]]),
    [run.at(-1).end_s, run.at(-1)[field]],
  ];
  const outline = runs.flatMap((run) => [
    ...edge(run, "net_high"),
    ...edge(run, "net_low").reverse(),
    [null, null],
  ]);
  const alone = runs.filter((run) => run.length === 1).flat();
  const line = lineStyle(index, 2);
  const at = (some) => ({ x: some.map(middle_s), y: some.map((bucket) => bucket.net) });
  const band = {
    x: outline.map(([x]) => x),
    y: outline.map(([, y]) => y),
    fill: "toself",
    fillcolor: line.color,
  };
  return [
    { ...band, mode: "none", opacity: lines.length > 2 ? 0.08 : 0.14 },
    { ...at(buckets), mode: "lines", line },
    { ...at(alone), mode: "markers", marker: { color: line.color, size: 5 } },
  ];
}

function volumeTraces({ lines, buckets, showsClasses, status }) {
  if (!showsClasses) {
    return lines.map((line, index) => {
      // A bucket that is still filling would look like a drop.
      const full = line.buckets.filter((bucket) => report || bucket.end_s <= seconds(status.now));
      const points = { x: full.map(middle_s), y: full.map((bucket) => bucket.posts) };
      return { ...points, yaxis: "y2", mode: "lines", line: lineStyle(index, 1.5) };
    });
  }
  const opacity = buckets.map((bucket) => (bucket.end_s > seconds(status.now) ? 0.5 : 1));
  return Object.keys(CLASS_NAMES).map((name) => ({
    type: "bar",
    yaxis: "y2",
    x: buckets.map(middle_s),
    y: buckets.map((bucket) => bucket[name]),
    width: buckets.map((bucket) => (bucket.end_s - bucket.start_s) * (buckets.length > 150 ? 1 : 0.82)),
    marker: { color: cssColour(`${name}-fill`), opacity, line: { width: 0 } },
  }));
}

function shading({ start_s, end_s }, [y0, y1], colour, opacity) {
  const area = { type: "rect", x0: start_s, x1: end_s, yref: "paper", y0, y1, layer: "below" };
  return { ...area, fillcolor: cssColour(colour), opacity, line: { width: 0 } };
}

/** Shifts, time that is not fully counted, and changes of model. */
function marks({ stories, status, topic, axis }) {
  const shifts = stories.flatMap((story) => story.shifts);
  const shapes = shifts.map((shift) =>
    shading(shift, PANELS[shift.kind === "surge" ? "posts" : "net"], shift.kind, 0.11),
  );
  const annotations = [];
  const label = (x, text, xanchor, y) =>
    annotations.push({ x, text, xanchor, y, yref: "paper", yanchor: "top", showarrow: false });
  const greyOut = (span) =>
    shapes.push(...Object.values(PANELS).map((panel) => shading(span, panel, "muted", 0.12)));
  const since_s = seconds(topic.counted_since);
  if (since_s > seconds(status.complete_since) || status.losses.length) {
    greyOut({ start_s: 0, end_s: since_s });
    if (since_s > axis.start_s) label(Math.min(since_s, axis.end_s), "Incomplete", "right", 1);
  }
  const until_s = seconds(status.counted_until);
  if (status.stale && until_s < axis.end_s) {
    greyOut({ start_s: until_s ?? 0, end_s: axis.end_s });
    label(axis.end_s, "Not counted yet", "right", 1);
  }
  for (const x of status.models.slice(1).map((use) => seconds(use.since))) {
    const line = { color: cssColour("muted"), width: 1, dash: "dash" };
    shapes.push({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line });
    label(x, "Model changed", "right", 0.95);
  }
  return { shapes, annotations };
}

/** Whole quarters on both sides of zero: the scale holds still, and noise stays small. */
function netScale(lines) {
  const ends = lines.flatMap((line) =>
    line.buckets.flatMap((b) => [b.net_low ?? 0, b.net ?? 0, b.net_high ?? 0]),
  );
  const low = Math.floor(4 * Math.min(-0.25, ...ends)) / 4;
  const high = Math.ceil(4 * Math.max(0.25, ...ends)) / 4;
  const tickvals = [-1, -0.75, -0.5, -0.25, 0, 0.25, 0.5, 0.75, 1].filter(
    (net) => high - low <= 1.25 || net % 0.5 === 0,
  );
  return { range: [low - 0.03, high + 0.03], tickvals, ticktext: tickvals.map(netText) };
}

export function plotFigure(chart, width, height) {
  const { axis, lines } = chart;
  const grid = { gridcolor: cssColour("grid"), zerolinecolor: cssColour("border"), ticklabelstandoff: 6 };
  const most = Math.max(4, ...lines.flatMap((line) => line.buckets.map((bucket) => bucket.posts)));
  const emptyTraces = [{ yaxis: "y" }, { yaxis: "y2" }]; // plotly leaves out a panel that has no trace.
  return {
    data: [...lines.flatMap(netTraces), ...volumeTraces(chart), ...emptyTraces],
    layout: {
      ...{ width, height, margin: PLOT_MARGIN_PX, showlegend: false, barmode: "stack" },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: cssColour("muted") },
      xaxis: {
        ...{
          type: "linear",
          range: [axis.start_s, axis.end_s],
          anchor: "y2",
          showgrid: false,
          zeroline: false,
        },
        ...{ ticks: "outside", ticklen: 4, tickcolor: cssColour("border"), tickangle: 0 },
        ...timeTicks(axis, width / TICK_SPACING_PX),
      },
      yaxis: { ...grid, ...netScale(lines), domain: PANELS.net, zerolinecolor: cssColour("neutral-fill") },
      yaxis2: { ...grid, domain: PANELS.posts, range: [0, 1.05 * most], nticks: 4, tickformat: "~s" },
      ...marks(chart),
    },
    config: { staticPlot: true },
  };
}
