// Text from users and models goes into the page through textContent alone, so it stays text.
"use strict";

const STORAGE_KEY = "edu-dist conversation";
const FORMAT_VERSION = 1;
const SAMPLE_PERSONA = "i work as a plumber.\ni have two dogs.\ni live in paris.\ni keep bees.";
const REGENERATING_TEMPERATURE = 0.8; // a first reply is greedy, and would only repeat itself

const element = (id) => document.getElementById(id);
let models = [];
let underWay = null; // the AbortController of the replies that are being written

// A turn is {persona, asked, replies}. Under each column's name, a reply is {text, replaced, contradicts, error, waiting}.
const state = restored() ?? { format_version: FORMAT_VERSION, persona: SAMPLE_PERSONA, showsD: false, turns: [] };

function restored() {
  try {
    const stored = JSON.parse(localStorage.getItem(STORAGE_KEY));
    if (stored.format_version !== FORMAT_VERSION) return null;
    for (const reply of stored.turns.flatMap((turn) => Object.values(turn.replies))) {
      if (reply.waiting) Object.assign(reply, { waiting: false, error: "Interrupted. Regenerate to try again." });
    }
    return stored;
  } catch {
    return null;
  }
}

function store() {
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(state));
  } catch {
    showProblem("The browser will not store this conversation, so a reload would lose it. Download it.");
  }
}

function columns() {
  return models.flatMap(({ id, decoders }) => {
    const shown = state.showsD ? [...decoders].sort() : decoders.slice(0, 1);
    return shown.map((decoder) => ({ id, decoder, name: decoders.length > 1 ? `${id} · ${decoder}` : id }));
  });
}

const isWhole = (reply) => reply && !reply.error && !reply.waiting;

// A model sees only the exchanges that it took part in, with its own replies.
function historyOf(name, turn) {
  const earlier = state.turns.slice(0, state.turns.indexOf(turn)).filter((each) => isWhole(each.replies[name]));
  return [...earlier.flatMap((each) => [each.asked, each.replies[name].text]), turn.asked];
}

// The server

async function call(route, options = {}) {
  const headers = { "Content-Type": "application/json" };
  const key = sessionStorage.getItem("edu-dist key");
  if (key) headers.Authorization = `Bearer ${key}`;
  const response = await fetch(`v1/${route}`, { ...options, headers }).catch(() => {
    throw new Error("The server cannot be reached. Is edu-dist serve still running?");
  });
  if (response.status === 401) element("key-form").hidden = false;
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

async function* chunksOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) throw new Error("The server stopped in the middle of the reply.");
    const events = (unread + value).split("\n\n");
    unread = events.pop();
    for (const data of events.map((event) => event.slice("data: ".length))) {
      if (data === "[DONE]") return;
      const chunk = JSON.parse(data);
      if (chunk.error) throw new Error(chunk.error.message);
      yield chunk;
    }
  }
}

async function fetchReply(turn, column, temperature, signal) {
  const reply = turn.replies[column.name];
  const turns = historyOf(column.name, turn).map((content, index) => ({ role: index % 2 ? "assistant" : "user", content }));
  const messages = [{ role: "system", content: turn.persona }, ...turns];
  const body = JSON.stringify({ model: column.id, decoder: column.decoder, messages, temperature, stream: true });
  try {
    for await (const { choices: [choice] } of chunksOf(await call("chat/completions", { method: "POST", body, signal }))) {
      reply.text += choice.delta.content ?? "";
      reply.contradicts = choice.contradicts ?? [];
      reply.replaced = choice.replaced ?? false;
      showReply(reply);
    }
  } catch (error) {
    reply.error = error.message;
  }
  reply.waiting = false;
  showReply(reply);
}

// What the user does

async function answer(turn, temperature) {
  const controller = (underWay = new AbortController());
  turn.persona = state.persona;
  for (const { name } of columns()) turn.replies[name] = { text: "", contradicts: [], waiting: true };
  store();
  show();
  element("composer").scrollIntoView({ block: "nearest" });
  await Promise.all(columns().map((column) => fetchReply(turn, column, temperature, controller.signal)));
  if (underWay === controller) underWay = null;
  store();
  showControls();
}

function ask(asked) {
  if (!asked || underWay || !models.length) return false;
  state.turns.push({ asked, replies: {} });
  answer(state.turns.at(-1), 0);
  return true;
}

