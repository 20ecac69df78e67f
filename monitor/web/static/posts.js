// The posts behind a number: a few in the panel beside a chart, and all of them on a screen of their own.

import {
  changed,
  choices,
  chosenFrom,
  navigate,
  screenAddress,
  spanParameter,
  typedField,
  viewLink,
  viewValue,
} from "./address.js";
import { apiUrl } from "./api.js";
import { csvButton } from "./downloads.js";
import { button, h, menu } from "./dom.js";
import { CLASS_NAMES, countText, languageText, postsText } from "./figures.js";
import { marksLegend, postList, postsAddress } from "./post.js";
import { queryProblem } from "./query.js";
import { answered, ask } from "./questions.js";
import { chosenRange, copies, copiesSwitch, copiesText, rangeControls, rangeOf } from "./ranges.js";
import { report, seconds, site } from "./site.js";
import { fileTime, spanText, timeText } from "./time.js";

const PANEL_POSTS = 20;
const PAGE_POSTS = 50;

const ORDERS = {
  "-time": "Newest first",
  time: "Oldest first",
  score: "Most negative first",
  "-score": "Most positive first",
  "-engagement": "Most engagement first",
};

/** Filters that a link sets, each with the words on its chip. */
const CHIPS = {
  lang: languageText,
  source: (name) => `Source: ${name}`,
  author: (name) => `Author: ${name}`,
  field: (pair) => pair.replace(/:(.*)/s, (_, value) => `: ${value || "none"}`),
  link: (url) => `Link: ${url}`,
  copy_of: () => "Copies of one text",
  reposts: () => "Without reposts",
};
const SAMPLE_COLUMNS = "time label score lang source author url engagement text".split(" ");

const orderMenu = () =>
  menu("Order of posts", chosenFrom(ORDERS, "order"), Object.entries(ORDERS), (order) =>
    navigate(changed({ order, pages: null })),
  );

function totalText({ total, sampled, estimated }) {
  if (estimated) return `${sampled ? "A sample of about" : "About"} ${postsText(total)}`;
  return sampled ? `${countText(total)} sampled ${total === 1 ? "post" : "posts"}` : postsText(total);
}

/** Why these may not be all the posts that were counted. */
function limitsText({ sampled, since }, range) {
  if (report) return "A report holds only a sample of the posts. ";
  if (!site.about.searchable) return "Without a history, only a sample of the posts is kept. ";
  const older =
    since && seconds(since) > range.start_s ? `Posts are kept from ${timeText(seconds(since))}. ` : "";
  return `${sampled ? "There are too many to read them all here, so these come from a uniform sample. " : ""}${older}`;
}

function isBeingRead() {
  const panel = document.getElementById("examples");
  const hasSelection = !getSelection().isCollapsed && panel?.contains(getSelection().anchorNode);
  return Boolean(
    hasSelection || panel?.matches(":hover, :focus-within") || panel?.querySelector(".scroll")?.scrollTop,
  );
}

/** The posts of the chosen moment, or else of the range, for one of the topics on the chart. */
export function postsPanel(names, chartRange, moment) {
  const options = Object.fromEntries(names.map((name) => [name, name]));
  const topic = names.includes(viewValue("whose")) ? viewValue("whose") : names[0];
  const range = moment ? rangeOf(spanParameter(moment)) : chartRange;
  const order = chosenFrom(ORDERS, "order");
  const question = ask(
    "posts",
    { topic, sort: order, limit: PANEL_POSTS, copies: copies() },
    { range, isHeld: isBeingRead() },
  );
  const render = (found) => [
    h("p.remark", {}, limitsText(found, range), marksLegend()),
    h(
      "div.scroll",
      {
        id: `scroll ${topic} ${range.parameter} ${order}`,
        tabindex: 0,
        role: "group",
        "aria-label": "Posts",
      },
      found.posts.length
        ? postList(found.posts, topic, chartRange.parameter)
        : h("p.empty", {}, "No post is kept from this time."),
    ),
    found.total > 0 &&
      viewLink(
        "a.more",
        postsAddress(topic, range.parameter, { order: viewValue("order") }),
        `${totalText(found)}: search${site.about.searchable ? " and export" : ""} →`,
      ),
  ];
  return h(
    "section.card.examples",
    { id: "examples" },
    h(
      "header",
      {},
      h("h2", {}, moment ? `Posts from ${spanText(moment)}` : "Posts in this range"),
      moment && viewLink("a.control", changed({ at: null }), "Clear"),
    ),
    h(
      "div.controls",
      {},
      names.length > 1 && choices("Whose posts", topic, options, (whose) => changed({ whose })),
      orderMenu(),
    ),
    answered("div.found", `found ${topic}`, [question], render),
  );
}

function chips() {
  return Object.entries(CHIPS)
    .filter(([name]) => viewValue(name))
    .map(([name, textOf]) => {
      const text = textOf(viewValue(name));
      const attributes = {
        href: changed({ [name]: null, pages: null }),
        "data-view": "",
        "aria-label": `Remove the filter ${text}`,
      };
      return h("a.chip", attributes, h("bdi", {}, text), " ✕");
    });
}

