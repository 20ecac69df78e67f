// One story on a card: what changed, from what to what, since when, and in whose words.

import { spanParameter, topicAddress, viewLink } from "./address.js";
import { h } from "./dom.js";
import { netText, postsText, roughText } from "./figures.js";
import { postItem, withWords } from "./post.js";
import { storyRange } from "./ranges.js";
import { report, seconds } from "./source.js";
import { SHIFT_KINDS } from "./stories.js";
import { lengthText, spanText, timeText } from "./time.js";

const STORY_WORDS = 10;
const STORY_POSTS = 3;

export function shiftBadge({ kind }) {
  const { sign, name } = SHIFT_KINDS[kind];
  return h(`span.badge.${kind}`, {}, h("span", { "aria-hidden": true }, sign), name);
}

export function storyTimeText(story) {
  const length = lengthText(story.end_s - story.start_s);
  if (!story.isOpen) return `${spanText(story)} · ${length}`;
  return `Since ${timeText(story.start_s)} · ${length} ${report ? "to the end of the archive" : "so far"}`;
}

export function storyAddress(story, status) {
  const at = story.isOpen ? null : spanParameter(story);
  return topicAddress(story.topic, { range: storyRange(story, status), at });
}

function changeFigure(shift, story) {
  const [unit, hours] = shift.baseline < 5 ? ["a day", 24] : ["an hour", 1];
  const [name, text, remark] =
    shift.kind === "surge"
      ? [`Posts ${unit}`, (rate) => roughText(rate * hours), `${roughText(shift.size)}× the usual`]
      : ["Net sentiment", netText, `across ${postsText(shift.posts)}`];
  const before = [h("span.before", {}, text(shift.baseline)), h("span.arrow", {}, " → ")];
  return h(
    "div",
    {},
    h("dt", {}, name),
    h("dd.figure", {}, before, h(`span.${shift.kind}`, {}, text(shift.observed))),
    h("dd.remark", {}, remark, story.isOpen && shift.end && `, until ${timeText(seconds(shift.end))}`),
  );
}

/** With a `sketch` of the time around it, the card stands alone and names its topic. */
export function storyCard(story, status, sketch) {
  const words = story.words.slice(0, STORY_WORDS).map((word) => h("li", { dir: "auto" }, word));
  const posts = story.examples
    .slice(0, STORY_POSTS)
    .map((post) => postItem(post, withWords(post, story.words)));
  const telling = [
    h("h4", {}, "Words that set it apart"),
    words.length ? h("ul.words", {}, words) : h("p.remark", {}, "None stands out in the sampled posts."),
  ];
  const account = [
    h("p.when", {}, story.shifts.map(shiftBadge), h("span", {}, storyTimeText(story))),
    h("h3", {}, sketch && [h("bdi", {}, story.topic), ": "], story.headline),
    h("dl.changes", {}, ...story.shifts.map((shift) => changeFigure(shift, story))),
    sketch ?? telling,
    viewLink("a.onward", storyAddress(story, status), sketch ? "Open the chart →" : "Zoom to this →"),
  ];
  const reasons = [
    sketch && telling,
    posts.length > 0 && [h("h4", {}, "What people wrote"), h("ul.posts", {}, posts)],
  ];
  return h(
    `article.card.story.${story.kind}`,
    { id: story.id },
    h("div", {}, account),
    h("div", {}, reasons),
  );
}
