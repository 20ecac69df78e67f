// Changes on the server, each reported in a toast that can undo it.

import { ApiError, apiUrl, request } from "./api.js";
import { button, h, show } from "./dom.js";
import { CLASS_NAMES } from "./figures.js";
import { askAllAgain } from "./questions.js";
import { seconds } from "./site.js";

const TOAST_MS = 15_000;

const toastArea = document.getElementById("toast");
let toastTimer;

export function toast(text, undo) {
  const close = () => show(toastArea);
  const undoButton = undo && button("button", () => attempt(undo, "Undone."), "Undo");
  show(toastArea, h("p.toast", {}, h("span", {}, text), undoButton, button("button", close, "Close")));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(close, TOAST_MS);
}

/** Runs `write`, says how it went, and gives whether it worked. */
export async function attempt(write, success, undo) {
  try {
    await write();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    toast(`Not saved. ${error.message}`);
    return false;
  }
  if (success) toast(success, undo);
  askAllAgain();
  return true;
}

const topicUrl = (name) => apiUrl(`topics/${encodeURIComponent(name)}`);
export const putTopic = ({ name, query }) => request(topicUrl(name), { method: "PUT", body: { query } });
export const deleteTopic = ({ name }) => request(topicUrl(name), { method: "DELETE" });

/** A null label takes a person's label back. */
export function putLabel(topicName, post, label, { random = false } = {}) {
  const body = { topic: topicName, key: post.key, label, time_s: seconds(post.time), random };
  return request(apiUrl("labels"), { method: "POST", body });
}

export function correct(topicName, post, label) {
  const undo = () => putLabel(topicName, post, post.corrected ? post.label : null);
  const text = label ? `Counted as ${CLASS_NAMES[label].toLowerCase()}.` : "The model's label is back.";
  return attempt(() => putLabel(topicName, post, label), text, undo);
}

/** `entry` is an author, a phrase or the like from a breakdown. */
export function leaveOut(topic, entry) {
  // NOT binds tighter than OR, so only a query with an OR in it needs brackets.
  const kept = /\bOR\b/.test(topic.query) ? `(${topic.query})` : topic.query;
  const write = () => putTopic({ name: topic.name, query: `${kept} NOT ${entry.query}` });
  return attempt(write, `“${entry.value}” is left out of ${topic.name}.`, () => putTopic(topic));
}
