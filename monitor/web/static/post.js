// One post, as text, with its words marked and a link to its source.

import { h } from "./dom.js";
import { CLASS_NAMES, languageText, netText } from "./figures.js";
import { seconds } from "./source.js";
import { timeText } from "./time.js";

const FAINT_SHARE = 0.08;
const STRONG_SHARE = 0.25;

/** The text, with the words that moved its score marked. */
export function withShares(post) {
  return (post.parts ?? [{ text: post.text, share: 0 }]).map(({ text, share }) => {
    if (Math.abs(share) < FAINT_SHARE) return text;
    const look = `${share > 0 ? "positive" : "negative"}${Math.abs(share) >= STRONG_SHARE ? ".strong" : ""}`;
    return h(`mark.${look}`, { title: `Moves the score by ${netText(share)}` }, text);
  });
}

/** The text, with a story's telling words in bold. */
export function withWords(post, words) {
  if (!words.length) return post.text;
  const literals = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  const longestFirst = literals.sort((a, b) => b.length - a.length).join("|");
  const pieces = post.text.split(new RegExp(`(?<![\\p{L}\\p{N}])(${longestFirst})(?![\\p{L}\\p{N}])`, "iu"));
  return pieces.map((piece, index) => (index % 2 ? h("b", {}, piece) : piece));
}

function sourceLink(url) {
  const address = /^https?:\/\//i.test(url) && URL.canParse(url) && new URL(url);
  return address && h("a", { href: address.href, target: "_blank", rel: "noreferrer" }, `${address.host} ↗`);
}

export function postItem(post, text) {
  const score = post.score === null ? "" : ` ${netText(post.score)}`;
  const facts = [
    h(`span.label.${post.label}`, {}, CLASS_NAMES[post.label] + score),
    h("time", { datetime: post.time }, timeText(seconds(post.time))),
    h("span", {}, languageText(post.lang)),
    post.author && h("bdi", {}, post.author),
    sourceLink(post.url),
  ];
  return h("li.post", {}, h("p.text", { dir: "auto", lang: post.lang }, text), h("p.facts", {}, facts));
}
