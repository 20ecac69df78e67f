// Builds and updates elements. Strings only ever become text nodes, never markup.

const SVG_TAGS = new Set(["svg", "path", "rect"]);

const nodesOf = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h("p.note.small", {title: "…"}, ...children)`. Null and false attributes and children are left out. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...nodesOf(children));
  return element;
}

/** Gives `parent` these children by changing only what differs, so focus, selection and scroll survive. */
export function show(parent, ...children) {
  const wanted = document.createDocumentFragment();
  wanted.append(...nodesOf(children));
  patchChildren(parent, wanted);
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
  if (old.isEqualNode(node)) return;
  if (node.nodeType === Node.TEXT_NODE) {
    old.data = node.data;
  } else if (!node.hasAttribute("data-drawn")) {
    for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
      const value = node.getAttribute(name);
      if (name === "open" || value === old.getAttribute(name)) continue; // The reader opens and closes.
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    if (old.nodeName === "INPUT" && old !== document.activeElement) old.value = node.value;
    patchChildren(old, node);
  }
}
