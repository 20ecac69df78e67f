// The top and the foot of every screen: the title, how fresh the data is, the token, and what the figures mean.

import { screenAddress, typedField, viewLink, viewValue } from "./address.js";
import { ApiError, apiUrl, request, saveToken, savedToken } from "./api.js";
import { button, form, h } from "./dom.js";
import { countText } from "./figures.js";
import { STATES } from "./notices.js";
import { askAllAgain } from "./questions.js";
import { rangeOf } from "./ranges.js";
import { report, site } from "./site.js";
import { secondText, spanText, zone } from "./time.js";
import { toast } from "./writing.js";

const givenTitle = () => viewValue("title") ?? site.about.title ?? "";

/** What the data is of, for the browser's tab and for saved charts. */
export const pageTitle = () => givenTitle() || site.about.archive;

function stateBadge(failure) {
  if (failure) return h("span.state.failed", {}, "Not updating");
  if (site.isArchive) {
    const facts = [
      report ? "Report" : "Archive",
      site.about.archive,
      site.hasTimes && spanText(rangeOf("all")),
    ];
    return h("span.state", {}, h("bdi", {}, facts.filter(Boolean).join(" · ")));
  }
  const { state } = site.status;
  if (state === "live") return h("span.state.live", {}, `Live · ${secondText(site.now_s)}`);
  return h(state === "ended" ? "span.state" : "span.state.failed", {}, STATES[state][0]);
}

function useToken(token) {
  saveToken(token);
  askAllAgain();
}

async function tryToken({ token }) {
  const { about } = await request(apiUrl("table"), { token: token.trim() }).catch((error) => {
    if (!(error instanceof ApiError)) throw error;
    return {};
  });
  if (about?.writable) useToken(token.trim());
  else toast("That token was not accepted.");
}

function tokenControl(failure) {
  if (!report && savedToken()) return button("button.plain", () => useToken(null), "Forget the token");
  if (failure?.status !== 401 && !site.about.needs_token) return null;
  const field = h(
    "label",
    {},
    "Token",
    h("input", { type: "password", name: "token", required: "", autocomplete: "off" }),
  );
  return h(
    "details.popup.token",
    {},
    h("summary", {}, "Unlock editing"),
    form("form", tryToken, field, h("button.primary", {}, "Unlock")),
  );
}

export function masthead(failure) {
  const logo = h(
    "svg",
    { viewBox: "0 0 24 24", "aria-hidden": true },
    h("rect", { width: 24, height: 24, rx: 6 }),
    h("path", { d: "M4 13h3l3-6 4 11 3-6h3" }),
  );
  return [
    viewLink("a.brand", screenAddress({}), logo, "moodwire"),
    typedField("input.page-title", "title", {
      value: givenTitle(),
      placeholder: "Add a title",
      "aria-label": "Title",
      maxlength: 120,
    }),
    h("p.printed-title", {}, givenTitle()),
    h(
      "nav.controls",
      { "aria-label": "Page" },
      site.about.searchable && viewLink("a", screenAddress({ view: "posts" }), "Search"),
      button("button.plain", () => print(), "Print"),
      tokenControl(failure),
    ),
    h(
      "div",
      { id: "freshness" },
      (site.status || failure) && [h("span.zone", {}, `Times in ${zone()}`), stateBadge(failure)],
    ),
  ];
}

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

/** `summary` is an archive's, with what became of every item read. */
export function footnotes(summary) {
  const meaning =
    "Net sentiment is the share of positive posts minus the share of negative ones, from −1 to +1. " +
    "Its 95% interval is for sampling alone: it leaves out the model's own error until a person checks the topic. " +
    "Posts in a language that the model does not score count only in volume.";
  const links = !report && [
    site.about.searchable &&
      h("a", { href: apiUrl("labels.csv"), download: "moodwire-labels.csv" }, "People's labels (CSV)"),
    h("a", { href: "api/openapi.json" }, "JSON API"),
  ];
  return [
    summary && booksCard(summary),
    h("p.remark", {}, meaning),
    links && h("p.remark.controls", {}, links),
  ];
}
