// One conversation, put to each model. The storage holds it; only what is under way lives here.

import { isInHistory, isWhole, promptFor, shownVersion, storeOutcome, storeVersion, withinLimits } from "./history.js";
import { migrate } from "./migration.js";
import * as server from "./server.js";
import { clearFileMessages, showSidebar, wireSidebar } from "./sidebar.js";
import * as storage from "./storage.js";
import { button, editorCard, element, greetingCard, keepingToEnd, made, replyCard, showText } from "./view.js";

const REGENERATING_TEMPERATURE = 0.8; // a first reply is greedy, and would only repeat itself
const RECONNECTING_MILLISECONDS = 2000;
const STORAGE_IS_FULL = "The browser will not store this conversation, so a reload would lose it. Download it, or delete others.";

const placeOf = (turn, column) => JSON.stringify([turn.conversation, turn.id, column.name]);
const shownTurns = () => storage.turns(storage.current());
let models = [];
let underWay = null; // the AbortController of the replies that are being written
let problem = "";
let reconnecting = null; // a timer, while the server is away
// Under a reply's place.
const writing = new Map(); // {version, progress}
const errors = new Map(); // of the last request, since the page was loaded
const editors = new Map();
const cards = new Map();

// Those of the server's models, and then those that only the stored conversation has.
function columns() {
  const served = models.flatMap(({ id, decoders }) =>
    [...decoders].sort().map((decoder) => ({
      name: decoders.length > 1 ? `${id} · ${decoder}` : id,
      request: { model: id, decoder },
      isShown: decoder === decoders[0] || storage.setting("showsD"),
    })),
  );
  const gone = storage.answeredColumns(storage.current()).filter((name) => !served.some((column) => column.name === name));
  return [...served.filter((column) => column.isShown), ...gone.map((name) => ({ name }))];
}

// The server

async function connect() {
  try {
    models = await server.models();
    problem = "";
    element("key-form").hidden = true;
    for (const [place, error] of errors) if (error.isUnreachable) errors.delete(place);
  } catch (error) {
    const isNews = problem !== error.message;
    problem = error.message;
    recoverFrom(error);
    if (!isNews) return;
  }
  show();
}

function recoverFrom(error) {
  if (error.needsKey) {
    element("key-form").hidden = false;
    element("key").focus(); // on a phone, it is far from the message that asks for it
  }
  if (!error.isUnreachable) return;
  clearTimeout(reconnecting);
  reconnecting = setTimeout(connect, RECONNECTING_MILLISECONDS);
}

async function write(turn, column, temperature, signal) {
  const place = placeOf(turn, column);
  const version = { text: "", persona: storage.persona(turn.conversation), contradicts: [], isUnfinished: true };
  const state = { version, progress: "" };
  const request = {
    ...column.request,
    messages: withinLimits(promptFor(turn, column.name, version.persona)),
    additions: storage.card(turn.conversation)?.additions,
    temperature,
    max_tokens: element("length").valueAsNumber || null,
  };
  writing.set(place, state);
  errors.delete(place);
  storeOutcome(turn, column.name, {}); // so that a reload finds that it was asked
  try {
    let draft = null; // under a judge, once that has read it
    let content = "";
    for await (const { delta, finish_reason: ending, replaced, contradicts } of server.complete(request, signal)) {
      if (delta.draft) {
        version.text += delta.draft;
        state.progress = "A draft, which the judge has yet to read.";
      } else if (delta.draft_contradicts) {
        draft = { text: version.text, contradicts: delta.draft_contradicts };
        version.contradicts = draft.contradicts;
        state.progress = draft.contradicts.length ? "Looking for a substitute." : "";
      } else if (ending) {
        Object.assign(version, { text: content, contradicts, isCut: ending === "length", isUnfinished: false });
        if (replaced) version.draft = draft;
      } else {
        content += delta.content ?? "";
        if (!draft) version.text = content;
      }
      if (version.text || ending) storeVersion(turn, column.name, version);
      showCard(turn, column);
    }
  } catch (error) {
    if (signal.aborted) {
      storeOutcome(turn, column.name, { isStopped: true });
    } else {
      errors.set(place, error);
      // A lost connection is no fault of the message, and a reload looks like one.
      if (!error.isUnreachable) storeOutcome(turn, column.name, { error: error.message });
      recoverFrom(error);
    }
  }
  writing.delete(place);
  showCard(turn, column);
}

// What the user does

async function answer(turn, chosen, temperature) {
  const controller = (underWay = new AbortController());
  const replies = chosen.filter((column) => column.request).map((column) => write(turn, column, temperature, controller.signal));
  clearFileMessages();
  show(turn.id === shownTurns().at(-1).id);
  await Promise.all(replies);
  underWay = null;
  show();
}

const isReady = () => !underWay && models.length > 0;

function ask(asked) {
  if (!asked || !isReady() || !element("length").reportValidity()) return false;
  answer(storage.addTurn(storage.current(), asked), columns(), 0);
  return true;
}

// A reply that is being edited is left alone.
function regenerate() {
  const turn = shownTurns().at(-1);
  const served = columns().filter((column) => column.request);
  const free = served.filter((column) => !storage.edit(turn, column.name));
  if (!free.length) return focusIn(placeOf(turn, served[0]), "textarea");
  answer(turn, free, REGENERATING_TEMPERATURE);
  element("message").focus({ preventScroll: true });
}

function startEdit(turn, column) {
  const { text, persona } = shownVersion(storage.answer(turn, column.name));
  storage.storeEdit(turn, column.name, { text, persona });
  show();
  focusIn(placeOf(turn, column), "textarea");
}

