export const $ = (id) => document.getElementById(id);
export const texts = JSON.parse(document.documentElement.dataset.texts); // in the page's language; see texts.py

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

// Makes `node` look like `next` with few changes, so that a selection or a click survives a streamed answer.
export function patch(node, next) {
  if (node.isEqualNode(next)) return;
  if (node.nodeName !== next.nodeName) return node.replaceWith(next);
  if (node instanceof Text) {
    let same = 0;
    while (same < node.length && node.data[same] === next.data[same]) same++;
    return node.replaceData(same, node.length, next.data.slice(same));
  }
  for (const name of node.getAttributeNames()) if (!next.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of next.attributes) node.setAttribute(name, value);
  const [children, wanted] = [[...node.childNodes], [...next.childNodes]];
  wanted.forEach((child, index) => (children[index] ? patch(children[index], child) : node.append(child)));
  for (const extra of children.slice(wanted.length)) extra.remove();
}
