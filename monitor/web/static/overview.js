// The first screen: the shifts, and all topics at a glance.

import { changed, choices, firstOf, screenAddress, typedField, viewLink, viewValue } from "./address.js";
import { spanOf } from "./buckets.js";
import { MOST_TOPICS } from "./comparison.js";
import { MOOD_COLUMNS, csvButton, moodCells } from "./downloads.js";
import { h } from "./dom.js";
import { countText, hasWords, intervalText, isThin, netText, toneOf } from "./figures.js";
import { postsAddress } from "./post.js";
import { answered, ask } from "./questions.js";
import { rangeOf, storyRange } from "./ranges.js";
import { report, rowsOf, site } from "./site.js";
import { mixBar, sparkline } from "./sparkline.js";
import { inTimeOrder, storiesOf } from "./stories.js";
import { shiftBadges, storyCard, storyLine } from "./story-card.js";
import { spanText, timeText } from "./time.js";

const TOPIC_ROWS = 40;
const STORY_CARDS = 2;
const STORY_LINES = 10;
const SKETCH_POINTS = 100;
const WINDOWS = { "1m": "1m", "5m": "5m", "1h": "1h", "24h": "24h" };

export const chosenWindow = () => (Object.hasOwn(WINDOWS, viewValue("window")) ? viewValue("window") : "1h");

const byName = new Intl.Collator("en", { numeric: true }).compare;

/** How each column orders topics, and which topics come last in either direction: the higher, the later. */
const SORTS = {
  name: { order: (a, b) => byName(a.name, b.name), lateness: () => 0 },
  net: {
    order: (a, b) => a.net - b.net,
    lateness: (topic) => (topic.net === null ? 2 : Number(isThin(topic))),
  },
  posts: { order: (a, b) => b.posts - a.posts, lateness: (topic) => Number(!topic.posts) },
};

/** A leading "-" reverses a sort. With none, the topics with an open shift are on top. */
function sortedTopics(topics, sort) {
  const name = sort.replace(/^-/, "");
  if (!Object.hasOwn(SORTS, name)) return topics.sort((a, b) => (b.open.length > 0) - (a.open.length > 0));
  const { order, lateness } = SORTS[name];
  return topics.sort((a, b) => lateness(a) - lateness(b) || (name === sort ? 1 : -1) * order(a, b));
}

function sortHeading(name, text, sort) {
  const isAscending = (sort === name) !== (name === "posts");
  const direction = sort.replace(/^-/, "") === name && (isAscending ? "ascending" : "descending");
  const link = viewLink("a", changed({ sort: sort === name ? `-${name}` : name }), text);
  return h(`th.${name}`, { scope: "col", "aria-sort": direction }, link);
}

function topicRow(topic, trend) {
  const { name, query, posts, partial } = topic;
  const title = [viewLink("a", screenAddress({ topic: name }), h("bdi", {}, name)), shiftBadges(topic.open)];
  const count = posts
    ? viewLink("a.value", postsAddress(name, site.table.window, { copies: null }), countText(posts))
    : h("span.value", {}, countText(posts));
  return h(
    "tr",
    { id: `row-${name}` },
    h(
      "th.name",
      { scope: "row" },
      h("span.title", {}, title),
      h("span.remark.query", { title: query }, query !== name && query),
    ),
    h(
      "td.net",
      {},
      h(`span.value.${toneOf(topic)}`, {}, netText(topic.net)),
      h("span.remark", {}, intervalText(topic)),
    ),
    h("td.posts", {}, count, partial && posts !== null && h("span.remark", {}, "partly counted")),
    h("td.classes", {}, mixBar(topic)),
    h("td.trend", {}, trend?.start_s.length > 0 && sparkline(rowsOf(trend))),
  );
}

/** So that a row keeps its trend while the rows around it change. */
const lastTrends = new Map();

/** Trends are asked for seldom, and only for the first rows, which keeps a poll small with any number of topics. */
function trendsOf(topics) {
  const name = topics
    .slice(0, report ? Infinity : TOPIC_ROWS)
    .map((topic) => topic.name)
    .sort();
  const found = name.length && site.hasTimes && ask("topics", { name }, { isCostly: true }).answer;
  for (const topic of found || []) lastTrends.set(topic.name, topic.trend);
  return lastTrends;
}

