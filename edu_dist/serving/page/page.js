// One conversation, put to each model. The storage holds it; only what is under way lives here.

import * as server from "./server.js";
import * as storage from "./storage.js";
import { button, editorCard, keepingToEnd, made, offerFile, replyCard } from "./view.js";

const SAMPLE_PERSONA = "i work as a plumber.\ni have two dogs.\ni live in paris.\ni keep bees.";
const REGENERATING_TEMPERATURE = 0.8; // a first reply is greedy, and would only repeat itself

const element = (id) => document.getElementById(id);
const placeOf = (turn, column) => JSON.stringify([turn.id, column.name]);
let models = [];
let underWay = null; // the AbortController of the replies that are being written
let problem = "";
// Under a reply's place.
const writing = new Map(); // {version, progress}
const errors = new Map();
const editors = new Map();
const cards = new Map();

// The conversation

// Those of the server's models, and then those that only the stored conversation has.
function columns() {
  const served = models.flatMap(({ id, decoders }) =>
    [...decoders].sort().map((decoder) => ({
      name: decoders.length > 1 ? `${id} · ${decoder}` : id,
      request: { model: id, decoder },
      isShown: decoder === decoders[0] || storage.setting("showsD"),
    })),
  );
  const gone = storage.answeredColumns().filter((name) => !served.some((column) => column.name === name));
  return [...served.filter((column) => column.isShown), ...gone.map((name) => ({ name }))];
}

function shownVersion(turn, column) {
  const answer = storage.answer(turn, column.name);
  return answer?.versions[answer.shown];
}

const isWhole = (version) => Boolean(version && !version.isUnfinished);

// A model sees only the exchanges that it took part in, with its own replies.
function historyOf(turn, column) {
  const earlier = storage.turns().filter((each) => each.id < turn.id && isWhole(shownVersion(each, column)));
  return [...earlier.flatMap((each) => [each.asked, shownVersion(each, column).text]), turn.asked];
}

// Whole versions are never dropped, and an unfinished one is not shown in the place of a whole one.
function storeVersion(turn, column, version) {
  const { versions = [], shown = 0 } = storage.answer(turn, column.name) ?? {};
  const whole = versions.filter(isWhole);
  const keepsShown = !isWhole(version) && isWhole(versions[shown]);
  storage.storeAnswer(turn, column.name, { versions: [...whole, version], shown: keepsShown ? shown : whole.length });
}

// Each shown column's replies in turn, as `edu-dist prepare` reads them.
function rowsToDownload() {
  return columns().flatMap((column) =>
    storage.turns().flatMap((turn) => {
      const version = shownVersion(turn, column);
      if (!isWhole(version) || !version.text) return [];
      const persona = version.persona.split("\n").map((line) => line.trim()).filter(Boolean);
      const marks = version.isCut ? { cut: true } : {};
      return [{ id: column.name, persona, history: historyOf(turn, column), response: version.text, ...marks }];
    }),
  );
}

// What the user does

async function write(turn, column, temperature, signal) {
  const place = placeOf(turn, column);
  const version = { text: "", persona: element("persona").value, contradicts: [], isUnfinished: true };
  const state = { version, progress: "" };
  const turns = historyOf(turn, column).map((content, index) => ({ role: index % 2 ? "assistant" : "user", content }));
  const messages = [{ role: "system", content: version.persona }, ...turns];
  const request = { ...column.request, messages, temperature, max_tokens: element("length").valueAsNumber || null };
  writing.set(place, state);
  errors.delete(place);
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
      if (version.text || ending) storeVersion(turn, column, version);
      showCard(turn, column);
    }
  } catch (error) {
    errors.set(place, signal.aborted ? "Stopped." : error.message);
    if (error.needsKey) element("key-form").hidden = false;
  }
  writing.delete(place);
  showCard(turn, column);
}

async function answer(turn, chosen, temperature) {
  const controller = (underWay = new AbortController());
  const replies = chosen.filter((column) => column.request).map((column) => write(turn, column, temperature, controller.signal));
  show(turn.id === storage.turns().at(-1).id);
  await Promise.all(replies);
  underWay = null;
  show();
}

const isReady = () => !underWay && models.length > 0;

function ask(asked) {
  if (!asked || !isReady() || !element("length").reportValidity()) return false;
  answer(storage.addTurn(asked), columns(), 0);
  return true;
}

function edit(turn, column) {
  const place = placeOf(turn, column);
  const version = shownVersion(turn, column);
  const close = () => {
    editors.delete(place);
    show();
  };
  const save = (text) => {
    storeVersion(turn, column, { text, persona: version.persona, isEdited: true });
    errors.delete(place);
    close();
  };
  editors.set(place, editorCard(column.name, version.text, save, close));
  show();
  editors.get(place).querySelector("textarea").focus();
}

function showNextVersion(turn, column) {
  const { versions, shown } = storage.answer(turn, column.name);
  storage.storeAnswer(turn, column.name, { versions, shown: (shown + 1) % versions.length });
  errors.delete(placeOf(turn, column));
  show();
}

