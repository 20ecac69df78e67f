// The panel of example posts beside a topic's chart.

import { changed, spanFrom, viewLink, viewQuery } from "./address.js";
import { h } from "./dom.js";
import { postItem, withShares } from "./post.js";
import { source } from "./source.js";
import { spanText } from "./time.js";

const FEW_EXAMPLES = 3;
const NEARBY_SPANS = 6;
const RESAMPLE_MS = 10_000;

let lastSample = {};

/** Only a sample of posts is kept, so a short moment may have to borrow from the time around it. */
async function sampleOf(topic, span, mayWiden) {
  const posts = await source.examples(topic, span);
  if (posts.length >= FEW_EXAMPLES || !mayWiden) return { posts };
  const margin_s = NEARBY_SPANS * (span.end_s - span.start_s);
  const nearby = { start_s: Math.max(0, span.start_s - margin_s), end_s: span.end_s + margin_s };
  const others = (await source.examples(topic, nearby)).filter(
    (other) => !posts.some((post) => post.text === other.text),
  );
  return { posts, nearby, others };
}

function isBeingRead() {
  const panel = document.getElementById("examples");
  const hasSelection = !getSelection().isCollapsed && panel?.contains(getSelection().anchorNode);
  return hasSelection || panel?.matches(":hover, :focus-within") || panel?.lastChild.scrollTop > 0;
}

export async function examplesPanel(topic, range) {
  const moment = spanFrom(viewQuery().get("at"));
  const key = JSON.stringify([topic, moment ?? range.parameter]);
  const isOld =
    !lastSample.posts?.length || (Date.now() - lastSample.time_ms > RESAMPLE_MS && !isBeingRead());
  if (key !== lastSample.key || isOld) {
    lastSample = { ...(await sampleOf(topic, moment ?? range, moment)), key, time_ms: Date.now() };
  }
  const { posts, nearby, others } = lastSample;
  const list = (some) => h("ul.posts", {}, ...some.map((post) => postItem(post, withShares(post))));
  const heading = [
    h("h2", {}, moment ? `Posts from ${spanText(moment)}` : "Posts in this range"),
    moment && viewLink("a", changed({ at: null }), "Clear"),
  ];
  const legend = [
    moment ? "A sample. " : "A sample: click the chart for one moment. ",
    [
      "Marked words pushed the score ",
      h("mark.negative", {}, "down"),
      " or ",
      h("mark.positive", {}, "up"),
      ".",
    ],
  ];
  return h(
    "section.card.examples",
    { id: "examples" },
    h("header", {}, heading),
    h("p.remark", {}, legend),
    h(
      "div.scroll",
      { id: key, tabindex: 0, role: "group", "aria-label": "Example posts" },
      posts.length ? list(posts) : h("p.empty", {}, "No example post is kept from this time."),
      others?.length > 0 && [h("h4", {}, `Nearby, ${spanText(nearby)}`), list(others)],
    ),
  );
}
