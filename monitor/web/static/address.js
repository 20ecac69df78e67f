// The view is the URL's query, so every view can be shared, and Back works.

import { h } from "./dom.js";
import { seconds } from "./site.js";
import { utcTime } from "./time.js";

const LATEST_S = 1e10; // The API's limit.

export const viewQuery = () => new URLSearchParams(location.search);
export const viewValue = (name) => viewQuery().get(name);

/** Sets parameters in a query. Null removes one, and a list repeats it. */
export function withParameters(parameters, query = new URLSearchParams()) {
  for (const [name, value] of Object.entries(parameters)) {
    query.delete(name);
    for (const each of [value ?? []].flat()) query.append(name, each);
  }
  return query;
}

const addressOf = (query) => `?${query}`.replaceAll("%3A", ":");

/** The address of this view with some parameters changed. */
export const changed = (changes) => addressOf(withParameters(changes, viewQuery()));

/** The address of another screen. The title and the way of counting go along. */
export const screenAddress = (parameters) =>
  addressOf(withParameters({ title: viewValue("title"), copies: viewValue("copies"), ...parameters }));

/** `step` names a run of changes, such as typing, that Back undoes as one. */
export function navigate(address, step = null) {
  const goesOn = step !== null && history.state?.step === step;
  history.replaceState({ ...history.state, scrollY }, "");
  history[goesOn ? "replaceState" : "pushState"]({ step }, "", address);
  dispatchEvent(new Event("navigated"));
}

/** A field whose text is a parameter of the view. `also` has parameters that change with it. */
export function typedField(tag, name, attributes, also = {}) {
  const oninput = ({ target }) => navigate(changed({ ...also, [name]: target.value }), name);
  return h(tag, {
    id: `field-${name}`,
    value: viewValue(name) ?? "",
    autocomplete: "off",
    oninput,
    ...attributes,
  });
}

/** A span is written as `START_END`, in UTC. */
export const spanParameter = (span) => `${utcTime(span.start_s)}_${utcTime(span.end_s)}`;

export function spanFrom(parameter) {
  const [start_s, end_s] = (parameter ?? "").split("_").map(seconds);
  return start_s >= 0 && start_s < end_s && end_s <= LATEST_S ? { start_s, end_s } : null;
}

/** The parameter's value if it is a key of `options`, or else the first key. */
export const chosenFrom = (options, name) =>
  Object.hasOwn(options, viewValue(name)) ? viewValue(name) : Object.keys(options)[0];

export const viewLink = (selector, href, ...children) => h(selector, { href, "data-view": "" }, children);

/** A row of links, of which the one whose value is `current` is marked. */
export function choices(label, current, options, addressFor) {
  const links = Object.entries(options).map(([value, text]) =>
    h("a", { href: addressFor(value), "data-view": "", "aria-current": value === current }, text),
  );
  return h("nav.choices", { "aria-label": label }, links);
}

/** The first `count` of a list, unless the address asks for all, and a link to the rest. */
export function firstOf(items, count, name) {
  const shown = viewValue("all") === name ? items : items.slice(0, count);
  const more = viewLink("a.more", changed({ all: name }), `Show all ${items.length} ${name}`);
  return [shown, shown.length < items.length && more];
}
