// The chart's card: what is drawn, the links that lie over it, and what can be saved of it.

import { changed, choices, navigate, screenAddress, viewValue } from "./address.js";
import { calmWidth, gapsIn, total, widened, widthsFor } from "./buckets.js";
import { surface } from "./cursor.js";
import { MOOD_COLUMNS, csvButton, moodCells, pictureButtons } from "./downloads.js";
import { h, menu } from "./dom.js";
import { THIN_POSTS, isThin, languageText } from "./figures.js";
import { pageTitle } from "./masthead.js";
import { MARKER_SIZE, plot } from "./plot.js";
import { answered, ask } from "./questions.js";
import { copies, copiesText, leastSpan_s, storyRange } from "./ranges.js";
import { report, rowsOf } from "./site.js";
import { inTimeOrder } from "./stories.js";
import { storyAddress, storyTimeText } from "./story-card.js";
import { lengthOf, lengthText, spanText, zone } from "./time.js";

const ASKED_POINTS = 400; // Twice as many as are drawn, so that they can be joined into local periods.
const FEWEST_POINTS = { topic: 30, topics: 20, languages: 15 };
const LEAST_LANGUAGE_SHARE = 0.01;
const SAVED_WIDTH_PX = 960;

/** As last measured: the picture is drawn at its real size, so that its text is not scaled. */
let width_px = Math.min(innerWidth - 60, 860);

function linesOf(allSeries, mode) {
  if (mode !== "languages") {
    return allSeries.map(({ topic, points }) => ({
      name: topic,
      topic,
      lang: "all",
      buckets: rowsOf(points),
    }));
  }
  const [{ topic, languages }] = allSeries;
  return Object.entries(languages)
    .map(([lang, points]) => ({ name: languageText(lang), topic, lang, buckets: rowsOf(points) }))
    .filter((line) => total(line.buckets))
    .sort((a, b) => (a.lang === "other") - (b.lang === "other") || a.name.localeCompare(b.name));
}

/** A preset starts no earlier than the data, so that a first minute fills the chart. */
function axisOf(range, buckets) {
  if (!buckets.length) return range.start_s ? range : { ...range, start_s: range.end_s - leastSpan_s() };
  const first_s = Math.min(...buckets.map((bucket) => bucket.start_s));
  const end_s = Math.max(range.end_s, ...buckets.map((bucket) => bucket.end_s));
  return { start_s: Math.min(first_s, range.isPreset ? end_s - leastSpan_s() : range.start_s), end_s };
}

function chartOf(allSeries, mode, range) {
  const scored = (line) => total(line.buckets) - total(line.buckets, "unscored");
  const [{ every_s, points }] = allSeries;
  const whole = rowsOf(points);
  const fine = linesOf(allSeries, mode);
  const least = Math.max(1, LEAST_LANGUAGE_SHARE * total(whole));
  const isDrawn = (line) => mode !== "languages" || scored(line) >= least;
  const axis = axisOf(range, [...whole, ...(mode === "topics" ? fine.flatMap((line) => line.buckets) : [])]);
  // The width suits the smallest line. A report has the width that it was made with.
  const [smallest] = fine
    .filter((line) => isDrawn(line) && scored(line))
    .sort((a, b) => scored(a) - scored(b));
  const widths_s = widthsFor(every_s, axis);
  const usual_s =
    report && mode === "topic"
      ? every_s
      : calmWidth(widths_s, smallest?.buckets ?? whole, FEWEST_POINTS[mode]);
  const width_s = widths_s.find((some_s) => some_s === Number(viewValue("every"))) ?? usual_s;
  const wide = (buckets) => (width_s === every_s ? buckets : widened(buckets, width_s));
  const lines = fine.map((line) => ({ ...line, buckets: wide(line.buckets) }));
  const longest = mode === "topics" && lines.reduce((a, b) => (b.buckets.length > a.buckets.length ? b : a));
  const buckets = longest ? longest.buckets : wide(whole);
  return {
    range,
    axis,
    mode,
    width_s,
    widths_s,
    buckets,
    lines: lines.filter(isDrawn),
    undrawn: lines.filter((line) => !isDrawn(line)),
  };
}

function cautionText({ lines, undrawn }) {
  if (![...lines, ...undrawn].some((line) => total(line.buckets)))
    return "No post was counted in this range.";
  const isMostlyThin = ({ buckets }) => {
    const filled = buckets.filter((bucket) => bucket.net !== null);
    return filled.filter(isThin).length > filled.length / 2;
  };
  const thin = lines.filter(isMostlyThin).map((line) => line.name);
  if (!thin.length) return null;
  const whose = thin.length < lines.length ? ` for ${thin.join(", ")}` : "";
  return `Thin data${whose}: most points rest on fewer than ${THIN_POSTS} scored posts. Trust the band, not the line.`;
}

