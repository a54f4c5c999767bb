// Draws one message. Only `part.html`, which the server has escaped, is ever read as HTML.

import { element, texts } from "./dom.js";
import { request } from "./server.js";

const THUMBS = { "+1": texts.good, "-1": texts.bad };
const PICTURE = /\.(png|jpe?g|gif|webp)$/i;
const TASK_MARKS = { pending: "○", in_progress: "", complete: "✓", error: "✕" };

export function drawMessage(message, { dashboard }) {
  const avatar = message.fromRam
    ? element("img", { className: "avatar", src: "/static/icon.svg", alt: "" })
    : element("span", { className: "avatar", ariaHidden: "true" }, message.author[0].toUpperCase());
  const time = new Date(message.ts * 1000).toLocaleTimeString([], { timeStyle: "short" });
  const header = element(
    "header",
    {},
    element("strong", {}, message.author),
    element("time", {}, time),
    message.onlyFor && element("span", {}, texts.onlyVisible.replace("{name}", texts[message.onlyFor])),
    message.title && element("span", { className: "title" }, message.title),
    !message.onlyFor && element("button", { className: "shortcut" }, texts.shortcut),
  );
  const footer = element(
    "footer",
    {},
    ...message.buttons.map(drawButton),
    ...message.parts.filter((part) => part.kind === "context").map(drawPart),
    message.run && element("a", { href: `${dashboard}/runs/${message.run}` }, `${texts.trace} ↗`),
  );
  const body = element(
    "div",
    {},
    header,
    element("div", {}, ...message.tasks.map(drawTask)),
    ...message.parts.filter((part) => part.kind !== "context").map(drawPart),
    ...message.files.filter(({ name }) => PICTURE.test(name)).map(drawPicture),
    ...message.files.map(drawFile),
    message.hint && element("p", { className: "hint" }, message.hint),
    footer,
  );
  for (const link of body.querySelectorAll("a:not(.file)")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
  const article = element("article", { className: message.fromRam ? "ram" : "person" }, avatar, body);
  article.dataset.ts = message.ts;
  article.ariaBusy = String(message.streaming);
  return article;
}

function drawPart({ kind, html }) {
  return element("div", { className: `part ${kind}`, innerHTML: html });
}

function drawTask({ title, details, status }) {
  return element(
    "div",
    { className: `task ${status}` },
    element("span", { className: "mark", role: "img", ariaLabel: status }, TASK_MARKS[status]),
    element("span", {}, title),
    details && element("small", {}, details),
  );
}

function drawFile({ id, name, size }) {
  const amount = size < 1024 ? `${size} B` : `${Math.round(size / 1024).toLocaleString()} KB`;
  return element("a", { className: "file", href: `/files/${id}`, download: name }, element("span", {}, name), element("small", {}, amount));
}

const pictures = new Map(); // by file id, so that a message that is drawn again keeps its picture

// A file needs the session's header, which an <img> cannot send, so the page fetches it.
function drawPicture({ id, name }) {
  if (!pictures.has(id)) {
    pictures.set(id, "");
    request(`/files/${id}`).then(async (response) => {
      if (response) document.getElementById(id).src = pictures.set(id, URL.createObjectURL(await response.blob())).get(id);
    });
  }
  return element("img", { id, className: "picture", alt: name, ...(pictures.get(id) && { src: pictures.get(id) }) });
}

function drawButton({ label, style, action_id }) {
  const meaning = THUMBS[label];
  return meaning
    ? element("button", { className: "thumb", value: label, title: meaning, ariaLabel: meaning }, label === "+1" ? "▲" : "▼")
    : element("button", { className: style ?? "", name: action_id, value: label }, label);
}