/** The selection in words, which paper has in place of the controls. */
function selectionText(range, q) {
  const filters = Object.entries(CHIPS).map(([name, textOf]) => viewValue(name) && textOf(viewValue(name)));
  const facts = [
    range.parameter !== "all" && spanText(range),
    q && `“${q.replace(/^"([^"]*)"$/, "$1")}”`, // A phrase comes in quotes of its own.
    viewValue("label"),
    ...filters,
    copiesText(),
  ];
  return facts.filter(Boolean).join(" · ") || "All that are kept";
}

/** Menus for the filters whose values are few, offering those that the posts at hand have. */
function filterMenus(posts) {
  const choose = (name) => (value) => navigate(changed({ [name]: value, pages: null }));
  const valuesMenu = (name, label, anyText, textOf) => {
    const values = [...new Set(posts.map((post) => post[name]).filter(Boolean))].sort();
    const options = [["", anyText], ...values.map((value) => [value, textOf(value)])];
    return values.length > 1 && menu(label, "", options, choose(name));
  };
  return [
    menu("Label", viewValue("label"), [["", "Any label"], ...Object.entries(CLASS_NAMES)], choose("label")),
    orderMenu(),
    valuesMenu("lang", "Language", "Any language", languageText),
    valuesMenu("source", "Source", "Any source", String),
  ];
}

/** The questions for as many pages as the reader has asked for and the server has led to. */
function askPages(selection, range) {
  const pages = [ask("posts", selection, { range, isHeld: true, isTyped: selection.q !== null })];
  while (pages.length < Number(viewValue("pages")) && pages.at(-1).answer?.next) {
    pages.push(ask("posts", { ...pages[0].parameters, cursor: pages.at(-1).answer.next }, { isHeld: true }));
  }
  return pages;
}

function exportControl(name, { parameters, answer }) {
  if (report) {
    const all = () => ask("posts", { ...parameters, limit: answer.total }).answer.posts;
    const rows = () => all().map((post) => ({ ...post, time: post.time && fileTime(seconds(post.time)) }));
    return csvButton("Download the sample", `${name}-sampled-posts`, SAMPLE_COLUMNS, rows);
  }
  const href = apiUrl("posts.csv", { ...parameters, limit: null, timezone: site.about.timezone });
  return (
    site.about.searchable && h("a.button", { href, download: `moodwire-${name}-posts.csv` }, "Download CSV")
  );
}

/** `topic` is null for a search of all that is kept. */
export function postsScreen(topic) {
  const name = topic?.name ?? null;
  const range = chosenRange(site.isArchive ? "all" : "24h");
  const q = viewValue("q")?.trim() ? viewValue("q") : null;
  const filters = Object.fromEntries(
    ["label", ...Object.keys(CHIPS)].map((each) => [each, viewValue(each) || null]),
  );
  const selection = {
    topic: name,
    q: q ?? (topic ? null : "*"),
    ...filters,
    copies: copies(),
    sort: chosenFrom(ORDERS, "order"),
    limit: PAGE_POSTS,
  };
  const pages = askPages(selection, range);
  const [first, last] = [pages[0], pages.at(-1)];
  const posts = pages.flatMap((page) => page.answer?.posts ?? []);
  const placeholder = report ? "Search for words" : 'Search: words, "a phrase", OR, NOT, author:NAME';
  const search = typedField(
    "input",
    "q",
    { type: "search", placeholder, "aria-label": "Search the posts" },
    { pages: null },
  );
  const more = () => navigate(changed({ pages: pages.length + 1 }), "pages");
  const keep = screenAddress({ view: "edit", q: topic ? `(${topic.query}) AND (${q})` : q });
  const render = (found) => [
    h(
      "header",
      {},
      h("h2", {}, totalText(found)),
      q && site.about.writable && viewLink("a.button", keep, "Make this a topic"),
      exportControl(name ?? "search", first),
    ),
    h("p.remark", {}, limitsText(found, range), marksLegend()),
    posts.length ? postList(posts, name, range.parameter) : h("p.empty", {}, "No post matches."),
    last.error && h("p.empty.problem", {}, last.error.message),
    last.answer?.next !== null && button("button.more", more, last.answer ? "Show more" : "Loading…"),
  ];
  const back = topic && site.hasTimes ? { topic: name, range: range.parameter } : { topic: name };
  return {
    title: topic ? `Posts of ${name}` : "Search",
    content: [
      h(
        "header.heading",
        {},
        viewLink("a.back", screenAddress(back), "← ", h("bdi", {}, name ?? "All topics")),
        h("h1", {}, topic ? ["Posts of ", h("bdi", {}, name)] : "Search all posts"),
        h("p.remark", {}, selectionText(range, q)),
      ),
      h(
        "section.card.selection",
        { id: "selection", "aria-label": "Selection" },
        search,
        queryProblem(q, first.error),
        h("div.controls", {}, rangeControls(range), filterMenus(posts), copiesSwitch(), chips()),
      ),
      first.error?.position == null && answered("section.card.results", `results ${name}`, [first], render),
    ],
  };
}
