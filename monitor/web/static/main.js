// Draws the screen that the address asks for, and keeps it up to date.

import { changed, navigate, viewLink, viewQuery } from "./address.js";
import { footnotes } from "./books.js";
import { download } from "./csv.js";
import { h, show } from "./dom.js";
import { freshness, notices } from "./notices.js";
import { overviewScreen } from "./overview.js";
import { Unavailable, report, source } from "./source.js";
import { storiesOf } from "./stories.js";
import { topicScreen } from "./topic.js";

const POLL_MS = 2000;
const HIDDEN_POLL_MS = 30_000;

const main = document.querySelector("main");
const page = { overview: null, screen: null, turn: 0, timer: null };

function missingScreen(name) {
  const heading = h("h1", {}, "There is no topic named “", h("bdi", {}, name), "”");
  return { title: "No such topic", content: [heading, h("p", {}, viewLink("a", "?", "See all topics"))] };
}

function screenOf(overview, stories) {
  const { topics } = overview;
  if (report && !overview.status.complete_since) return overviewScreen(overview, stories); // No dates, no chart.
  const name = viewQuery().get("topic") ?? (topics.length === 1 ? topics[0].name : null);
  if (name === null) return overviewScreen(overview, stories);
  const topic = topics.find((each) => each.name === name);
  return topic ? topicScreen(topic, overview, stories) : missingScreen(name);
}

function showStatus(failure) {
  show(document.getElementById("freshness"), freshness(page.overview?.status, failure));
  show(document.getElementById("notices"), notices(page.overview, failure));
}

async function redraw() {
  const turn = ++page.turn;
  const stories = storiesOf(page.overview);
  const screen = await screenOf(page.overview, stories);
  if (turn !== page.turn) return; // A later view has overtaken this one.
  const open = report ? 0 : stories.filter((story) => story.isOpen).length;
  document.title = `${open ? `(${open}) ` : ""}${screen.title} · moodwire`;
  const isAnother = page.screen && page.screen.title !== screen.title;
  page.screen = screen;
  show(main, screen.content);
  if (isAnother) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  screen.draw?.();
}

/** When the server fails, what is on the screen stays, under a notice. */
function sayWhy(error) {
  if (!(error instanceof Unavailable)) throw error;
  showStatus(error.message);
}

async function poll() {
  const began_ms = performance.now();
  try {
    page.overview = await source.overview();
    await redraw();
    showStatus(null);
  } catch (error) {
    sayWhy(error);
  } finally {
    // A slow server, or a slow phone, is asked less often.
    const wait_ms = Math.max(document.hidden ? HIDDEN_POLL_MS : POLL_MS, 2 * (performance.now() - began_ms));
    clearTimeout(page.timer);
    if (!report) page.timer = setTimeout(poll, Math.min(wait_ms, HIDDEN_POLL_MS));
  }
}

function followClick(event) {
  const link = event.target.closest("a[data-view]");
  if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    navigate(link.getAttribute("href"));
    if (link.matches(".onward")) document.getElementById("chart-card")?.scrollIntoView();
  }
  if (event.target.name === "download") download(page.screen.title, page.screen.table());
}

function followInput({ target }) {
  if (target.name === "filter") navigate(changed({ filter: target.value || null }), { replace: true });
  if (target.name === "compare" && target.value) {
    navigate(changed({ compare: [...viewQuery().getAll("compare"), target.value], split: null }));
    target.value = "";
  }
}

addEventListener("click", followClick);
addEventListener("input", followInput);
addEventListener("popstate", () => page.overview && redraw().catch(sayWhy));
addEventListener("resize", () => page.screen?.draw?.());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => page.screen?.draw?.());
document.addEventListener("visibilitychange", () => document.hidden || poll());

show(document.querySelector("body > footer"), footnotes());
poll();
