// What a topic's posts are about, who wrote them, and which of them spread.

import { viewLink } from "./address.js";
import { h } from "./dom.js";
import { countText, netText, plural } from "./figures.js";
import { outsideLink, postList, postsAddress } from "./post.js";
import { answered, ask } from "./questions.js";
import { copies } from "./ranges.js";
import { report, site } from "./site.js";
import { leaveOut } from "./writing.js";

const ENTRIES_SHOWN = 10;
const POSTS_SHOWN = 4;

/** The posts of an entry, or only those with one label. A report can search its sample only for words. */
export function entryAddress(topic, range, entry, label = null) {
  const select = report && !entry.select.author ? { q: entry.value } : entry.select;
  return postsAddress(topic, range, { ...select, label });
}

function entriesCard(title, entries, topic, range, label) {
  const countOf = (entry) => entry[label ?? "posts"];
  const most = Math.max(...entries.map(countOf));
  const rows = entries.slice(0, ENTRIES_SHOWN).map((entry) => {
    const leave = {
      type: "button",
      "aria-label": `Leave out ${entry.value}`,
      onclick: () => leaveOut(topic, entry),
    };
    return h(
      "li",
      {},
      h("span.bar", { style: { width: `${(100 * countOf(entry)) / most}%` } }),
      viewLink(
        "a.entry",
        entryAddress(topic.name, range, entry, label),
        h("bdi", { title: entry.value }, entry.value.replace(/^https?:\/\/(www\.)?/, "")),
      ),
      entry.select.link && outsideLink(entry.value, "↗"),
      site.about.writable && entry.query && h("button.plain.leave", leave, "Leave out"),
      !label && h("span.remark", { title: "Net sentiment" }, netText(entry.net)),
      h("span.count", {}, countText(countOf(entry))),
    );
  });
  return (
    rows.length > 0 &&
    h(`section.card.entries.${label ?? "neutral"}`, {}, h("h3", {}, title), h("ul", {}, rows))
  );
}

function postsCard(title, posts, topic, range, more) {
  const list = postList(posts.slice(0, POSTS_SHOWN), topic.name, range, { mayCorrect: false });
  return posts.length > 0 && h("section.card", {}, h("h3", {}, title), list, more);
}

function summaryText({ mood, once, distinct_authors, sampled }) {
  const facts = [
    sampled && "Estimated from a uniform sample of the posts",
    distinct_authors > 0 && `${sampled ? "At least " : ""}${plural(distinct_authors, "author")}`,
    once?.posts < mood.posts &&
      `With copies counted once: ${netText(once.net)} over ${plural(once.posts, "post")}`,
  ];
  return facts.filter(Boolean).join(" · ");
}

export function breakdownSection(topic, chartRange) {
  if (report ? !report.breakdowns[topic.name] : !site.about.searchable) return null;
  const range = report ? "all" : chartRange.parameter;
  const question = ask("breakdown", { topic: topic.name, copies: copies() }, { range: chartRange });
  const mostEngaging = viewLink(
    "a.more",
    postsAddress(topic.name, range, { order: "-engagement" }),
    "All posts by engagement →",
  );
  const render = (found) =>
    found.total > 0 && [
      h(
        "header",
        {},
        h("h2", {}, range === chartRange.parameter ? "What it is about" : "What the whole archive is about"),
        h("p.remark", {}, summaryText(found)),
      ),
      h(
        "div.cards",
        {},
        entriesCard("In negative posts", found.phrases.negative, topic, range, "negative"),
        entriesCard("In positive posts", found.phrases.positive, topic, range, "positive"),
        entriesCard("Hashtags", found.hashtags, topic, range),
        entriesCard("Links", found.links, topic, range),
        entriesCard("Authors", found.authors, topic, range),
      ),
      h(
        "div.cards",
        {},
        postsCard("Most copied", found.copied, topic, range),
        postsCard("Most engagement", found.engaging, topic, range, mostEngaging),
      ),
    ];
  return answered("section.group.breakdown", `breakdown ${topic.name}`, [question], render);
}