function editorOf(turn, column, { text, persona }) {
  const place = placeOf(turn, column);
  const close = () => {
    storage.dropEdit(turn, column.name);
    show();
    focusIn(place, ".edit");
  };
  const save = (edited) => {
    storeVersion(turn, column.name, { text: edited, persona, isEdited: true });
    errors.delete(place);
    close();
  };
  const keep = (typed) => storage.storeEdit(turn, column.name, { text: typed, persona });
  if (!editors.has(place)) editors.set(place, editorCard(column.name, { keep, save, cancel: close }));
  const field = editors.get(place).querySelector("textarea");
  if (field.value !== text) field.value = text; // it is new, or another tab has typed in it
  return editors.get(place);
}

function showNextVersion(turn, column) {
  const { versions, shown } = storage.answer(turn, column.name);
  storage.storeAnswer(turn, column.name, { versions, shown: (shown + 1) % versions.length });
  errors.delete(placeOf(turn, column));
  show();
  focusIn(placeOf(turn, column), ".version");
}

function showNextGreeting({ greetings, shown }) {
  storage.showGreeting(storage.current(), (shown + 1) % greetings.length);
  show();
  element("turns").querySelector(".greeting button").focus();
}

// What the user sees

const focusIn = (place, selector) => cards.get(place).querySelector(selector)?.focus();

function cardOf(turn, column) {
  const place = placeOf(turn, column);
  const edit = storage.edit(turn, column.name);
  if (edit) return editorOf(turn, column, edit);
  editors.delete(place);
  if (writing.has(place)) return replyCard(column.name, writing.get(place), []);

  const stored = storage.answer(turn, column.name);
  const { versions = [], shown = 0, isStopped } = stored ?? {};
  const version = versions[shown];
  const error = errors.get(place)?.message ?? stored?.error;
  const retry = () => {
    answer(turn, [column], isWhole(version) ? REGENERATING_TEMPERATURE : 0);
    element("message").focus({ preventScroll: true });
  };
  const controls = [
    version && button("edit", "Edit", () => startEdit(turn, column)),
    versions.length > 1 && button("version", `Version ${shown + 1} of ${versions.length}`, () => showNextVersion(turn, column)),
    column.request && (error || !isWhole(version)) && button("retry", stored ? "Try again" : "Ask", retry, !isReady()),
  ];
  return replyCard(column.name, { version, error, isStopped, isAsked: Boolean(stored), isLeftOut: !isInHistory(stored) }, controls);
}

function showCard(turn, column) {
  const place = placeOf(turn, column);
  const [old, card] = [cards.get(place), cardOf(turn, column)];
  if (!old || old === card) return;
  keepingToEnd(element("scroller"), () => old.replaceWith(card));
  cards.set(place, card);
}

function show(goesToEnd = false) {
  const shown = columns();
  const turns = shownTurns();
  const focused = document.activeElement;
  const [focusedPlace] = [...cards].find(([, card]) => card.contains(focused)) ?? [];
  cards.clear();
  const sections = turns.map((turn) => {
    for (const column of shown) cards.set(placeOf(turn, column), cardOf(turn, column));
    const replies = shown.map((column) => cards.get(placeOf(turn, column)));
    return made("section", "turn", made("p", "asked", turn.asked), made("div", "columns", ...replies));
  });
  const card = storage.card(storage.current());
  if (card?.greetings.length) sections.unshift(greetingCard(card, () => showNextGreeting(card)));
  const heads = shown.map(({ name, request }) => made("div", "", name, !request && models.length > 0 && " (not served now)"));
  const change = () => {
    element("heads").replaceChildren(...heads);
    element("turns").replaceChildren(...sections);
    showControls(turns);
    showSidebar(shown.map(({ name }) => name));
  };
  keepingToEnd(element("scroller"), change, goesToEnd);
  // An editor loses the focus when it is moved, and a button is made anew.
  const successor = focused.isConnected ? focused : cards.get(focusedPlace)?.getElementsByClassName(focused.className)[0];
  successor?.focus({ preventScroll: true });
}

function showControls(turns) {
  for (const each of [element("send"), ...element("questions").children]) each.disabled = !isReady();
  element("stop").hidden = !underWay;
  element("regenerate").hidden = !turns.length;
  element("regenerate").disabled = !isReady();
  element("decoders-choice").hidden = models.every(({ decoders }) => decoders.length === 1);
  showText(element("problem"), problem || (storage.hasUnstored() ? STORAGE_IS_FULL : ""));
}

// Wiring. A button that is disabled loses the focus, so it goes back to the message.

function onClick(target, action) {
  target.addEventListener("click", () => {
    action();
    element("message").focus({ preventScroll: true });
  });
}

element("message").addEventListener("input", ({ target }) => storage.storeUnsent(target.value));
element("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  if (ask(element("message").value.trim())) storage.storeUnsent((element("message").value = ""));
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
  try {
    server.useKey(element("key").value.trim());
    connect();
  } catch (error) {
    problem = error.message;
    show();
  }
});
for (const question of element("questions").children) onClick(question, () => ask(question.textContent));
onClick(element("stop"), () => underWay?.abort());
element("regenerate").addEventListener("click", regenerate);
addEventListener("storage", () => show());
addEventListener("pagehide", () => storage.storeUnsent(storage.unsent())); // for the next tab, if this one is closing
wireSidebar(show);

migrate();
storage.open(storage.current());
element("message").value = storage.unsent();
show();
await connect();
show(shownTurns().length > 0);
