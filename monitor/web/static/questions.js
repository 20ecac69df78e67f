// Screens never wait for the server. They are drawn at once from the answers at hand, and again as more
// arrive (stale-while-revalidate). A question that a drawing no longer asks is cancelled.

import { ApiError, apiUrl, request } from "./api.js";
import { h } from "./dom.js";
import { frozenAnswer } from "./frozen.js";
import { report, site } from "./site.js";

export const POLL_MS = 2000;

/** How long an answer is good for. Counts are cheap, while posts have to be read and scored. */
const GOOD_FOR_MS = { cheap: POLL_MS / 2, costly: 20_000 };
const COUNT_PATHS = new Set(["table", "topics", "shifts", "series", "figures"]);
const REST_FACTOR = 4; // So that one page keeps a slow server busy for a fifth of the time at most.
const TABLE_TIMEOUT_MS = 20_000;
const TYPING_PAUSE_MS = 250;
const KEPT_ANSWERS = 80; // For Back.

/** By key, the least recently asked first. */
const questions = new Map();
let [asked, askedBefore] = [new Set(), new Set()];

export const redraw = () => dispatchEvent(new Event("redraw"));

/**
 * Gives `{answer, error, parameters}`, with neither of the first two until the server has replied.
 * With a `range`, the question stays the same while a preset's span moves with the clock.
 * `isHeld` keeps the answer still while it is being read, and `isTyped` waits for a pause in the typing.
 * What `isCostly` is asked again less often.
 */
export function ask(path, parameters = {}, options = {}) {
  const { range, isHeld = false, isTyped = false, isCostly = !COUNT_PATHS.has(path) } = options;
  const key = `${apiUrl(path, parameters)} ${range?.parameter}`;
  const question = questions.get(key) ?? { isVoid: true };
  questions.delete(key);
  questions.set(key, question);
  asked.add(question);
  const isDue =
    performance.now() >= question.due_ms && !(isHeld && question.answer && askedBefore.has(question));
  if (!question.running && (question.isVoid || isDue)) {
    // All of an archive is asked for with no span, which takes in its undated posts.
    const whole =
      range && !range.isWhole ? { ...parameters, start_s: range.start_s, end_s: range.end_s } : parameters;
    if (report)
      Object.assign(question, { answer: frozenAnswer(path, whole), parameters: whole, isVoid: false });
    else fetchAnswer(question, path, whole, { isTyped, isCostly });
  }
  return question;
}

async function fetchAnswer(question, path, parameters, { isTyped, isCostly }) {
  const running = (question.running = new AbortController());
  if (isTyped) await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE_MS));
  const began_ms = performance.now();
  // The table is the page's heartbeat, so it must notice a server that hangs.
  const signal = AbortSignal.any([
    running.signal,
    ...(path === "table" ? [AbortSignal.timeout(TABLE_TIMEOUT_MS)] : []),
  ]);
  let outcome;
  try {
    outcome = { answer: await request(apiUrl(path, parameters), { signal }), parameters, error: null };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    outcome = error.mayPass ? { error } : { error, answer: null };
  }
  if (running.signal.aborted) return;
  const isFinal = site.isArchive && path !== "table";
  const good_ms = GOOD_FOR_MS[isCostly ? "costly" : "cheap"];
  const rest_ms = Math.max(good_ms, REST_FACTOR * (performance.now() - began_ms));
  const wait_ms = outcome.error?.mayPass ? POLL_MS : isFinal ? Infinity : rest_ms;
  Object.assign(question, outcome, { running: null, isVoid: false, due_ms: performance.now() + wait_ms });
  redraw();
}

function cancel(question) {
  question.running?.abort();
  question.running = null;
}

/** Runs `draw`, and cancels the questions that it did not ask. */
export function drawing(draw) {
  [asked, askedBefore] = [new Set(), asked];
  draw();
  for (const [key, question] of questions) {
    if (asked.has(question)) continue;
    cancel(question);
    if (questions.size > KEPT_ANSWERS) questions.delete(key);
  }
}

/** After a change on the server. What is on the screen stays there until its new answer comes. */
export function askAllAgain() {
  for (const [key, question] of questions) {
    cancel(question);
    question.isVoid = true;
    if (!asked.has(question) && !askedBefore.has(question)) questions.delete(key);
  }
  redraw();
}

/** An element that shows `render(...answers)` once all of `some` questions have theirs. */
export function answered(selector, id, some, render) {
  const error = some.find((question) => !question.answer && question.error)?.error;
  if (error) return h(selector, { id }, h("p.empty.problem", {}, error.message));
  const answers = some.map((question) => question.answer);
  if (answers.every(Boolean)) return h(selector, { id }, render(...answers));
  return h(selector, { id, "aria-busy": true }, h("p.empty", {}, "Loading…"));
}
