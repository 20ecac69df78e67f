// The chart on the page: its legend, the plot, and a marker for each shift.

import { followPointer, placeOver, showCursor } from "./cursor.js";
import { h, show } from "./dom.js";
import { CLASS_NAMES } from "./figures.js";
import { DASHES, PLOT_MARGIN_PX, plotFigure } from "./plot.js";
import { SHIFT_KINDS } from "./stories.js";
import { storyAddress, storyTimeText } from "./story-card.js";

// plotly is large, so the rest of the page does not wait for it.
const pageLoaded = new Promise((resolve) => {
  if (document.readyState === "complete") resolve();
  else addEventListener("load", resolve);
});

function lineKey({ name }, index) {
  const stroke = h("path", {
    d: "M0 5h28",
    stroke: `var(--line-${index})`,
    "stroke-dasharray": DASHES[index] || null,
  });
  return h("li", {}, h("svg.key", { viewBox: "0 0 28 10", "aria-hidden": true }, stroke), h("bdi", {}, name));
}

function shiftKeys({ stories }) {
  const kinds = new Set(stories.flatMap((story) => story.shifts).map((shift) => shift.kind));
  return Object.entries(SHIFT_KINDS)
    .filter(([kind]) => kinds.has(kind))
    .map(([kind, { sign, name }]) => h("li", {}, h(`span.sign.${kind}`, {}, sign), name));
}

function classKeys({ buckets }) {
  return Object.entries(CLASS_NAMES)
    .filter(([name]) => buckets.some((bucket) => bucket[name]))
    .map(([name, text]) => h("li", {}, h(`span.swatch.${name}`, {}), text));
}

export function chartFrame(chart) {
  const title = h("h2", {}, "Net sentiment ", h("span.remark", {}, "with its 95% interval"));
  const keys = chart.showsClasses ? shiftKeys(chart) : chart.lines.map(lineKey);
  const help = "Chart. Arrow keys move through time, Enter shows that moment's posts, plus and minus zoom.";
  return [
    h("div.chart-title", { id: "chart-title" }, title, h("ul.legend", {}, keys)),
    h(
      "div.chart",
      { id: "chart", "data-drawn": "" },
      h("div.markers", {}),
      h("div.plot", { "aria-hidden": true }),
      h("div.chart-title.volume", {}),
      h(
        "div.surface",
        { tabindex: 0, role: "application", "aria-label": help },
        ["div.chosen", "div.hovered"].map((selector) => h(selector, { hidden: "" })),
        h("div.readout", { hidden: "", "aria-live": "polite" }),
      ),
    ),
  ];
}

function showMarkers(row, { stories, status, axis }) {
  const markers = stories.map((story) => {
    const title = `${story.headline}. ${storyTimeText(story)}`;
    const link = { href: storyAddress(story, status), "data-view": "", title, "aria-label": title };
    return h(
      "a",
      link,
      ...story.shifts.map(({ kind }) => h(`span.sign.${kind}`, {}, SHIFT_KINDS[kind].sign)),
    );
  });
  show(row, markers);
  stories.forEach((story, index) => placeOver(row.children[index], story, axis));
}

export async function drawChart(chart) {
  const frame = document.getElementById("chart");
  const [markers, plot, volumeTitle, surface] = frame.children;
  for (const [side, px] of Object.entries(PLOT_MARGIN_PX))
    frame.style.setProperty(`--margin-${side}`, `${px}px`);
  followPointer(surface, chart);
  showMarkers(markers, chart);
  show(volumeTitle, h("h2", {}, "Posts"), chart.showsClasses && h("ul.legend", {}, classKeys(chart)));
  showCursor();
  await pageLoaded;
  if (plot.isConnected) await Plotly.react(plot, plotFigure(chart, plot.clientWidth, plot.clientHeight));
}
