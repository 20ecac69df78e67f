// One topic's screen: its figures, its chart, its posts and its shifts.

import { changed, choices, firstOf, spanFrom, viewLink, viewQuery } from "./address.js";
import { chartFrame, drawChart } from "./chart.js";
import { downloadButton, moodCells } from "./csv.js";
import { h } from "./dom.js";
import { examplesPanel } from "./examples.js";
import { THIN_POSTS, intervalText, isThin, languageText, netText, postsText, toneOf } from "./figures.js";
import { chosenRange, leastSpan_s, presetNames } from "./ranges.js";
import { isoTime, overlap, postsIn, report, seconds, source } from "./source.js";
import { mixBar } from "./sparkline.js";
import { shiftBadge, storyCard, storyTimeText } from "./story-card.js";
import { lengthText, spanText, timeText } from "./time.js";

const MOST_COMPARED = 5;
const LEAST_LANGUAGE_SHARE = 0.01; // Rarer ones would bury the rest under their wide bands.
const TOPIC_STORIES = 5;
const WINDOW_NAMES = {
  "5m": "Sentiment, 5m",
  "1h": "Sentiment, 1h",
  "24h": "Sentiment, 24h",
  all: "Net sentiment",
};

function topicHeading(topic, hasOthers) {
  const since =
    topic.counted_since && !report && ` · counted since ${timeText(seconds(topic.counted_since))}`;
  const tiles = Object.entries(topic.windows).map(
    ([window, mood]) =>
      WINDOW_NAMES[window] &&
      h(
        "div",
        {},
        h("dt", {}, WINDOW_NAMES[window]),
        h(`dd.figure.${toneOf(mood)}`, {}, netText(mood?.net)),
        h("dd.remark", {}, intervalText(mood)),
        mood?.posts > 0 && h("dd.remark", {}, postsText(mood.posts)),
      ),
  );
  const mix = report && h("div.classes", {}, h("dt", {}, "Mix"), h("dd", {}, mixBar(topic.windows.all)));
  const offChart =
    report && topic.windows.all.posts - topic.trend.posts.reduce((sum, posts) => sum + posts, 0);
  const name = [
    hasOthers && viewLink("a.back", "?", "← All topics"),
    h("h1", {}, h("bdi", {}, topic.name)),
    h("p.remark", {}, "Query ", h("code", {}, topic.query), since),
    offChart > 0 &&
      h("p.remark", {}, `In the totals only: ${postsText(offChart)} with no date, or a stray one.`),
  ];
  return h("header.topic-heading", { id: "topic" }, h("div", {}, name), h("dl.tiles", {}, tiles, mix));
}

function storyBanner(story) {
  return h(
    `a.card.banner.${story.kind}`,
    { id: `banner-${story.id}`, href: `#${encodeURIComponent(story.id)}` },
    h("strong", {}, story.shifts.map(shiftBadge), story.headline),
    h("span", {}, storyTimeText(story)),
    h("span.remark", {}, story.words.slice(0, 5).join(", ")),
  );
}

function comparing(others, compared) {
  const chips = compared.map((name) => {
    const href = changed({ compare: compared.filter((other) => other !== name) });
    return h("a.chip", { href, "data-view": "", "aria-label": `Stop comparing with ${name}` }, `${name} ✕`);
  });
  const options = others
    .filter((name) => !compared.includes(name))
    .map((name) => h("option", { value: name }, name));
  const menu = h(
    "select",
    { id: "compare", name: "compare", "aria-label": "Compare with another topic" },
    h("option", { value: "" }, "Compare with…"),
    options,
  );
  return [options.length > 0 && compared.length < MOST_COMPARED && menu, chips];
}

/** The chart's lines: one for each topic, or for each language of one topic. */
function linesOf(allSeries, isSplit) {
  if (!isSplit) return allSeries.map(({ topic, buckets }) => ({ name: topic, topic, lang: "all", buckets }));
  const [{ topic, languages }] = allSeries;
  return languages
    .filter(postsIn)
    .map(({ lang, buckets }) => ({ name: languageText(lang), topic, lang, buckets }));
}

