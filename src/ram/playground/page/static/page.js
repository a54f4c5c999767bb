import { showDialog } from "./dialog.js";
import { $, element, patch, texts } from "./dom.js";
import { drawHome } from "./home.js";
import { drawMessage } from "./message.js";
import { complain, connect, request } from "./server.js";

const NEAR_PIXELS = 80;
const threads = new Map(); // by the root's ts
const shown = new Map(); // each message and its article, by ts
// The tab keeps its place and its draft over a reload.
const { draft = "", ...place } = JSON.parse(sessionStorage.place ?? "{}");
const state = { setup: null, views: null, person: 0, inHome: false, inDm: false, inAlerts: false, thread: "", files: [], unseen: null, ...place };

const person = () => state.setup.people[state.person];
const channel = () => (state.inDm ? person().dm : state.inAlerts ? state.setup.alerts : state.setup.channel);
const opening = () => (state.inDm || state.thread ? "" : "@Ram ");
const isBlank = () => ["", "@Ram"].includes($("text").value.trim());

async function post(path, fields, files = []) {
  const body = new FormData();
  for (const [name, value] of Object.entries({ user: person().id, channel: channel(), ...fields })) body.set(name, value);
  for (const file of files) body.append("file", file);
  return (await request(path, { method: "POST", body }))?.json();
}

// Messages

function addThread({ thread, channel, onlyFor }) {
  const stop = element("button", { onclick: () => post("/stop", { thread }) }, texts.stop);
  const status = element("p", { className: "status", hidden: true }, element("span", { className: "mark" }), texts.working, stop);
  const reply = element("button", { className: "reply", onclick: () => go({ thread }) }, texts.reply);
  const node = element("section", {}, status, !onlyFor && reply);
  threads.set(thread, { node, status, channel });
  $("threads").append(node);
  return threads.get(thread);
}

function show(message) {
  const { ts } = message;
  const old = shown.get(ts)?.article;
  if (message.deleted) {
    shown.delete(ts);
    return old?.remove();
  }
  const { status } = threads.get(message.thread) ?? addThread(message);
  const article = drawMessage(message, state.setup);
  if (ts === message.thread) status.hidden = !message.working;
  if (old) patch(old, article);
  else status.before(article);
  shown.set(ts, { message, article: old ?? article });
}

function endIsInSight(node) {
  const [{ bottom }, frame] = [node.getBoundingClientRect(), $("scroller").getBoundingClientRect()];
  return bottom > frame.top && bottom < frame.bottom + NEAR_PIXELS;
}

// The page follows a thread whose end is in sight. For a reply anywhere else, it offers a button.
function showChanges(messages) {
  const followed = [$("threads"), threads.get(state.thread)?.node].filter((node) => node && endIsInSight(node));
  const replies = messages.filter(({ ts, fromRam }) => fromRam && !shown.has(ts));
  messages.forEach(show);
  arrange();
  const touched = (node) => messages.some(({ thread }) => node.contains(threads.get(thread)?.node ?? null));
  const node = followed.findLast(touched);
  if (node && getSelection().isCollapsed) revealEnd(node);
  const isMissed = ({ ts }) => shown.has(ts) && isReadable(shown.get(ts).message) && !isInSight(ts);
  state.unseen = replies.findLast(isMissed)?.ts ?? state.unseen;
  offerUnseen();
}

function revealEnd(node) {
  const below = node.getBoundingClientRect().bottom - $("scroller").getBoundingClientRect().bottom;
  if (below > 0) $("scroller").scrollTop += below + 12;
}

function isInSight(ts) {
  const [{ top, bottom }, frame] = [shown.get(ts).article.getBoundingClientRect(), $("scroller").getBoundingClientRect()];
  return bottom > frame.top && top < frame.bottom;
}

const isForMe = ({ onlyFor }) => !onlyFor || onlyFor === person().name;
const isReadable = (message) => isForMe(message) && [state.setup.channel, state.setup.alerts, person().dm].includes(message.channel);

function offerUnseen() {
  const found = shown.get(state.unseen);
  if (!found || !isReadable(found.message) || isInSight(state.unseen)) state.unseen = null;
  $("unseen").hidden = !state.unseen;
}

