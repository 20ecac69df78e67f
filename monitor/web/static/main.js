// Draws the screen that the address asks for, and keeps it up to date.

import { navigate, screenAddress, viewLink, viewValue } from "./address.js";
import { checkScreen } from "./check.js";
import { h, show } from "./dom.js";
import { editorScreen } from "./editor.js";
import { footnotes, masthead, pageTitle } from "./masthead.js";
import { notices } from "./notices.js";
import { chosenWindow, overviewScreen } from "./overview.js";
import { postsScreen } from "./posts.js";
import { POLL_MS, answered, ask, askAllAgain, drawing } from "./questions.js";
import { learn, report, site } from "./site.js";
import { storiesOf } from "./stories.js";
import { topicScreen } from "./topic.js";

const HIDDEN_POLL_MS = 30_000;

const [header, main, footer] = document.querySelectorAll("body > :is(header, main, footer)");
const page = { screen: null, basis: null, timer: null };

function missingScreen(name) {
  const heading = h("h1", {}, "There is no topic named “", h("bdi", {}, name), "”");
  return {
    title: "No such topic",
    content: [heading, h("p", {}, viewLink("a", screenAddress({}), "See all topics"))],
  };
}

function screenFor(topic) {
  const { writable, searchable } = site.about;
  const view = viewValue("view");
  if (view === "edit" && writable) return editorScreen(topic);
  if (view === "check" && writable && topic) return checkScreen(topic);
  if (view === "posts" && (topic || searchable)) return postsScreen(topic);
  return topic ? topicScreen(topic) : overviewScreen();
}

function chosenScreen() {
  const names = site.table.topics.name;
  const name = viewValue("topic") ?? (names.length === 1 && !viewValue("view") ? names[0] : null);
  if (name === null) return screenFor(null);
  // The table's queries may be cut short, so a topic's own screens ask for the whole of it.
  const question = ask("topics", { name: [name] });
  if (!question.answer) return { title: name, content: answered("div", "topic", [question]) };
  return question.answer.length ? screenFor(question.answer[0]) : missingScreen(name);
}

/** Answers about the past change when a topic does, or when its recount or the search for shifts ends. */
function followBasis({ topics, status }) {
  const basis = JSON.stringify([topics.name, topics.query, status.recounts.length, status.shifts_checked]);
  const hasChanged = page.basis !== null && page.basis !== basis;
  page.basis = basis;
  if (hasChanged) askAllAgain();
}

function drawScreen() {
  const screen = chosenScreen();
  const open = storiesOf(site.table.shifts).filter((story) => story.isOpen).length;
  document.title = [`${open ? `(${open}) ` : ""}${screen.title}`, pageTitle(), "moodwire"]
    .filter(Boolean)
    .join(" · ");
  const isAnother = page.screen && page.screen.title !== screen.title;
  page.screen = screen;
  show(main, h("div.screen", { id: `of ${screen.title}` }, screen.content));
  show(footer, footnotes(report?.summary ?? (screen.hasBooks && ask("summary").answer)));
  if (isAnother) main.focus({ preventScroll: true });
}

function draw() {
  drawing(() => {
    const table = ask("table", { window: chosenWindow() });
    // A table that was kept for Back may be older than the one on the screen.
    if (table.answer && table.answer !== site.table && !(table.answer.status.now < site.status?.now)) {
      learn(table.answer);
      followBasis(table.answer);
    }
    show(header, masthead(table.error));
    show(document.getElementById("notices"), notices(table.error));
    if (site.table) drawScreen();
  });
  if (!report) drawIn(document.hidden ? HIDDEN_POLL_MS : POLL_MS);
}

function drawIn(wait_ms) {
  clearTimeout(page.timer);
  page.timer = setTimeout(draw, wait_ms);
}

/** A new screen starts at its top. */
function followNavigation() {
  const before = page.screen?.title;
  draw();
  if (page.screen?.title !== before) scrollTo(0, 0);
}

/** Firefox would restore the scroll position before the screen is there to scroll. */
function followBack({ state }) {
  draw();
  if (state?.scrollY === undefined) return;
  scrollTo(0, state.scrollY);
  history.replaceState({ step: state.step }, "");
}

function followClick(event) {
  for (const popup of document.querySelectorAll(".popup[open]")) popup.open = popup.contains(event.target);
  const link = event.target.closest("a[data-view]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const leadsToChart = link.matches(".onward, .comparison a");
  navigate(link.getAttribute("href"));
  if (leadsToChart) scrollTo(0, 0);
}

function followKey(event) {
  const action = page.screen?.keys?.[event.key.toLowerCase()];
  const isPlain = !event.ctrlKey && !event.metaKey && !event.altKey && !event.repeat;
  if (action && isPlain && !event.target.matches("input, textarea, select")) action();
}

addEventListener("click", followClick);
addEventListener("keydown", followKey);
addEventListener("navigated", followNavigation);
addEventListener("popstate", followBack);
addEventListener("resize", () => drawIn(0));
addEventListener("redraw", () => drawIn(0));
document.addEventListener("visibilitychange", () => drawIn(0));

draw();