function thinText(lines) {
  const isMostlyThin = ({ buckets }) => {
    const filled = buckets.filter((bucket) => bucket.net !== null);
    return filled.filter(isThin).length > filled.length / 2;
  };
  const thin = lines.filter(isMostlyThin).map((line) => line.name);
  if (!thin.length) return null;
  const whose = thin.length < lines.length ? ` for ${thin.join(", ")}` : "";
  const advice = report ? "Replay with a wider --every." : "Trust the band, not the line.";
  return `Thin data${whose}: most points rest on fewer than ${THIN_POSTS} scored posts. ${advice}`;
}

function chartCard(chart, { others, compared, isSplit, rare }) {
  const { topic, range, status, lines, every_s } = chart;
  const presets = presetNames(topic.name, status);
  const split = (value) => changed({ split: value || null, compare: null });
  const caution = lines.some(postsIn) ? thinText(lines) : "No post was counted in this range.";
  return h(
    "section.card.chart-card",
    { id: "chart-card" },
    h(
      "header",
      {},
      choices("Range", range.parameter, presets, (value) => changed({ range: value, at: null })),
      choices("Split", isSplit ? "language" : "", { "": "Together", language: "By language" }, split),
      comparing(others, compared),
    ),
    chartFrame(chart),
    h(
      "footer",
      {},
      h(
        "div",
        {},
        caution && h("p.caution", {}, caution),
        rare.length > 0 &&
          h("p.remark", {}, `Too rare to draw, but in the CSV: ${rare.map((line) => line.name).join(", ")}.`),
        h("p.remark", {}, `${spanText(chart.axis)}, each point ${lengthText(every_s)}. Drag to zoom.`),
      ),
      downloadButton(),
    ),
  );
}

function storiesSection(stories, status) {
  const [shown, more] = firstOf(stories, TOPIC_STORIES, "shifts");
  const heading = stories.length
    ? `Shifts in this range${report ? ", largest first" : ""}`
    : "No shift in this range";
  const cards = shown.map((story) => storyCard(story, status));
  return h("section.stories", { id: "stories" }, h("h2", {}, heading), cards, more);
}

export async function topicScreen(topic, { topics, status }, allStories) {
  const query = viewQuery();
  const stories = allStories.filter((story) => story.topic === topic.name);
  const range = chosenRange(query.get("range"), topic, stories, status);
  const others = topics.map(({ name }) => name).filter((name) => name !== topic.name);
  const compared = [...new Set(query.getAll("compare"))].filter((name) => others.includes(name));
  const isSplit = query.get("split") === "language" && !compared.length;
  const [examples, allSeries] = await Promise.all([
    examplesPanel(topic.name, range),
    source.series([topic.name, ...compared.slice(0, MOST_COMPARED)], range),
  ]);
  const [{ every_s, buckets }] = allSeries;
  // A preset starts no earlier than the data, so that a first minute fills the chart.
  const first_s = Math.min(buckets[0]?.start_s ?? Infinity, range.end_s - leastSpan_s(topic.name));
  const axis = range.isPreset ? { start_s: first_s, end_s: buckets.at(-1)?.end_s ?? range.end_s } : range;
  const lines = linesOf(allSeries, isSplit);
  const rare = lines.filter((line) => isSplit && postsIn(line) < LEAST_LANGUAGE_SHARE * postsIn({ buckets }));
  const chart = {
    ...{ topic, status, range, axis, every_s, buckets },
    lines: lines.filter((line) => !rare.includes(line)),
    showsClasses: !isSplit && !compared.length,
    stories: stories.filter((story) => overlap(story, range)),
    moment: spanFrom(query.get("at")),
  };
  return {
    title: topic.name,
    content: [
      topicHeading(topic, others.length > 0),
      !report && stories.filter((story) => story.isOpen).map(storyBanner),
      h("div.columns", { id: "columns" }, chartCard(chart, { others, compared, isSplit, rare }), examples),
      storiesSection(chart.stories, status),
    ],
    draw: () => drawChart(chart),
    table: () =>
      lines.flatMap(({ topic, lang, buckets }) =>
        buckets.map((b) => ({
          topic,
          lang,
          start: isoTime(b.start_s),
          end: isoTime(b.end_s),
          ...moodCells(b),
        })),
      ),
  };
}
