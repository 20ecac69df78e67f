// The view is the URL's query, so every view can be shared, and Back works.

import { h } from "./dom.js";
import { isoTime, seconds } from "./source.js";

const LATEST_S = 1e10; // The API's limit.

export const viewQuery = () => new URLSearchParams(location.search);

/** The current view's address with some parameters changed. Null removes one, and a list repeats it. */
export function changed(changes, query = viewQuery()) {
  for (const [name, value] of Object.entries(changes)) {
    query.delete(name);
    for (const each of [value ?? []].flat()) query.append(name, each);
  }
  return `?${query}`.replaceAll("%3A", ":");
}

export const topicAddress = (topic, changes) => changed({ topic, ...changes }, new URLSearchParams());

export function navigate(address, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** A span is written as `START_END`, in UTC. */
export const spanParameter = (span) => `${isoTime(span.start_s)}_${isoTime(span.end_s)}`;

export function spanFrom(parameter) {
  const [start_s, end_s] = (parameter ?? "").split("_").map(seconds);
  return start_s >= 0 && start_s < end_s && end_s <= LATEST_S ? { start_s, end_s } : null;
}

export const viewLink = (selector, href, ...children) => h(selector, { href, "data-view": "" }, children);

/** A row of links, of which the one whose value is `current` is marked. */
export function choices(label, current, options, addressOf) {
  const links = Object.entries(options).map(([value, text]) =>
    h("a", { href: addressOf(value), "data-view": "", "aria-current": value === current }, text),
  );
  return h("nav.choices", { "aria-label": label }, links);
}

/** The first `count` of a list, unless the address asks for all, and a link to the rest. */
export function firstOf(items, count, name) {
  const shown = viewQuery().get("all") === name ? items : items.slice(0, count);
  const more = viewLink("a.more", changed({ all: name }), `Show all ${items.length} ${name}`);
  return [shown, shown.length < items.length && more];
}
