// Builds and updates elements. Strings only ever become text nodes, never markup.

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "text", "tspan"]);

/** The event handlers that `h` gave each element, so that an update can replace them. */
const handlersOf = new WeakMap();

const nodesOf = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/**
 * `h("p.note.small", {title: "…", onclick, style: {left: "5%"}}, ...children)`.
 * Null and false attributes and children are left out.
 */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  element.append(...nodesOf(children));
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (typeof value === "function") setHandlers(element, { ...handlersOf.get(element), [name]: value });
    else if (name === "style") Object.assign(element.style, value);
    else setAttribute(element, name, value);
  }
  return element;
}

export const button = (selector, onclick, ...children) => h(selector, { type: "button", onclick }, children);

/** A drop-down list of `[value, text]` pairs. */
export function menu(label, current, options, choose) {
  const items = options.map(([value, text]) => h("option", { value }, text));
  const onchange = ({ target }) => choose(target.value || null);
  return h("select", { "aria-label": label, value: current ?? "", onchange }, items);
}

/** A form that hands its fields to `submit`, and never leaves the page. */
export function form(selector, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit(Object.fromEntries(new FormData(event.target)), event.target);
  };
  return h(selector, { onsubmit }, children);
}

function setHandlers(element, handlers = {}) {
  for (const name in handlersOf.get(element)) element[name] = null;
  handlersOf.set(Object.assign(element, handlers), handlers);
}

const isField = (element) => element.matches("input, select, textarea");

function setAttribute(element, name, value) {
  // The Content-Security-Policy refuses a style attribute, but not the same through the object model.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
  if (name === "value" && isField(element) && element.value !== value) element.value = value;
}

/** Gives `parent` these children by changing only what differs, so focus, selection and scroll survive. */
export function show(parent, ...children) {
  const focused = document.activeElement;
  const wanted = document.createDocumentFragment();
  wanted.append(...nodesOf(children));
  patchChildren(parent, wanted);
  // Moving an element takes the focus from it.
  if (focused !== document.activeElement && focused?.isConnected) focused.focus({ preventScroll: true });
}

function patchChildren(parent, wanted) {
  const nodes = [...wanted.childNodes];
  const ids = new Set(nodes.map((node) => node.id));
  const byId = new Map([...parent.children].filter((old) => old.id).map((old) => [old.id, old]));
  for (const [id, old] of byId) if (!ids.has(id)) old.remove();
  let old = parent.firstChild;
  for (const node of nodes) {
    const known = node.id ? byId.get(node.id) : old;
    if (known?.nodeName === node.nodeName && known.id === node.id) {
      if (known === old) old = old.nextSibling;
      else parent.insertBefore(known, old);
      patch(known, node);
    } else {
      parent.insertBefore(node, old);
    }
  }
  while (old?.nextSibling) old.nextSibling.remove();
  old?.remove();
}

function patch(old, node) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (old.data !== node.data) old.data = node.data;
    return;
  }
  // An element that waits for its answer keeps what it showed, so that the page does not jump.
  if (!node.hasAttribute("aria-busy")) patchChildren(old, node);
  for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
    const value = node.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue; // The reader opens and closes.
    if (value === null) old.removeAttribute(name);
    else setAttribute(old, name, value);
  }
  if (old.nodeName === "SELECT" && old.value !== node.value) old.value = node.value;
  if (handlersOf.has(old) || handlersOf.has(node)) setHandlers(old, handlersOf.get(node));
}
