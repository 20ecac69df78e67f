// The foot of the page: what the figures mean, and in a report, what became of every item read.

import { h } from "./dom.js";
import { countText } from "./figures.js";
import { report } from "./source.js";

function booksCard({ read, counted, dropped, undated, future, model }) {
  const reasons = Object.entries(dropped).map(
    ([reason, count]) => `${countText(count)} ${reason.replaceAll("_", " ")}`,
  );
  const entry = (name, count, remark) =>
    h("div", {}, h("dt", {}, name), h("dd.figure", {}, countText(count)), h("dd.remark", {}, remark));
  const entries = [
    entry("Read", read, "items in the archive"),
    entry("Counted", counted, "posts, in a topic or not"),
    entry("Dropped", read - counted, reasons.join(", ")),
    entry("Undated", undated, "counted, but on no chart"),
    future > 0 && entry("Dated in the future", future, "counted, but on no chart"),
  ];
  const heading = h(
    "header",
    {},
    h("h2", {}, "The books"),
    h("p.remark", {}, "Model ", h("code", {}, model)),
  );
  return h("section.card.books", {}, heading, h("dl.tiles", {}, entries));
}

export function footnotes() {
  const meaning =
    "Net sentiment is the share of positive posts minus the share of negative ones, from −1 to +1, " +
    "with its 95% interval. Posts in a language that the model does not score count only in volume.";
  const api = !report && [" ", h("a", { href: "api/openapi.json" }, "JSON API")];
  return [report && booksCard(report.summary), h("p.remark", {}, meaning, api)];
}