async function reporting(action) {
  try {
    await action();
    problem = "";
  } catch (error) {
    problem = error.message;
    if (error.needsKey) element("key-form").hidden = false;
  }
  show();
}

async function loadModels() {
  models = await server.models();
  element("key-form").hidden = true;
}

// What the user sees

function cardOf(turn, column) {
  const place = placeOf(turn, column);
  if (editors.has(place)) return editors.get(place);
  if (writing.has(place)) return replyCard(column.name, writing.get(place), []);
  const { versions = [], shown = 0 } = storage.answer(turn, column.name) ?? {};
  const version = versions[shown];
  const retry = () => answer(turn, [column], isWhole(version) ? REGENERATING_TEMPERATURE : 0);
  const controls = [
    version && button("Edit", () => edit(turn, column)),
    versions.length > 1 && button(`Version ${shown + 1} of ${versions.length}`, () => showNextVersion(turn, column)),
    column.request && (errors.has(place) || !isWhole(version)) && button(version || errors.has(place) ? "Try again" : "Ask", retry, !isReady()),
  ];
  return replyCard(column.name, { version, error: errors.get(place) }, controls);
}

function showCard(turn, column) {
  const place = placeOf(turn, column);
  const card = cardOf(turn, column);
  keepingToEnd(element("scroller"), () => cards.get(place)?.replaceWith(card));
  cards.set(place, card);
}

function show(goesToEnd = false) {
  const shown = columns();
  const turns = storage.turns();
  const focused = document.activeElement;
  const sections = turns.map((turn) => {
    for (const column of shown) cards.set(placeOf(turn, column), cardOf(turn, column));
    const replies = shown.map((column) => cards.get(placeOf(turn, column)));
    return made("section", "turn", made("p", "asked", turn.asked), made("div", "columns", ...replies));
  });
  const heads = shown.map(({ name, request }) => made("div", "", name, !request && models.length > 0 && " (not served now)"));
  const change = () => {
    element("heads").replaceChildren(...heads);
    element("turns").replaceChildren(...sections);
    showControls(turns);
  };
  keepingToEnd(element("scroller"), change, goesToEnd);
  if (focused.isConnected) focused.focus({ preventScroll: true }); // an editor loses it when it is moved
}

function showControls(turns) {
  for (const each of [element("send"), ...element("questions").children]) each.disabled = !isReady();
  element("stop").hidden = !underWay;
  element("regenerate").hidden = !turns.length;
  element("regenerate").disabled = !isReady();
  element("reset").disabled = !turns.length;
  element("undo").hidden = !storage.canRestore();
  element("download").disabled = !rowsToDownload().length;
  element("decoders-choice").hidden = models.every(({ decoders }) => decoders.length === 1);
  const warning = storage.hasUnstored() ? "The browser will not store this conversation, so a reload would lose it. Download it." : "";
  element("problem").textContent = problem || warning;
  element("problem").hidden = !(problem || warning);
}

function showSettings() {
  const values = { persona: storage.setting("persona") ?? SAMPLE_PERSONA, length: storage.setting("length") ?? "" };
  for (const [id, value] of Object.entries(values)) if (element(id).value !== value) element(id).value = value;
  element("decoders").checked = Boolean(storage.setting("showsD"));
}

// Wiring. A button that is disabled loses the focus, so it goes back to the message.

function onClick(target, action) {
  target.addEventListener("click", () => {
    action();
    show();
    element("message").focus({ preventScroll: true });
  });
}

for (const id of ["persona", "length", "message"]) {
  element(id).addEventListener("input", () => storage.storeSetting(id, element(id).value));
}
element("decoders").addEventListener("change", (event) => {
  storage.storeSetting("showsD", event.target.checked);
  show();
});
element("card").addEventListener("change", async ({ target }) => {
  await reporting(async () => storage.storeSetting("persona", await server.personaIn(target.files[0])));
  target.value = "";
  showSettings();
});
element("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  if (ask(element("message").value.trim())) storage.storeSetting("message", (element("message").value = ""));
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
  reporting(() => {
    server.useKey(element("key").value.trim());
    return loadModels();
  });
});
for (const question of element("questions").children) onClick(question, () => ask(question.textContent));
onClick(element("regenerate"), () => answer(storage.turns().at(-1), columns(), REGENERATING_TEMPERATURE));
onClick(element("stop"), () => underWay?.abort());
onClick(element("reset"), () => {
  underWay?.abort();
  storage.clear();
});
onClick(element("undo"), storage.restore);
element("download").addEventListener("click", () => offerFile("conversation.jsonl", rowsToDownload()));
addEventListener("storage", () => {
  showSettings();
  show();
});

storage.migrate();
element("message").value = storage.setting("message") ?? "";
showSettings();
await reporting(loadModels);
show(storage.turns().length > 0);