function reset() {
  underWay?.abort();
  underWay = null;
  state.turns = [];
  store();
  show();
  element("message").focus();
}

// Each column's replies in turn, as `edu-dist prepare` reads them.
function download() {
  const names = new Set(state.turns.flatMap((turn) => Object.keys(turn.replies)));
  const rows = [...names].flatMap((name) =>
    state.turns.filter((turn) => isWhole(turn.replies[name])).map((turn) => ({
      id: name,
      persona: turn.persona.split("\n").map((line) => line.trim()).filter(Boolean),
      history: historyOf(name, turn),
      response: turn.replies[name].text,
    })),
  );
  const file = new Blob(rows.map((row) => `${JSON.stringify(row)}\n`), { type: "application/jsonl" });
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "conversation.jsonl" });
  link.click();
  URL.revokeObjectURL(link.href);
}

async function loadModels() {
  try {
    models = (await (await call("models")).json()).data;
    element("key-form").hidden = true;
    showProblem("");
  } catch (error) {
    showProblem(error.message);
  }
  show();
}

// What the user sees

const cards = new WeakMap(); // each reply's element

function made(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function show() {
  element("heads").replaceChildren(...columns().map(({ name }) => made("div", "", name)));
  element("turns").replaceChildren(...state.turns.map(turnElement));
  for (const turn of state.turns) Object.values(turn.replies).forEach(showReply);
  element("scroller").scrollTop = element("scroller").scrollHeight;
  showControls();
}

function turnElement(turn) {
  const replies = columns().map(({ name }) => {
    const reply = turn.replies[name];
    const card = made("div", "reply", made("div", "name", name), made("p", "text"), made("p", "note", reply ? "" : "Not asked."));
    if (reply) cards.set(reply, card);
    return card;
  });
  return made("section", "turn", made("p", "asked", turn.asked), made("div", "columns", ...replies));
}

function showReply(reply) {
  const card = cards.get(reply);
  if (!card) return;
  const scroller = element("scroller");
  const wasAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
  const contradictions = reply.contradicts.map((sentence) => `Contradicts “${sentence}”`).join("\n");
  const emptiness = reply.text || reply.waiting ? "" : "An empty reply.";
  const replacement = reply.replaced ? "Replaces a reply that contradicted the persona." : "";
  card.setAttribute("aria-busy", reply.waiting);
  card.classList.toggle("failed", Boolean(reply.error));
  card.classList.toggle("contradicts", reply.contradicts.length > 0);
  card.querySelector(".text").textContent = reply.text;
  card.querySelector(".note").textContent = reply.error || contradictions || replacement || emptiness;
  if (wasAtEnd) scroller.scrollTop = scroller.scrollHeight;
}

function showControls() {
  const isReady = !underWay && models.length > 0;
  for (const button of [element("send"), ...element("questions").children]) button.disabled = !isReady;
  element("regenerate").disabled = !isReady || !state.turns.length;
  element("reset").disabled = !state.turns.length;
  element("download").disabled = Boolean(underWay) || !state.turns.length;
  element("decoders").disabled = Boolean(underWay);
  element("decoders-choice").hidden = models.every(({ decoders }) => decoders.length === 1);
}

function showProblem(message) {
  element("problem").textContent = message;
  element("problem").hidden = !message;
}

// Wiring. A button that is disabled loses the focus, so it goes back to the message.

function onClick(button, action) {
  button.addEventListener("click", () => {
    action();
    element("message").focus({ preventScroll: true });
  });
}

element("persona").value = state.persona;
element("persona").addEventListener("input", (event) => {
  state.persona = event.target.value;
  store();
});
element("decoders").checked = state.showsD;
element("decoders").addEventListener("change", (event) => {
  state.showsD = event.target.checked;
  store();
  show();
});
element("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  if (ask(element("message").value.trim())) element("message").value = "";
  element("message").focus({ preventScroll: true });
});
element("message").addEventListener("keydown", (event) => {
  // Enter also confirms an input method's candidate. Safari reports that key after the composition, with code 229.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
  event.preventDefault();
  element("composer").requestSubmit();
});
element("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("edu-dist key", element("key").value.trim());
  loadModels();
});
for (const button of element("questions").children) onClick(button, () => ask(button.textContent));
onClick(element("regenerate"), () => answer(state.turns.at(-1), REGENERATING_TEMPERATURE));
element("reset").addEventListener("click", reset);
element("download").addEventListener("click", download);
show();
loadModels();
