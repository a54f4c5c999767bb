import { drawMessage, element } from "./message.js";

const $ = (id) => document.getElementById(id);
const threads = new Map(); // by the root's ts
const articles = new Map(); // by ts
const state = { setup: null, inDm: false, thread: "", files: [] };

const person = () => state.setup.people[$("person").selectedIndex];
const channel = () => (state.inDm ? person().dm : state.setup.channel);
const opening = () => (state.inDm || state.thread ? "" : "@Ram ");

function complain(text) {
  Object.assign($("problem"), { textContent: text, hidden: !text });
}

async function post(path, fields, files = []) {
  const body = new FormData();
  for (const [name, value] of Object.entries({ user: person().id, channel: channel(), ...fields })) body.set(name, value);
  for (const file of files) body.append("file", file);
  try {
    const response = await fetch(path, { method: "POST", body });
    complain(response.ok ? "" : await response.text());
    return response.ok ? await response.json() : null;
  } catch {
    complain("That was not sent. Is `ram try` still running?");
  }
}

// Messages

function addThread({ thread, channel, onlyFor }) {
  const stop = element("button", { onclick: () => post("/stop", { thread }) }, "Stop");
  const status = element("p", { className: "status", hidden: true }, element("span", { className: "mark" }), "Ram is working", stop);
  const reply = element("button", { className: "reply", onclick: () => go({ thread }) }, "Reply in thread");
  const node = element("section", {}, status, !onlyFor && reply);
  threads.set(thread, { node, status, channel });
  $("threads").append(node);
  return threads.get(thread);
}

function show(message) {
  const { ts } = message;
  const old = articles.get(ts);
  if (message.deleted) return old?.remove();
  const { status } = threads.get(message.thread) ?? addThread(message);
  const press = (label) => post("/click", { ts, label });
  const article = drawMessage(message, { dashboard: state.setup.dashboard, press });
  if (ts === message.thread) status.hidden = !message.working;
  if (old) old.replaceWith(article);
  else status.before(article);
  articles.set(ts, article);
}

function showAll(messages) {
  const scroller = $("scroller");
  const following = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
  messages.forEach(show);
  arrange();
  if (following) scroller.scrollTop = scroller.scrollHeight;
}

function arrange() {
  for (const [ts, thread] of threads) {
    thread.node.hidden = thread.channel !== channel();
    thread.node.classList.toggle("current", ts === state.thread);
  }
  $("welcome").hidden = [...threads.values()].some(({ node }) => !node.hidden);
  $("open-channel").ariaCurrent = String(!state.inDm);
  $("open-dm").ariaCurrent = String(state.inDm);
}

// The composer

function go(changes) {
  const untouched = ["", "@Ram"].includes($("text").value.trim());
  Object.assign(state, changes);
  if (untouched) $("text").value = opening();
  $("text").placeholder = state.thread ? "Reply in the thread" : "Message Ram, or type /ram help";
  const chip = (text, title, onclick) => element("button", { type: "button", title, onclick }, `${text} ✕`);
  const without = (file) => go({ files: state.files.filter((other) => other !== file) });
  $("chips").replaceChildren(
    ...(state.thread ? [chip("In this thread", "Start a new thread (Esc)", () => go({ thread: "" }))] : []),
    ...state.files.map((file) => chip(file.name, "Remove this file", () => without(file))),
  );
  arrange();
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

$("composer").onsubmit = async (event) => {
  event.preventDefault();
  const [text, files] = [$("text").value, state.files];
  $("text").value = "";
  state.files = [];
  if (await send(text, state.thread, files)) return;
  $("text").value = text;
  go({ files });
};

$("text").onkeydown = (event) => {
  if (event.isComposing) return; // with an input method, Enter and Esc belong to the candidate list
  if (event.key === "Escape") go({ thread: "" });
  if (event.key === "Enter" && !event.shiftKey) {
    event.preventDefault();
    $("composer").requestSubmit();
  }
};

const attach = (files) => go({ files: [...state.files, ...files] });
$("attach").onclick = () => $("picker").click();
$("picker").onchange = ({ target }) => {
  attach(target.files);
  target.value = "";
};
$("text").onpaste = ({ clipboardData }) => clipboardData.files.length && attach(clipboardData.files);
$("ideas").onclick = ({ target }) => target.value && send(`@Ram ${target.value}`, "");
$("open-channel").onclick = () => go({ inDm: false, thread: "" });
$("open-dm").onclick = () => go({ inDm: true, thread: "" });
$("person").onchange = () => go(state.inDm ? { thread: "" } : {});

// The connection. Each time it opens, the whole workspace comes again.

function setUp(setup) {
  state.setup = setup;
  threads.clear();
  articles.clear();
  $("threads").replaceChildren();
  $("person").replaceChildren(...setup.people.map(({ name }) => element("option", {}, name)));
  $("model").textContent = setup.model;
  $("dashboard").href = setup.dashboard;
  $("demo").hidden = !setup.demo;
  complain("");
  go({ thread: "" });
}

const changes = new EventSource("/changes");
changes.addEventListener("setup", ({ data }) => setUp(JSON.parse(data)));
changes.addEventListener("messages", ({ data }) => showAll(JSON.parse(data)));
changes.onerror = () => complain("The playground has stopped. Start `ram try` again, and this page reconnects.");