function jumpTo(ts) {
  if (!shown.has(ts)) return complain(texts.gone);
  const { message, article } = shown.get(ts);
  const owner = state.setup.people.findIndex(({ dm }) => dm === message.channel);
  const thread = message.onlyFor && message.thread === ts ? "" : message.thread;
  go({ inHome: false, inDm: owner >= 0, inAlerts: message.channel === state.setup.alerts, person: owner >= 0 ? owner : state.person, thread });
  showViews();
  article.scrollIntoView({ block: "nearest" });
}

function arrange() {
  for (const { message, article } of shown.values()) article.hidden = !isForMe(message);
  for (const [ts, { node, ...thread }] of threads) {
    node.hidden = thread.channel !== channel() || !node.querySelector("article:not([hidden])");
    node.classList.toggle("current", ts === state.thread);
  }
  $("welcome").hidden = [...threads.values()].some(({ node }) => !node.hidden);
  $("open-channel").ariaCurrent = String(channel() === state.setup.channel);
  const inAlerts = channel() === state.setup.alerts;
  $("open-alerts").ariaCurrent = String(inAlerts);
  [$("ideas").hidden, $("alert-ideas").hidden] = [inAlerts, !inAlerts];
  $("open-dm").ariaCurrent = String(state.inDm && !state.inHome);
  $("open-home").ariaCurrent = String(state.inHome);
  document.body.classList.toggle("in-home", state.inHome);
  $("person").selectedIndex = state.person;
}

// What Ram shows to this person outside of messages.
function showViews() {
  const { dialogs, homes, prompts } = state.views;
  $("home").replaceChildren(...drawHome(homes[person().id] ?? [], (index, label) => post("/home-click", { index, label })));
  const drawPrompt = ({ title, message }) => element("button", { type: "button", onclick: () => send(message, "") }, title);
  $("prompts").replaceChildren(...(prompts[channel()] ?? []).map(drawPrompt));
  showDialog(dialogs[person().id], post);
}

// Like Slack, the page tells Ram when a person opens its Home or its DM.
function visit(changes) {
  go(changes);
  showViews();
  if (state.inDm) post(state.inHome ? "/open/home" : "/open/messages", {});
}

function press(button) {
  if (button.matches(".shortcut")) return post("/shortcut", { ts: button.closest("article").dataset.ts });
  post("/click", { ts: button.closest("article").dataset.ts, label: button.value });
  if (!button.matches(".thumb")) return;
  for (const thumb of button.parentNode.querySelectorAll(".thumb")) thumb.ariaPressed = String(thumb === button);
}

async function download(link) {
  const response = await request(link.href);
  if (!response) return;
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: link.download }).click();
  URL.revokeObjectURL(href);
}

async function openDashboard(link) {
  const signIn = await post("/dashboard-code", {});
  if (signIn) open(link.href.split("#")[0] + signIn.fragment, "_blank", "noreferrer");
}

function openPermalink(link) {
  const [, seconds, micros] = link.pathname.match(/\/p(\d+)(\d{6})$/) ?? [];
  if (seconds) jumpTo(`${seconds}.${micros}`);
  else go({ inHome: false, inDm: link.pathname.endsWith(person().dm), inAlerts: link.pathname.endsWith(state.setup.alerts), thread: "" });
}

function handlerOf(target) {
  if (target.matches("button")) return press;
  if (target.matches(".file")) return download;
  if (target.origin === new URL(state.setup.dashboard).origin) return openDashboard;
  if (target.origin === new URL(state.setup.workspace).origin) return openPermalink;
}

document.body.onclick = (event) => {
  const target = event.target.closest("article button, a[href]");
  const handle = target && handlerOf(target);
  if (!handle) return;
  event.preventDefault();
  handle(target);
};

// The second click of a double click would act again, perhaps on another button that has moved there.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

$("unseen").onclick = () => jumpTo(state.unseen);
$("scroller").onscroll = offerUnseen;

// The composer

function remember() {
  const { person, inHome, inDm, inAlerts, thread } = state;
  sessionStorage.place = JSON.stringify({ person, inHome, inDm, inAlerts, thread, draft: $("text").value });
}

