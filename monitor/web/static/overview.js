// The first screen: the shifts, then all topics at a glance.

import { changed, choices, firstOf, topicAddress, viewLink, viewQuery } from "./address.js";
import { downloadButton, moodCells } from "./csv.js";
import { h } from "./dom.js";
import { countText, intervalText, netText, toneOf } from "./figures.js";
import { rangeSpan, storyRange } from "./ranges.js";
import { bucketsOf, report, seconds, source } from "./source.js";
import { mixBar, sparkline } from "./sparkline.js";
import { shiftBadge, storyAddress, storyCard, storyTimeText } from "./story-card.js";
import { spanText, timeText } from "./time.js";

const TOPIC_ROWS = 50;
const STORY_CARDS = 2;
const STORY_ROWS = 8;

const byName = new Intl.Collator("en", { numeric: true }).compare;
const ORDERS = {
  name: (a, b) => byName(a.name, b.name),
  net: (a, b) => (a.mood?.net ?? 2) - (b.mood?.net ?? 2),
  posts: (a, b) => (b.mood?.posts ?? 0) - (a.mood?.posts ?? 0),
};

/** Topics with an open shift stay on top in any order. A leading "-" reverses one. */
function sortedTopics(topics, sort) {
  const name = sort.replace(/^-/, "");
  const order = Object.hasOwn(ORDERS, name) ? ORDERS[name] : () => 0;
  const sign = name === sort ? 1 : -1;
  return topics.sort((a, b) => (b.open.length > 0) - (a.open.length > 0) || sign * order(a, b));
}

function sortHeading(name, text, sort) {
  const isAscending = (sort === name) !== (name === "posts");
  const direction = sort.replace(/^-/, "") === name && (isAscending ? "ascending" : "descending");
  const link = viewLink("a", changed({ sort: sort === name ? `-${name}` : name }), text);
  return h(`th.${name}`, { scope: "col", "aria-sort": direction }, link);
}

function topicRow({ name, query, mood, open, trend, counted_since }, status) {
  const isLate = seconds(counted_since) > seconds(status.complete_since);
  const remark = isLate ? `counted since ${timeText(seconds(counted_since))}` : query !== name && query;
  const title = [viewLink("a", topicAddress(name), h("bdi", {}, name)), open.map(shiftBadge)];
  const net = h(`span.value.${toneOf(mood)}`, {}, netText(mood?.net));
  return h(
    "tr",
    { id: `row-${name}` },
    h("th.name", { scope: "row" }, h("span.title", {}, title), h("span.remark", { title: query }, remark)),
    h("td.net", {}, net, h("span.remark", {}, intervalText(mood))),
    h("td.posts", {}, h("span.value", {}, mood ? countText(mood.posts) : "–")),
    h("td.classes", {}, mixBar(mood)),
    h("td.trend", {}, sparkline(bucketsOf(trend))),
  );
}

function topicsCard(topics, window, sort, status) {
  const [shown, more] = firstOf(topics, TOPIC_ROWS, "topics");
  const windows = { "1m": "1m", "5m": "5m", "1h": "1h", "24h": "24h" };
  const filter = {
    type: "search",
    name: "filter",
    placeholder: "Filter topics",
    "aria-label": "Filter topics",
  };
  const headings = [
    sortHeading("name", "Topic", sort),
    sortHeading("net", "Net sentiment", sort),
    sortHeading("posts", "Posts", sort),
    h("th.classes", { scope: "col" }, "Mix"),
    h("th.trend", { scope: "col" }, report ? "Trend" : "Trend, up to 24 hours"),
  ];
  const rows = shown.map((topic) => topicRow(topic, status));
  return h(
    "section.card.topics",
    { id: "topics" },
    h(
      "header",
      {},
      h("h2", {}, "Topics"),
      h("input", { ...filter, value: viewQuery().get("filter") }),
      !report && choices("Window", window, windows, (value) => changed({ window: value })),
      downloadButton(),
    ),
    h("table", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows)),
    topics.length ? more : h("p.empty", {}, "No topic matches."),
  );
}

async function sketchedCard(story, status) {
  const span = rangeSpan(storyRange(story, status), status);
  const [{ buckets }] = await source.series([story.topic], span);
  const caption = h("figcaption.remark", {}, `Sentiment (line) and posts (bars), ${spanText(span)}`);
  return storyCard(story, status, h("figure", {}, sparkline(buckets, story), caption));
}

function storyList(stories, status) {
  const [shown, more] = firstOf(stories, STORY_ROWS, "shifts");
  const rows = shown.map((story) =>
    h(
      "li",
      {},
      viewLink("a", storyAddress(story, status), h("bdi", {}, story.topic), `: ${story.headline}`),
      h("span.when", {}, story.shifts.map(shiftBadge), storyTimeText(story)),
      h("span.remark", {}, story.words.slice(0, 6).join(", ")),
    ),
  );
  const heading = h("header", {}, h("h2", {}, report ? "Other shifts" : "Other shifts in the last 7 days"));
  return h("section.card", { id: "shifts" }, heading, h("ul.story-list", {}, rows), more);
}

function calmText(status) {
  if (!report) return status.stale ? "No shift is known to be open" : "No open shift";
  return status.complete_since
    ? "No shift was found"
    : "No post has a date, so there are no charts or shifts";
}

export async function overviewScreen({ topics, status }, stories) {
  const query = viewQuery();
  const asked = query.get("window");
  const window = report ? "all" : Object.hasOwn(topics[0]?.windows ?? {}, asked) ? asked : "1h";
  const sort = query.get("sort") ?? "";
  const filter = (query.get("filter") ?? "").toLowerCase();
  const open = report ? [] : stories.flatMap((story) => story.shifts).filter((shift) => !shift.end);
  const matching = topics
    .filter((topic) => `${topic.name}\n${topic.query}`.toLowerCase().includes(filter))
    .map((topic) => ({
      ...topic,
      mood: topic.windows[window],
      open: open.filter((shift) => shift.topic === topic.name),
    }));
  const listed = sortedTopics(matching, sort);
  const leading = stories.filter((story) => report || story.isOpen).slice(0, STORY_CARDS);
  const others = stories.slice(leading.length);
  const heading = leading.length ? (report ? "The largest shifts" : "Happening now") : calmText(status);
  const cards = await Promise.all(leading.map((story) => sketchedCard(story, status)));
  const news = [h("h1", { id: "heading" }, heading), cards];
  const table = topicsCard(listed, window, sort, status);
  return {
    title: "All topics",
    content: [report ? [table, news] : [news, table], others.length > 0 && storyList(others, status)],
    table: () => listed.map(({ name, query, mood }) => ({ topic: name, query, window, ...moodCells(mood) })),
  };
}
