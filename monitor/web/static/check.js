// A person labels random posts of a topic, and gets a net sentiment that is corrected for the model's error.

import { screenAddress, viewLink } from "./address.js";
import { apiUrl } from "./api.js";
import { button, h } from "./dom.js";
import { CLASS_NAMES, LABELS, boundsText, countText, netText, postsText, toneOf } from "./figures.js";
import { postText, withWords } from "./post.js";
import { answered, ask, redraw } from "./questions.js";
import { chosenRange } from "./ranges.js";
import { spanText } from "./time.js";
import { attempt, putLabel } from "./writing.js";

const ADVISED_LABELS = 100;
const POSTS_AHEAD = 30;

/** What was labelled in this visit, in order. The next post shows at once, before the server has heard. */
const labelled = [];
/** A post stays on the screen until it is labelled, whatever the server offers meanwhile. */
let current = null;
/** Labels are sent one after another, so that an undo cannot overtake its label. */
let sending = Promise.resolve();

const send = (write) => (sending = sending.then(() => attempt(write)));

async function give(label) {
  const given = current;
  labelled.push(given);
  current = null;
  redraw();
  if (await send(() => putLabel(given.topic, given.post, label, { random: true }))) return;
  if (labelled.includes(given)) labelled.splice(labelled.indexOf(given), 1);
  redraw();
}

function takeBack() {
  const taken = (current = labelled.pop());
  redraw();
  send(() => putLabel(taken.topic, taken.post, null, { random: true }));
}

function estimateCard({ model, estimate, labelled: count, needed }) {
  const tile = (name, mood, remark) =>
    h(
      "div",
      {},
      h("dt", {}, name),
      h(`dd.figure.${toneOf(mood)}`, {}, netText(mood?.net)),
      h("dd.remark", {}, remark),
    );
  const progress = { value: count, max: ADVISED_LABELS, "aria-label": "Posts labelled" };
  return [
    h(
      "dl.tiles",
      {},
      tile("The model says", model, model.net !== null && `${boundsText(model)}, sampling alone`),
      tile(
        "Corrected",
        estimate,
        estimate ? `${boundsText(estimate)}, with the model's error` : `after ${countText(needed)} labels`,
      ),
    ),
    h("progress", progress),
    h("p.tally", {}, `${postsText(count)} labelled. About ${ADVISED_LABELS} give a useful interval.`),
    h(
      "p.remark",
      {},
      "The posts are drawn at random, and the model's answer is hidden so that it cannot sway you. Label every one: skipping the hard ones would tilt the result. ",
      h("a", { href: apiUrl("labels.csv"), download: "moodwire-labels.csv" }, "Download all labels"),
    ),
  ];
}

export function checkScreen(topic) {
  const range = chosenRange("all");
  const question = ask("check", { topic: topic.name, limit: POSTS_AHEAD }, { range, isHeld: true });
  const isHere = (item) => item?.topic === topic.name && item.range === range.parameter;
  if (!isHere(current)) {
    const isDone = (post) => labelled.some((item) => item.topic === topic.name && item.post.key === post.key);
    const post = question.answer?.posts.find((each) => !isDone(each));
    current = post && { topic: topic.name, range: range.parameter, post };
  }
  const keys = {
    ...(current && Object.fromEntries(LABELS.map((label, index) => [index + 1, () => give(label)]))),
    ...(isHere(labelled.at(-1)) && { u: takeBack }),
  };
  const keyButton = (selector, key, text) =>
    keys[key] && button(selector, keys[key], h("kbd", {}, key.toUpperCase()), ` ${text}`);
  const asking = ({ posts }) => [
    h("h2", {}, "How does this post feel about ", h("bdi", {}, topic.name), "?"),
    h(
      "div.asked",
      { "aria-live": "polite" },
      current
        ? postText(current.post, (post) => withWords(post, []))
        : h("p.empty", {}, posts.length ? "Loading…" : "No post is left to label."),
    ),
    h(
      "div.controls",
      {},
      ...LABELS.map((label, index) => keyButton(`button.${label}`, `${index + 1}`, CLASS_NAMES[label])),
      keyButton("button", "u", "Undo"),
    ),
  ];
  return {
    title: `Check ${topic.name}`,
    keys,
    content: [
      h(
        "header.heading",
        {},
        viewLink(
          "a.back",
          screenAddress({ topic: topic.name, range: range.parameter }),
          "← ",
          h("bdi", {}, topic.name),
        ),
        h("h1", {}, "Check ", h("bdi", {}, topic.name)),
        range.parameter !== "all" && h("p.remark", {}, spanText(range)),
      ),
      h(
        "div.halves",
        {},
        answered("section.card.check", "check", [question], asking),
        answered("section.card.estimate", "estimate", [question], estimateCard),
      ),
    ],
  };
}