function go(changes) {
  Object.assign(state, changes);
  if (isBlank()) $("text").value = opening();
  $("text").placeholder = state.thread ? texts.replyPlaceholder : texts.placeholder;
  const chip = (text, title, onclick) => element("button", { type: "button", title, onclick }, `${text} ✕`);
  const without = (file) => go({ files: state.files.filter((other) => other !== file) });
  $("chips").replaceChildren(
    ...(state.thread ? [chip(texts.inThread, texts.newThread, () => go({ thread: "" }))] : []),
    ...state.files.map((file) => chip(file.name, texts.removeFile, () => without(file))),
  );
  arrange();
  offerUnseen();
  remember();
  $("text").focus();
}

async function send(text, thread, files = []) {
  const sent = await post("/say", { text: text.replace(/^@Ram\s+(?=\/ram\b|@ram\b)/i, ""), thread }, files);
  if (!sent) return false;
  go({ thread: sent.thread ?? state.thread });
  if (sent.thread && sent.thread === thread) threads.get(thread).node.scrollIntoView({ block: "end" });
  else $("scroller").scrollTop = $("scroller").scrollHeight;
  return true;
}

let sending = Promise.resolve(); // each message waits for the one before, which may open its thread

$("composer").onsubmit = (event) => {
  event.preventDefault();
  const [text, files] = [$("text").value, state.files];
  if (!state.setup || (["", opening()].includes(text) && !files.length)) return;
  $("text").value = "";
  state.files = [];
  sending = sending.then(async () => {
    if (await send(text, state.thread, files)) return;
    $("text").value = isBlank() ? text : `${text}\n${$("text").value}`;
    go({ files: [...files, ...state.files] });
  });
};

$("text").value = draft;
$("text").oninput = remember;
$("text").onkeydown = (event) => {
  if (event.isComposing) return; // with an input method, Enter and Esc belong to the candidate list
  if (event.key === "Escape") go({ thread: "" });
  if (event.key === "Enter" && !event.shiftKey) {
    event.preventDefault();
    $("composer").requestSubmit();
  }
};

function attach(added) {
  const [files, limit] = [[...state.files, ...added], state.setup.maxUploadMb];
  const fits = files.reduce((sum, { size }) => sum + size, 0) <= limit * 2 ** 20;
  complain(fits ? "" : texts.tooLarge.replace("{limit}", limit));
  if (fits) go({ files });
}

$("attach").onclick = () => $("picker").click();
$("picker").onchange = ({ target }) => {
  attach(target.files);
  target.value = "";
};
$("text").onpaste = ({ clipboardData }) => {
  if (clipboardData.files.length) attach(clipboardData.files);
};
$("ideas").onclick = $("alert-ideas").onclick = ({ target }) => target.value && send(`@Ram ${target.value}`, "");
$("open-channel").onclick = () => visit({ inHome: false, inDm: false, inAlerts: false, thread: "" });
$("open-alerts").onclick = () => visit({ inHome: false, inDm: false, inAlerts: true, thread: "" });
$("post-alert").onclick = async () => {
  const sent = await post("/alert", {});
  if (sent) go(sent);
  $("scroller").scrollTop = $("scroller").scrollHeight;
};
$("open-dm").onclick = () => visit({ inHome: false, inDm: true, thread: "" });
$("open-home").onclick = () => visit({ inHome: true, inDm: true, thread: "" });
$("person").onchange = ({ target }) => visit({ person: target.selectedIndex, thread: state.inDm ? "" : state.thread });

// The connection

function setUp({ setup, messages }) {
  state.setup = setup;
  $("person").replaceChildren(...setup.people.map(({ name }) => element("option", { value: name }, texts[name])));
  $("model").textContent = setup.model;
  $("dashboard").href = setup.dashboard;
  $("demo").hidden = !setup.demo;
  complain("");
  messages.forEach(show);
  visit({ thread: threads.has(state.thread) ? state.thread : "" });
  revealEnd(threads.get(state.thread)?.node ?? $("threads"));
}

connect((frame) => {
  state.views = frame.views ?? state.views;
  if (frame.setup) return setUp(frame);
  showChanges(frame.messages);
  if (frame.views) showViews();
});
