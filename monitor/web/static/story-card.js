// One story, on a card or in a line: what changed, from what to what, since when, and in whose words.

import { screenAddress, spanParameter, viewLink } from "./address.js";
import { h } from "./dom.js";
import { netText, postsText, roughText } from "./figures.js";
import { postList, postsAddress, withWords } from "./post.js";
import { storyRange } from "./ranges.js";
import { report, seconds, site } from "./site.js";
import { SHIFT_KINDS, floodText, kindsIn } from "./stories.js";
import { DAY_S, lengthOf, lengthText, spanText, timeText } from "./time.js";

const STORY_WORDS = 10;
const LINE_WORDS = 6;
const STORY_POSTS = 3;
const FEW_POSTS_AN_HOUR = 5; // Below this, a rate reads better by the day.

export const shiftBadges = (shifts) =>
  kindsIn(shifts).map((kind) => {
    const { sign, name } = SHIFT_KINDS[kind];
    return h(`span.badge.${kind}`, {}, h("span", { "aria-hidden": true }, sign), name);
  });

export function storyTimeText(story) {
  const [length, start] = [lengthText(lengthOf(story)), timeText(story.start_s)];
  const some = (test) => story.shifts.some(test);
  const note = some((shift) => shift.incomplete) ? " · incomplete" : "";
  if (some((shift) => !shift.end)) return `Since ${start} · ${length} ${openEndText()}${note}`;
  // A lasting shift was closed without a recovery, when its level became the usual one.
  if (some((shift) => shift.lasting)) return `From ${start} · still so after ${length}${note}`;
  return `${spanText(story)} · ${length}${note}`;
}

function openEndText() {
  if (site.isArchive) return "to the end of the archive";
  return site.status.state === "live" ? "so far" : `until ${timeText(site.until_s)}, the last time counted`;
}

const storyOrder = ({ kind }) => ({ fall: "score", rise: "-score" })[kind];

/** The chart around a story, with the story's own posts beside it. */
export const storyAddress = (story) =>
  screenAddress({
    topic: story.topic,
    range: storyRange(story),
    at: spanParameter(story),
    order: storyOrder(story),
  });

// A shift's count leaves out reposts, so the list that it opens does too.
const shiftPostsAddress = (shift, selection) =>
  postsAddress(shift.topic, spanParameter(shift), { copies: null, reposts: report ? null : "no", ...selection });

function changeFigure(shift, story) {
  const [unit, hours] =
    shift.baseline < FEW_POSTS_AN_HOUR || shift.every_s >= DAY_S ? ["a day", 24] : ["an hour", 1];
  const isOfMood = SHIFT_KINDS[shift.kind].panel === "net";
  const text = isOfMood ? netText : (rate) => roughText(rate * hours);
  const before = [h("span.before", {}, text(shift.baseline)), h("span.arrow", {}, " → ")];
  const posts = shift.flood ? floodText(shift) : postsText(shift.posts);
  return h(
    "div",
    {},
    h("dt", {}, isOfMood ? "Net sentiment" : `Posts ${unit}${shift.copies > 0 && shift.kind === "surge" ? ", copies aside" : ""}`),
    h("dd.figure", {}, before, h(`span.${shift.kind}`, {}, text(shift.observed))),
    h(
      "dd.remark",
      {},
      !isOfMood && shift.baseline > 0 && `${roughText(shift.size)}× the usual · `,
      viewLink("a", shiftPostsAddress(shift, { order: storyOrder(shift) }), posts),
      story.isOpen && shift.end && `, until ${timeText(seconds(shift.end))}`,
    ),
  );
}

function elsewhereLine({ elsewhere }) {
  const links = elsewhere.map((other) =>
    h(
      "span",
      {},
      viewLink("a", storyAddress(other), h("bdi", {}, other.topic)),
      " ",
      shiftBadges(other.shifts),
    ),
  );
  return links.length > 0 && h("p.when.elsewhere", {}, "Also in", links);
}

function wordList(story) {
  const quoted = (word) => (report ? word : `"${word.replaceAll('"', " ")}"`);
  const words = story.words.slice(0, STORY_WORDS).map((word) => {
    const text = h("bdi", {}, word);
    return h("li", {}, viewLink("a", shiftPostsAddress(story, { q: quoted(word) }), text));
  });
  return words.length > 0 && [h("h3.small", {}, "Words that set it apart"), h("ul.words", {}, words)];
}

/** With a `sketch` of the time around it, the card stands alone and names its topic. */
export function storyCard(story, sketch) {
  const posts = story.examples.slice(0, STORY_POSTS);
  const account = [
    h("p.when", {}, shiftBadges(story.shifts), h("span", {}, storyTimeText(story))),
    h("h2.headline", {}, sketch && [h("bdi", {}, story.topic), ": "], story.headline),
    h("dl.changes", {}, ...story.shifts.map((shift) => changeFigure(shift, story))),
    elsewhereLine(story),
    sketch ?? wordList(story),
    viewLink("a.onward", storyAddress(story), sketch ? "Open the chart →" : "Zoom to this →"),
  ];
  const reasons = [
    sketch && wordList(story),
    posts.length > 0 && [
      h("h3.small", {}, "What people wrote"),
      postList(posts, story.topic, spanParameter(story), {
        marked: (post) => withWords(post, story.words),
        mayCorrect: false,
      }),
    ],
  ];
  return h(
    `article.card.story.${story.kind}`,
    { id: story.id },
    h("div", {}, account),
    h("div", {}, reasons),
  );
}

export const wordsRemark = (story) =>
  h(
    "span.remark",
    {},
    story.words.slice(0, LINE_WORDS).map((word, index) => [index > 0 && ", ", h("bdi", {}, word)]),
  );

export function storyLine(story) {
  const [first] = story.shifts;
  const change =
    SHIFT_KINDS[first.kind].panel === "net"
      ? `${netText(first.baseline)} → ${netText(first.observed)} · `
      : "";
  return h(
    "li",
    { id: `line-${story.id}` },
    viewLink("a", storyAddress(story), h("bdi", {}, story.topic), `: ${story.headline}`),
    h(
      "span.when",
      {},
      shiftBadges(story.shifts),
      `${storyTimeText(story)} · ${change}${first.flood ? floodText(first) : postsText(first.posts)}`,
    ),
    elsewhereLine(story),
    wordsRemark(story),
  );
}
