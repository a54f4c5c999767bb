// Draws the dialog that Ram has opened for the current person.

import { element, texts } from "./dom.js";

const node = document.body.appendChild(element("dialog"));
let drawn = "";

export function showDialog(dialog, post) {
  const content = JSON.stringify({ ...dialog, error: "" });
  if (!dialog) node.close();
  else if (content !== drawn) node.replaceChildren(drawForm(dialog, post)); // An error keeps what was typed.
  drawn = content;
  if (!dialog) return;
  node.querySelector("[role=alert]").textContent = dialog.error;
  node.ariaLabel = dialog.title;
  node.oncancel = () => post("/dialog/close", {});
  if (!node.open) node.showModal();
}

function drawForm({ title, parts, links, inputs, submit }, post) {
  const form = element(
    "form",
    {},
    element("h2", {}, title),
    ...parts.map(({ html }) => element("div", { className: "part", innerHTML: html })),
    ...Object.entries(links).map(([label, href]) => element("a", { className: "button", href }, label)),
    ...inputs.map(drawInput),
    element("p", { role: "alert" }),
    element(
      "footer",
      {},
      element("button", { type: "button", onclick: () => post("/dialog/close", {}) }, texts.close),
      submit && element("button", { className: "primary" }, submit),
    ),
  );
  for (const link of form.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
  form.onsubmit = (event) => {
    event.preventDefault();
    const data = new FormData(form);
    const valueOf = ({ action_id: name, options }) => [name, options ? data.getAll(name) : data.get(name)];
    post("/dialog/submit", { values: JSON.stringify(Object.fromEntries(inputs.map((input) => valueOf(input.element)))) });
  };
  return form;
}

function drawInput({ label, hint, optional, element: { action_id: name, options, initial_options = [], initial_value = "", multiline, focus_on_load } }) {
  if (!options) {
    const box = element(multiline ? "textarea" : "input", { name, value: initial_value, required: !optional, autocomplete: "off", autofocus: Boolean(focus_on_load) });
    return element("label", { className: "field" }, element("strong", {}, label.text), box, hint && element("small", {}, hint.text));
  }
  const drawOption = ({ value, text }) => {
    const checked = initial_options.some((option) => option.value === value);
    return element("label", {}, element("input", { type: "checkbox", name, value, checked }), ` ${text.text}`);
  };
  return element("fieldset", { className: "field" }, element("legend", {}, label.text), ...options.map(drawOption));
}
