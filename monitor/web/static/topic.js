// One topic's screen, or that of several compared: figures, chart, posts, breakdown and shifts.

import {
  changed,
  firstOf,
  navigate,
  screenAddress,
  spanFrom,
  spanParameter,
  viewLink,
  viewQuery,
  viewValue,
} from "./address.js";
import { breakdownSection } from "./breakdown.js";
import { total } from "./buckets.js";
import { chartCard } from "./chart.js";
import { MOST_TOPICS, comparisonCard } from "./comparison.js";
import { h, menu } from "./dom.js";
import {
  boundsText,
  countText,
  intervalText,
  netText,
  plural,
  postsText,
  shareText,
  toneOf,
} from "./figures.js";
import { postsAddress } from "./post.js";
import { postsPanel } from "./posts.js";
import { answered, ask } from "./questions.js";
import { chosenRange, copies, copiesSwitch, copiesText, rangeControls, usualRange } from "./ranges.js";
import { rowsOf, site } from "./site.js";
import { inTimeOrder, storiesOf } from "./stories.js";
import { shiftBadges, storyAddress, storyCard, storyTimeText, wordsRemark } from "./story-card.js";
import { overlap, spanText, timeText } from "./time.js";

const TOPIC_STORIES = 5;

const tile = (name, figure, ...remarks) =>
  h(
    "div",
    {},
    h("dt", {}, name),
    figure,
    remarks.map((remark) => remark && h("dd.remark", {}, remark)),
  );

/** The range's figures beside those of the period before it. `check` has people's labels, if any. */
function tiles({ span, mood, partial, before }, check, topic, range) {
  const exact = span ? spanParameter(span) : range.parameter;
  const earlier = (textOf) =>
    before?.mood?.posts != null &&
    h(
      "span",
      { title: spanText(before.span) },
      `before: ${textOf(before.mood)}${before.partial ? " (partly counted)" : ""}`,
    );
  const classShare = (label) => (some) => (some?.posts ? shareText(some[label] / some.posts) : "–");
  const posts = (label, text) =>
    h("dd.figure", {}, mood ? viewLink("a", postsAddress(topic.name, exact, { label }), text) : text);
  const estimate = !copies() && check?.estimate;
  return h(
    "dl.tiles",
    {},
    tile(
      "Net sentiment",
      h(`dd.figure.${toneOf(mood)}`, {}, netText(mood?.net)),
      [intervalText(mood), mood?.net != null && ", sampling alone"],
      earlier((some) => netText(some.net)),
    ),
    estimate &&
      tile(
        "Checked by a person",
        h(`dd.figure.${toneOf(estimate)}`, {}, netText(estimate.net)),
        `${boundsText(estimate)}, with the model's error`,
        plural(check.labelled, "label"),
      ),
    tile(
      "Posts",
      posts(null, countText(mood?.posts)),
      partial && "partly counted",
      earlier((some) => countText(some.posts)),
    ),
    tile(
      "Negative",
      posts("negative", classShare("negative")(mood)),
      mood && postsText(mood.negative),
      earlier(classShare("negative")),
    ),
    tile(
      "Positive",
      posts("positive", classShare("positive")(mood)),
      mood && postsText(mood.positive),
      earlier(classShare("positive")),
    ),
  );
}

function figuresOf(topic, range) {
  // Only an archive's totals take in its undated posts.
  const figures =
    range.isWhole && !copies()
      ? { answer: { mood: topic.windows.all } }
      : ask("figures", { topic: topic.name, copies: copies() }, { range });
  const check = site.about.searchable
    ? ask("check", { topic: topic.name, limit: 0 }, { range }).answer
    : null;
  return answered("div", `figures ${topic.name}`, [figures], (found) => tiles(found, check, topic, range));
}

function coverageText(topic) {
  if (!site.isArchive)
    return topic.coverage.length > 0 && ` · counted since ${timeText(topic.coverage[0].start_s)}`;
  const offChart = site.hasTimes && topic.trend && topic.windows.all.posts - total(rowsOf(topic.trend));
  return offChart > 0 && ` · in the totals only: ${postsText(offChart)} with no date, or a stray one`;
}