function topicsCard(topics) {
  const sort = viewValue("sort") ?? "";
  const [shown, more] = firstOf(sortedTopics(topics, sort), TOPIC_ROWS, "topics");
  const { window } = site.table;
  const trends = trendsOf(shown);
  const headings = [
    sortHeading("name", "Topic", sort),
    sortHeading("net", "Net sentiment", sort),
    sortHeading("posts", "Posts", sort),
    h("th.classes", { scope: "col" }, "Mix"),
    h("th.trend", { scope: "col" }, site.isArchive ? "Trend" : "Trend, up to 24 hours"),
  ];
  const span = site.hasTimes && rangeOf(window);
  const rows = () =>
    topics.map((topic) => ({ ...moodCells(span || null, topic, topic.partial), topic: topic.name, window }));
  const [first, ...others] = shown.slice(0, MOST_TOPICS).map((topic) => topic.name);
  const isWaiting = !site.isArchive && window !== chosenWindow();
  return h(
    "section.card.topics",
    { id: "topics" },
    h(
      "header",
      {},
      h("h2", {}, "Topics"),
      typedField("input", "filter", {
        type: "search",
        placeholder: "Filter topics",
        "aria-label": "Filter topics",
      }),
      !site.isArchive && choices("Window", chosenWindow(), WINDOWS, (value) => changed({ window: value })),
      others.length > 0 &&
        site.hasTimes &&
        viewLink("a.button", screenAddress({ topic: first, compare: others }), "Compare"),
      csvButton("Download CSV", "topics", ["topic", "query", "window", ...MOOD_COLUMNS], rows),
      site.about.writable && viewLink("a.button", screenAddress({ view: "edit" }), "New topic"),
    ),
    h(
      isWaiting ? "table.waiting" : "table",
      {},
      h("thead", {}, h("tr", {}, headings)),
      h("tbody", {}, ...shown.map((topic) => topicRow(topic, trends.get(topic.name)))),
    ),
    topics.length ? more : h("p.empty", {}, "No topic matches."),
  );
}

function sketchedCard(story) {
  const range = rangeOf(storyRange(story));
  const question = ask("series", { topic: story.topic, points: SKETCH_POINTS }, { range });
  const sketch = ({ points }) => {
    const buckets = rowsOf(points);
    const caption = () => `Sentiment (line) and posts (bars), ${spanText(spanOf(buckets))}`;
    return buckets.length > 0 && [sparkline(buckets, story), h("figcaption.remark", {}, caption())];
  };
  return storyCard(story, answered("figure", `sketch-${story.id}`, [question], sketch));
}

const storyList = (id, title, stories, more) =>
  stories.length > 0 &&
  h(
    "section.card",
    { id },
    h("header", {}, h("h2", {}, title)),
    h("ul.story-list", {}, ...stories.map(storyLine)),
    more,
  );

function headline(hasNews) {
  const { shifts_checked, state } = site.status;
  if (!site.hasTimes) return "No post has a date, so there are no charts or shifts";
  if (!hasNews && !shifts_checked) return "Looking for shifts…";
  if (site.isArchive) return hasNews ? "The largest shifts" : "No shift was found";
  if (state === "live") return hasNews ? "Happening now" : "No open shift";
  if (site.status.counted_until === null) return "Nothing is counted yet";
  return `${hasNews ? "Open" : "No shift was open"} at ${timeText(site.until_s)}, the last time counted`;
}

/** The table has the open shifts and the largest of the rest, and all are asked for only when wanted. */
function shiftsToList() {
  return (viewValue("all") === "shifts" && ask("shifts", { floods: true }).answer) || site.table.shifts;
}

function pastStories(stories) {
  const [shown] = firstOf(stories, STORY_LINES, "shifts");
  const hasMore =
    viewValue("all") !== "shifts" &&
    (shown.length < stories.length || site.table.shifts.length < site.table.shifts_total);
  const title = `${hasMore ? "The largest" : "All"} ${site.isArchive ? "" : "past "}shifts, in time order`;
  return storyList(
    "shifts",
    title,
    inTimeOrder(shown),
    hasMore && viewLink("a.more", changed({ all: "shifts" }), "Show all shifts"),
  );
}

export function overviewScreen() {
  const stories = storiesOf(shiftsToList());
  const open = stories.filter((story) => story.isOpen);
  const openShifts = Map.groupBy(
    open.flatMap((story) => story.openShifts),
    (shift) => shift.topic,
  );
  const matches = hasWords(viewValue("filter"));
  const topics = rowsOf(site.table.topics)
    .filter((topic) => matches(`${topic.name}\n${topic.query}`))
    .map((topic) => ({ ...topic, open: openShifts.get(topic.name) ?? [] }));
  const leading = (site.isArchive ? stories : open).slice(0, STORY_CARDS);
  const news = [
    h("h1", { id: "heading" }, headline(leading.length > 0)),
    leading.map(sketchedCard),
    storyList("open", "Also open, the worst first", open.slice(STORY_CARDS)),
  ];
  const table = topicsCard(topics);
  const past = pastStories(stories.filter((story) => !story.isOpen));
  return {
    title: "All topics",
    hasBooks: site.isArchive,
    content: site.isArchive ? [table, news, past] : [news, table, past],
  };
}
