// Describes elements as data, and brings the page in line with them. Strings only ever become text nodes.

export const $ = (id) => document.getElementById(id);

export const h = (tag, attributes, ...children) => ({ tag, attributes, children });

// render changes elements in place, so that focus, scrolling and selected text outlast each refresh.
export function render(parent, ...children) {
  const wanted = children.flat(Infinity).filter((child) => child || child === 0);
  let node = parent.firstChild;
  for (const child of wanted) {
    if (node?.nodeName.toLowerCase() !== (child.tag ?? "#text")) {
      const fresh = create(parent, child.tag);
      node ? node.replaceWith(fresh) : parent.append(fresh);
      node = fresh;
    }
    update(node, child);
    node = node.nextSibling;
  }
  while (node) {
    const next = node.nextSibling;
    node.remove();
    node = next;
  }
}

function create(parent, tag) {
  if (!tag) return document.createTextNode("");
  return document.createElementNS(tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI, tag);
}

function update(node, child) {
  if (!child.tag) {
    if (node.data !== String(child)) node.data = child;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!(name in child.attributes)) node.removeAttribute(name);
  }
  for (const [name, value] of Object.entries(child.attributes)) {
    if (node.getAttribute(name) !== String(value)) node.setAttribute(name, value);
  }
  render(node, child.children);
}
