// Makes or changes a topic, with a preview of what its query matches.

import { navigate, screenAddress, typedField, viewLink, viewValue } from "./address.js";
import { spanOf } from "./buckets.js";
import { button, form, h } from "./dom.js";
import { intervalText, netText, postsText, toneOf } from "./figures.js";
import { postList, postsAddress } from "./post.js";
import { queryProblem } from "./query.js";
import { answered, ask } from "./questions.js";
import { rangeOf } from "./ranges.js";
import { rowsOf, site } from "./site.js";
import { sparkline } from "./sparkline.js";
import { spanText } from "./time.js";
import { attempt, deleteTopic, putTopic } from "./writing.js";

const SYNTAX = {
  "zorvex OR zrvx": "either word, also as a hashtag or a mention",
  "zorvex app": "both words",
  "zorvex NOT giveaway": "the first without the second",
  '"customer service"': "those words in a row",
  "deliver*": "any word that starts so",
  "app NEAR/3 slow": "at most three words apart",
  "lang:ru author:NAME site:DOMAIN": "by language, author or linked site",
};

function preview(found, query) {
  const buckets = rowsOf(found.points);
  const figure = (name, value, remark) => h("div", {}, h("dt", {}, name), value, h("dd.remark", {}, remark));
  const posts = viewLink(
    "a",
    postsAddress(null, "all", { q: query }),
    `${found.sampled ? "About " : ""}${postsText(found.total)}`,
  );
  return [
    h(
      "dl.tiles",
      {},
      figure(
        "Matches",
        h("dd.figure", {}, posts),
        buckets.length > 0 && spanText(site.isArchive ? rangeOf("all") : spanOf(buckets)),
      ),
      figure(
        "Net sentiment",
        h(`dd.figure.${toneOf(found.mood)}`, {}, netText(found.mood.net)),
        intervalText(found.mood),
      ),
    ),
    found.total > 0 && buckets.length > 0 && sparkline(buckets),
    postList(found.posts, null, "all"),
  ];
}

function previewCard(query, question) {
  const body =
    question && question.error?.position == null
      ? answered("div.found", "previewed", [question], (found) => preview(found, query))
      : h("p.empty", {}, "Type a query to see what it matches.");
  return h("section.card.preview", { id: "preview" }, h("h2", {}, "Preview"), body);
}

/** `topic` is null for a new one. The draft is in the address, so Back and a reload keep it. */
export function editorScreen(topic) {
  const query = viewValue("q") ?? topic?.query ?? "";
  const name = viewValue("name") ?? topic?.name ?? "";
  const draft = { name: name.trim() || query.trim(), query: query.trim() };
  const isTaken = draft.name !== topic?.name && site.table.topics.name.includes(draft.name);
  const question = draft.query && ask("preview", { q: query }, { isTyped: true, isHeld: true });
  const problem = queryProblem(query, question?.error);
  const save = async () => {
    const write = async () => {
      await putTopic(draft);
      if (topic && topic.name !== draft.name) await deleteTopic(topic);
    };
    if (await attempt(write, `${draft.name} is saved.`)) navigate(screenAddress({ topic: draft.name }));
  };
  const remove = async () => {
    if (
      await attempt(
        () => deleteTopic(topic),
        `${topic.name} is deleted.`,
        () => putTopic(topic),
      )
    )
      navigate(screenAddress({}));
  };
  const syntax = Object.entries(SYNTAX).map(([code, meaning]) =>
    h("li", {}, h("code", {}, code), ` ${meaning}`),
  );
  const fields = [
    h("label", { for: "field-q" }, "Query"),
    typedField("textarea", "q", {
      value: query,
      required: "",
      rows: 3,
      spellcheck: "false",
      "aria-invalid": Boolean(problem),
    }),
    problem,
    h("label", { id: "name-label", for: "field-name" }, "Name"),
    typedField("input", "name", { value: name, placeholder: draft.query, maxlength: 100 }),
    isTaken && h("p.problem", { role: "alert" }, "Another topic has this name."),
    h(
      "div.controls",
      { id: "editor-buttons" },
      h("button.primary", { disabled: (isTaken || Boolean(problem)) && "" }, "Save"),
      topic && button("button", remove, "Delete the topic"),
    ),
    h("ul.remark.syntax", {}, syntax),
  ];
  const title = topic ? `Edit ${topic.name}` : "New topic";
  return {
    title,
    content: [
      h(
        "header.heading",
        {},
        viewLink(
          "a.back",
          screenAddress({ topic: topic?.name }),
          "← ",
          h("bdi", {}, topic?.name ?? "All topics"),
        ),
        h("h1", {}, title),
        topic?.origin === "file" &&
          h(
            "p.remark",
            {},
            "This topic came from a file or an option. Its latest edit, there or here, is the one that counts.",
          ),
      ),
      h("div.halves", { id: "editor" }, form("form.card.editor", save, fields), previewCard(query, question)),
    ],
  };
}
