// Draws the Home tab that Ram has published for the current person.

import { element } from "./dom.js";

export function drawHome(blocks, press) {
  const drawButton = ({ label, style, url, index }) =>
    url
      ? element("a", { className: "button", href: url }, label)
      : element("button", { className: style ?? "", onclick: () => press(index, label) }, label);
  return blocks.map(({ kind, html, buttons }) =>
    element("div", { className: `block ${kind}` }, html && element("div", { className: "part", innerHTML: html }), ...buttons.map(drawButton)),
  );
}
