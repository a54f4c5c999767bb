// Signs in, and talks to the playground's server.

import { $, texts } from "./dom.js";

const SESSION = "ram-playground-session";

export function complain(text) {
  Object.assign($("problem"), { textContent: text, hidden: !text });
}

// Returns the response. After a failure it shows the reason and returns nothing.
export async function request(path, options = {}) {
  try {
    const response = await fetch(path, { ...options, headers: { Authorization: `Bearer ${localStorage[SESSION]}` } });
    complain(response.ok ? "" : await response.text());
    if (response.ok) return response;
  } catch {
    complain(texts.notSent);
  }
}

async function signIn() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (!code) return;
  history.replaceState(null, "", "/");
  const response = await request("/sign-in", { method: "POST", body: code });
  if (response) localStorage[SESSION] = (await response.json()).session;
}

// The page never reconnects by itself: another account may have taken the port, and would get the session.
export async function connect(receive) {
  await signIn();
  const socket = new WebSocket(`ws://${location.host}/changes`);
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  let reason = texts.ended;
  socket.onopen = () => socket.send(JSON.stringify({ session: localStorage[SESSION] ?? "", zone }));
  socket.onmessage = ({ data }) => {
    const frame = JSON.parse(data);
    document.body.classList.toggle("signed-out", Boolean(frame.refusal));
    if (frame.refusal) reason = frame.refusal;
    else receive(frame);
  };
  socket.onclose = () => complain(reason);
}

addEventListener("hashchange", () => location.reload()); // a new address was pasted into this tab