/** A marker of several stories zooms to them all, where they come apart. */
function markerLink({ x, y, stories }, drawn) {
  const [first] = stories;
  const all = { start_s: first.start_s, end_s: stories.at(-1).start_s + 1 };
  const canPart = stories.length > 1 && lengthOf(all) > leastSpan_s() / 4;
  const largest = stories.reduce((a, b) => (b.rank > a.rank ? b : a));
  const href = canPart
    ? screenAddress({ topic: first.topic, range: storyRange(all) })
    : storyAddress(largest);
  const title = stories.map((story) => `${story.headline}. ${storyTimeText(story)}`).join("\n");
  const style = {
    left: `${(100 * x) / drawn.width}%`,
    top: `${(100 * y) / drawn.height}%`,
    width: `${MARKER_SIZE}px`,
  };
  return h("a.marker", { href, "data-view": "", title, "aria-label": title, style });
}

function figure(chart) {
  width_px = document.getElementById("chart")?.clientWidth || width_px;
  const drawn = plot(chart, width_px);
  const { left, top, width, height } = drawn.area;
  const [across, down] = [drawn.width, drawn.height].map((whole) => (px) => `${(100 * px) / whole}%`);
  const area = { left: across(left), width: across(width), top: down(top), height: down(height) };
  return h(
    "div.chart",
    {},
    drawn.picture,
    surface(chart, area),
    drawn.markers.map((marker) => markerLink(marker, drawn)),
  );
}

function csvRows({ lines, undrawn, axis }) {
  return [...lines, ...undrawn].flatMap(({ topic, lang, buckets }) =>
    [...buckets, ...gapsIn(axis, buckets)]
      .sort((a, b) => a.start_s - b.start_s)
      .map((bucket) => ({ topic, lang, ...moodCells(bucket, bucket, bucket.partial) })),
  );
}

function footer(chart, names) {
  const caution = cautionText(chart);
  const caption = `${spanText(chart.axis)}, each point ${lengthText(chart.width_s)}`;
  const facts = [pageTitle(), caption, `times in ${zone()}`, copiesText()];
  const picture = () =>
    plot(chart, SAVED_WIDTH_PX, [names.join(", "), facts.filter(Boolean).join(" · ")]).picture;
  const undrawn = chart.undrawn.map((line) => line.name).join(", ");
  const file = names.join("-");
  return h(
    "footer",
    {},
    h(
      "div",
      {},
      caution && h("p.caution", {}, caution),
      undrawn && h("p.remark", {}, `Too few scored posts to draw, but in the CSV: ${undrawn}.`),
      report?.chart_note && h("p.remark", {}, report.chart_note),
      h(
        "p.remark.caption",
        {},
        `${caption}. `,
        h("span.control", {}, "Click for a moment's posts, drag to zoom."),
      ),
    ),
    h(
      "div.controls",
      { role: "group", "aria-label": "Save the chart" },
      csvButton("CSV", file, ["topic", "lang", ...MOOD_COLUMNS], () => csvRows(chart)),
      pictureButtons(file, picture),
    ),
  );
}

/** `names` are the topics to draw. `moment` is the span whose posts are shown beside it. */
export function chartCard(names, range, moment, stories) {
  const canSplit = names.length === 1 && !copies();
  const mode =
    names.length > 1 ? "topics" : canSplit && viewValue("split") === "language" ? "languages" : "topic";
  const questions = names.map((topic) =>
    ask("series", { topic, points: ASKED_POINTS, copies: copies(), timezone: zone() }, { range }),
  );
  const allSeries = questions.map((question) => question.answer);
  const chart = allSeries.every(Boolean) && {
    ...chartOf(allSeries, mode, range),
    moment,
    stories: inTimeOrder(stories),
  };
  const widths = (chart ? chart.widths_s : []).map((width_s) => [
    width_s,
    `Each point ${lengthText(width_s)}`,
  ]);
  const splits = { "": "Together", language: "By language" };
  return h(
    "section.card.chart-card",
    { id: "chart-card", "aria-label": "Chart" },
    h(
      "header.controls",
      {},
      canSplit &&
        choices("Split", mode === "languages" ? "language" : "", splits, (split) =>
          changed({ split: split || null }),
        ),
      widths.length > 1 &&
        menu("Width of a point", String(chart.width_s), widths, (every) => navigate(changed({ every }))),
    ),
    answered("div", "chart", questions, () => [figure(chart), footer(chart, names)]),
  );
}
