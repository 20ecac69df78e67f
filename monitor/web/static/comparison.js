// Several topics side by side: share of voice, net sentiment, worst day and top complaints.

import { changed, firstOf, navigate, screenAddress, spanParameter, viewLink, viewValue } from "./address.js";
import { entryAddress } from "./breakdown.js";
import { MOOD_COLUMNS, csvButton, moodCells } from "./downloads.js";
import { h, menu } from "./dom.js";
import { intervalText, languageText, netText, postsText, shareText, toneOf } from "./figures.js";
import { postsAddress } from "./post.js";
import { answered, ask } from "./questions.js";
import { copies } from "./ranges.js";
import { site } from "./site.js";
import { DAY_S, fileTime, spanText, zone } from "./time.js";

export const MOST_TOPICS = 6;
const COMPLAINTS_SHOWN = 5;
const SPLIT_ROWS = 5;
const BUILT_IN_FIELDS = { lang: "language", source: "source" };

const COLUMNS = [
  "topic",
  "field",
  "value",
  ...MOOD_COLUMNS,
  "share",
  "worst_day",
  "worst_day_net",
  "complaints",
];

const netCell = (mood) => [
  h(`span.value.${toneOf(mood)}`, {}, netText(mood?.net)),
  h("span.remark", {}, intervalText(mood)),
];

function topicRow({ topic, mood, share, worst_day, complaints }, range) {
  const dayAddress = (day) =>
    screenAddress({
      topic,
      range: spanParameter({
        start_s: day.start_s - 3 * DAY_S,
        end_s: Math.min(site.now_s, day.end_s + 3 * DAY_S),
      }),
      at: spanParameter(day),
      order: "score",
    });
  const words = complaints
    .slice(0, COMPLAINTS_SHOWN)
    .map((entry) =>
      h("li", {}, viewLink("a", entryAddress(topic, range, entry, "negative"), h("bdi", {}, entry.value))),
    );
  return h(
    "tr",
    {},
    h("th", { scope: "row" }, viewLink("a.title", screenAddress({ topic, range }), h("bdi", {}, topic))),
    h(
      "td.share",
      { "data-heading": "Share of voice" },
      h("span.value", {}, share == null ? "–" : shareText(share)),
      h("span.track", {}, h("span", { style: { width: `${100 * (share ?? 0)}%` } })),
      mood && viewLink("a.remark", postsAddress(topic, range), postsText(mood.posts)),
    ),
    h("td", { "data-heading": "Net sentiment" }, netCell(mood)),
    h(
      "td",
      { "data-heading": "Worst day" },
      worst_day
        ? [
            viewLink("a", dayAddress(worst_day), spanText(worst_day)),
            h("span.remark", {}, `${netText(worst_day.mood.net)} · ${postsText(worst_day.mood.posts)}`),
          ]
        : h("span.remark", {}, "–"),
    ),
    h("td.complaints", { "data-heading": "Top complaints" }, words.length ? h("ul.words", {}, words) : "–"),
  );
}

/** A row for each value of the field, the commonest first, and a column for each topic. */
function splitTable({ field, topics }, range) {
  const byValue = Map.groupBy(
    topics.flatMap(({ topic, split }) => split.map((part) => ({ topic, ...part }))),
    (part) => part.value,
  );
  const size = (value) => byValue.get(value).reduce((sum, part) => sum + part.mood.posts, 0);
  const [values, more] = firstOf(
    [...byValue.keys()].sort((a, b) => size(b) - size(a)),
    SPLIT_ROWS,
    "values",
  );
  const selection = (value) =>
    field in BUILT_IN_FIELDS ? { [field]: value } : { field: `${field}:${value ?? ""}` };
  const cell = (topic, value) => {
    const part = byValue.get(value).find((each) => each.topic === topic);
    const posts =
      part &&
      viewLink(
        "a.remark",
        postsAddress(topic, range, selection(value)),
        `${postsText(part.mood.posts)} · ${shareText(part.share)}`,
      );
    return h(
      "td",
      { "data-heading": topic },
      part ? [netCell(part.mood), posts] : h("span.remark", {}, "no posts"),
    );
  };
  const valueText = (value) => (value === null ? "None" : field === "lang" ? languageText(value) : value);
  const rows = values.map((value) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, h("bdi", {}, valueText(value))),
      topics.map(({ topic }) => cell(topic, value)),
    ),
  );
  const headings = [`By ${BUILT_IN_FIELDS[field] ?? field}`, ...topics.map(({ topic }) => topic)];
  return [table("table.split", headings, rows), more];
}

function table(selector, headings, rows) {
  const head = h(
    "thead",
    {},
    h("tr", {}, ...headings.map((text) => h("th", { scope: "col" }, h("bdi", {}, text)))),
  );
  return h(selector, {}, head, h("tbody", {}, rows));
}

function csvRows({ span, field, topics }) {
  return topics.flatMap(({ topic, mood, share, worst_day, complaints, split }) => [
    {
      ...moodCells(span, mood),
      topic,
      share,
      worst_day: worst_day && fileTime(worst_day.start_s),
      worst_day_net: worst_day?.mood.net,
      complaints: complaints.map((entry) => entry.value).join("; "),
    },
    ...split.map((part) => ({
      ...moodCells(span, part.mood),
      topic,
      field,
      value: part.value,
      share: part.share,
    })),
  ]);
}

export function comparisonCard(names, range) {
  const fields = site.about.searchable ? [...site.about.fields, ...Object.keys(BUILT_IN_FIELDS)] : [];
  const field = fields.includes(viewValue("by")) ? viewValue("by") : null;
  const question = ask("compare", { topic: names, field, copies: copies(), timezone: zone() }, { range });
  const options = [["", "Not split"], ...fields.map((name) => [name, `By ${BUILT_IN_FIELDS[name] ?? name}`])];
  const render = (found) => {
    const counted = spanParameter(found.span);
    const headings = ["Topic", "Share of voice", "Net sentiment", "Worst day", "Top complaints"];
    return [
      h("p.remark", {}, `${spanText(found.span)}, the time that is counted for all of them.`),
      table(
        "table",
        headings,
        found.topics.map((topic) => topicRow(topic, counted)),
      ),
      found.field && splitTable(found, counted),
    ];
  };
  return h(
    "section.card.comparison",
    { id: "comparison" },
    h(
      "header",
      {},
      h("h2", {}, "Side by side"),
      fields.length > 0 && menu("Split the comparison", field, options, (by) => navigate(changed({ by }))),
      question.answer && csvButton("Download CSV", "comparison", COLUMNS, () => csvRows(question.answer)),
    ),
    answered("div", "compared", [question], render),
  );
}
