// One post, as text, with its words marked, a link to its source and a way to correct its label.

import { screenAddress, viewLink } from "./address.js";
import { button, h } from "./dom.js";
import { CLASS_NAMES, LABELS, countText, languageText, netText, plural } from "./figures.js";
import { redraw } from "./questions.js";
import { report, seconds, site } from "./site.js";
import { timeText } from "./time.js";
import { correct } from "./writing.js";

const FAINT_SHARE = 0.08;
const STRONG_SHARE = 0.25;
const LONG_CHARACTERS = 500;
const LONG_LINES = 8;
const LINK_CHARACTERS = 32; // A link with its tracking codes can be longer than the post.

const HANDLE_OR_LINK = /(@[\w.@-]*\w|https?:\/\/\S+)/g;
const RIGHT_TO_LEFT_LETTER = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/gu;

/** The texts of the long posts that the reader has opened. */
const opened = new Set();

/** The screen with all the posts of a selection. `range` is a range's parameter. */
export const postsAddress = (topic, range, selection) =>
  screenAddress({ topic, view: "posts", range, ...selection });

/** By most of its letters: the browser would go by the first, which may be a handle's or a brand's. */
function directionOf(text) {
  const letters = text.replace(HANDLE_OR_LINK, "").replace(/\P{L}/gu, "");
  return 2 * (letters.match(RIGHT_TO_LEFT_LETTER)?.length ?? 0) > letters.length ? "rtl" : "ltr";
}

/** A handle or link is set apart, which keeps its ends in place among right-to-left words. */
function addressPiece(text) {
  if (text.startsWith("@")) return h("bdi", { dir: "ltr" }, text);
  const bare = text.replace(/^https?:\/\/(www\.)?/, "");
  return h(
    "bdi.address",
    { dir: "ltr", title: text },
    bare.length > LINK_CHARACTERS ? `${bare.slice(0, LINK_CHARACTERS)}…` : bare,
  );
}

/** Text in pieces, of which `prose` makes those that are no handle or link. */
const pieces = (text, prose = (piece) => piece) =>
  text.split(HANDLE_OR_LINK).map((piece, index) => (index % 2 ? addressPiece(piece) : prose(piece)));

/** The text, with the query's words in bold and those that moved its score marked. */
function withShares(post) {
  const parts = post.parts ?? [{ text: post.text, share: 0 }];
  // In a long post every word has a small share, so the largest ones are marked however small.
  const largest = Math.max(...parts.map(({ share }) => Math.abs(share)));
  const least = post.label === "neutral" ? FAINT_SHARE : Math.min(FAINT_SHARE, largest / 2);
  return parts.map(({ text, share, matched }) => {
    const shown = matched ? h("b", {}, pieces(text)) : pieces(text);
    if (!share || Math.abs(share) < least) return shown;
    const look = `${share > 0 ? "positive" : "negative"}${Math.abs(share) >= STRONG_SHARE ? ".strong" : ""}`;
    return h(`mark.${look}`, { title: `Moves the score by ${netText(share)}` }, shown);
  });
}

/** The text, with a story's keywords in bold. */
export function withWords(post, words) {
  if (!words.length) return pieces(post.text);
  const literals = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  const longestFirst = literals.sort((a, b) => b.length - a.length).join("|");
  const keyword = new RegExp(`(?<![\\p{L}\\p{N}])(${longestFirst})(?![\\p{L}\\p{N}])`, "iu");
  return pieces(post.text, (prose) =>
    prose.split(keyword).map((piece, index) => (index % 2 ? h("b", {}, piece) : piece)),
  );
}

/** A link to another site, named by its host. Only `http` and `https` make one. */
export function outsideLink(url, text) {
  const address = /^https?:\/\//i.test(url) && URL.canParse(url) && new URL(url);
  const attributes = address && { href: address.href, target: "_blank", rel: "noreferrer" };
  return (
    address &&
    h("a.outside", { ...attributes, "aria-label": `Open on ${address.host}` }, text ?? `${address.host} ↗`)
  );
}

export function postText(post, marked = withShares, mayFold = false) {
  const isLong = post.text.length > LONG_CHARACTERS || post.text.split("\n").length > LONG_LINES;
  const isFolded = mayFold && isLong && !opened.has(post.text);
  const open = () => {
    opened.add(post.text);
    redraw();
  };
  return [
    h(
      isFolded ? "p.text.folded" : "p.text",
      { dir: directionOf(post.text), lang: post.lang },
      marked(post),
      post.cut && " …",
    ),
    isFolded && button("button.plain", open, "Show the rest"),
    post.cut && h("p.remark", {}, "Cut short: the post is longer. Up to 512 words of it were scored."),
  ];
}

function verdict(post) {
  if (post.corrected) {
    const was = `Corrected by a person from ${CLASS_NAMES[post.model_label ?? "unscored"].toLowerCase()}`;
    return [h(`span.label.${post.label}`, {}, CLASS_NAMES[post.label]), h("span", {}, was)];
  }
  const score = post.score === null ? "" : ` ${netText(post.score)}`;
  const isDiffuse = ["negative", "positive"].includes(post.label) && post.parts?.every(({ share }) => share === 0);
  return [
    h(`span.label.${post.label}`, {}, CLASS_NAMES[post.label] + score),
    isDiffuse && h("span", {}, "No one word decides it"),
  ];
}

function corrector(post, topic) {
  if (post.corrected) return button("button.plain", () => correct(topic, post, null), "Undo the correction");
  const choose = (label) => (event) => {
    event.target.closest("details").open = false;
    correct(topic, post, label);
  };
  const buttons = LABELS.filter((label) => label !== post.label).map((label) =>
    button(`button.${label}`, choose(label), CLASS_NAMES[label]),
  );
  return h("details.correct", {}, h("summary", {}, "Relabel"), buttons);
}

function facts(post, topic, range) {
  const selecting = (selection, ...text) => viewLink("a.fact", postsAddress(topic, range, selection), text);
  const copiesText = `${countText(post.copies)} copies`;
  return [
    post.copies > 1 &&
      h("b", {}, report ? copiesText : selecting({ copy_of: post.copy_key, copies: null }, copiesText)),
    verdict(post),
    post.time ? h("time", { datetime: post.time }, timeText(seconds(post.time))) : h("span", {}, "No date"),
    h("span", {}, languageText(post.lang)),
    post.author && selecting({ author: post.author }, h("bdi.author", { title: post.author }, post.author)),
    post.repost && h("span", {}, "Repost"),
    post.engagement > 0 &&
      h("span", { title: "Likes, reposts and replies" }, plural(post.engagement, "reaction")),
    Object.entries(post.fields ?? {}).map(([name, value]) =>
      selecting({ field: `${name}:${value}` }, h("bdi", { title: value }, `${name}: ${value}`)),
    ),
    outsideLink(post.url),
  ];
}

/** Posts of a topic, or of a search if `topic` is null. Their links open others in the same `range`. */
export function postList(posts, topic, range, { marked, mayCorrect = true } = {}) {
  const canCorrect = mayCorrect && topic !== null && site.about.writable;
  const items = posts.map((post) =>
    h(
      "li.post",
      { "data-key": post.key },
      postText(post, marked, true),
      h("div.facts", {}, facts(post, topic, range), canCorrect && corrector(post, topic)),
    ),
  );
  return h("ul.posts", {}, items);
}

export const marksLegend = () => [
  "Marked words pushed the score ",
  h("mark.negative", {}, "down"),
  " or ",
  h("mark.positive", {}, "up"),
  ".",
];