function heading(topic, names, range) {
  const isAlone = names.length === 1;
  const title = names.map((name, index) => [index > 0 && h("span.versus", {}, " vs "), h("bdi", {}, name)]);
  return h(
    "header.topic-heading",
    { id: "topic" },
    h(
      "div.heading",
      {},
      viewLink(
        "a.back",
        screenAddress({ view: site.table.topics.name.length > 1 ? null : "topics" }),
        "← All topics",
      ),
      h("h1", {}, title),
      isAlone && h("p.remark", {}, "Query ", h("code", {}, topic.query), coverageText(topic)),
      copiesText() && h("p.remark", {}, `With ${copiesText()}`),
    ),
    isAlone && figuresOf(topic, range),
  );
}

function comparing(names) {
  const compared = names.slice(1);
  const chips = compared.map((name) => {
    const href = changed({ compare: compared.filter((other) => other !== name) });
    return h(
      "a.chip",
      { href, "data-view": "", "aria-label": `Stop comparing with ${name}` },
      h("bdi", {}, name),
      " ✕",
    );
  });
  const others = site.table.topics.name.filter((name) => !names.includes(name));
  const options = [["", "Compare with…"], ...others.map((name) => [name, name])];
  const add = (name) => navigate(changed({ compare: [...compared, name], split: null }));
  return [
    others.length > 0 && names.length < MOST_TOPICS && menu("Compare with another topic", "", options, add),
    chips,
  ];
}

function toolbar(topic, names, range) {
  const actions = site.about.writable &&
    names.length === 1 && [
      viewLink(
        "a.button",
        screenAddress({ topic: topic.name, view: "check", range: range.parameter }),
        "Check this topic",
      ),
      viewLink("a.button", screenAddress({ topic: topic.name, view: "edit" }), "Edit"),
    ];
  return h(
    "div.controls.toolbar",
    { id: "toolbar" },
    rangeControls(range),
    site.hasTimes && comparing(names),
    copiesSwitch(),
    h("span.spacer", {}),
    actions,
  );
}

const banner = (story) =>
  h(
    `a.card.banner.${story.kind}`,
    { id: `banner-${story.id}`, href: storyAddress(story), "data-view": "" },
    h("strong", {}, shiftBadges(story.shifts), story.headline),
    h("span", {}, storyTimeText(story)),
    wordsRemark(story),
  );

function storyCards(stories) {
  const [shown, more] = firstOf(stories, TOPIC_STORIES, "shifts");
  const none = site.status.shifts_checked ? "No shift in this range" : "Looking for shifts…";
  const some = more
    ? `The ${shown.length} largest of ${stories.length} shifts in this range`
    : "Shifts in this range";
  const cards = inTimeOrder(shown).map((story) => storyCard(story));
  return [h("h2", {}, stories.length ? some : none), cards, more];
}

/** The chosen moment, as far as it lies in the range: a zoom away from it lets it go. */
function momentIn(range) {
  const at = spanFrom(viewValue("at"));
  if (!at || !overlap(at, range)) return null;
  return range.isPreset
    ? at
    : { start_s: Math.max(at.start_s, range.start_s), end_s: Math.min(at.end_s, range.end_s) };
}

export function topicScreen(topic) {
  const compared = viewQuery()
    .getAll("compare")
    .filter((other) => site.table.topics.name.includes(other));
  const names = [...new Set([topic.name, ...compared])].slice(0, MOST_TOPICS);
  const isAlone = names.length === 1;
  const open = storiesOf(site.table.shifts.filter((shift) => shift.topic === topic.name)).filter(
    (story) => story.isOpen,
  );
  const range = chosenRange(usualRange(topic, open));
  const moment = momentIn(range);
  const shifts = isAlone && site.hasTimes && ask("shifts", { topic: topic.name, floods: true }, { range });
  const stories = storiesOf(shifts.answer ?? []);
  const content = [
    heading(topic, names, range),
    isAlone && open.map(banner),
    toolbar(topic, names, range),
    !isAlone && comparisonCard(names, range),
    h(
      "div.columns",
      { id: "columns" },
      site.hasTimes && chartCard(names, range, moment, stories),
      postsPanel(names, range, moment),
    ),
    isAlone && breakdownSection(topic, range),
    shifts && answered("section.group", "stories", [shifts], () => storyCards(stories)),
  ];
  return { title: topic.name, content };
}
