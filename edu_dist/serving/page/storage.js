// The conversations in the browser's storage, which all tabs share. Everything that can change by itself has a key of
// its own, so that no tab writes over what another has stored. A conversation's id and a turn's id are times.
//
//   ["setting", name]
//   ["card", id]                             {name, greetings, additions}, which conversations share
//   ["persona", conversation]                its text
//   ["opening", conversation]                {card, greeting}: the card's id, and which of its greetings is shown
//   ["turn", conversation, turn]             what the user asked
//   ["answer", conversation, turn, column]   {versions, shown, error, isStopped}
//   ["edit", conversation, turn, column]     {text, persona}, while it is not saved
//
// A version is {text, persona, contradicts, draft, isCut, isEdited, isUnfinished}. `draft` is what a substitute took
// the place of. What belongs to one tab, its open conversation and its unsent message, is in that tab's own storage too.

const PREFIX = "edu-dist 3/"; // 3 is the format's version
const SAMPLE_PERSONA = "i work as a plumber.\ni have two dogs.\ni live in paris.\ni keep bees.";
const unstored = new Map(); // what the browser has refused, for as long as the page is open
const ofThisTab = new Map();

export const hasUnstored = () => unstored.size > 0;
const keyOf = (path) => PREFIX + JSON.stringify(path);

// A browser that stores nothing throws at every use of its storage.
function unlessRefused(action, otherwise = null) {
  try {
    return action();
  } catch {
    return otherwise;
  }
}

const get = (...path) => unlessRefused(() => JSON.parse(unstored.get(keyOf(path)) ?? localStorage.getItem(keyOf(path))));

// Says whether the browser has taken it.
export function set(value, ...path) {
  try {
    localStorage.setItem(keyOf(path), JSON.stringify(value));
    unstored.delete(keyOf(path));
    return true;
  } catch {
    unstored.set(keyOf(path), JSON.stringify(value));
    return false;
  }
}

function remove(...path) {
  unstored.delete(keyOf(path));
  unlessRefused(() => localStorage.removeItem(keyOf(path)));
}

export const storedKeys = () => unlessRefused(() => Object.keys(localStorage), []);

// Those that begin with `start`.
function paths(...start) {
  const opening = start.length ? `${keyOf(start).slice(0, -1)},` : PREFIX;
  const keys = new Set([...storedKeys(), ...unstored.keys()].filter((key) => key.startsWith(opening)));
  return [...keys].map((key) => JSON.parse(key.slice(PREFIX.length)));
}

const ascending = (a, b) => a - b;
const idAfter = (ids) => ids.reduce((least, id) => Math.max(least, id + 1), Date.now());

// Settings

export const setting = (name) => get("setting", name);
export const storeSetting = (name, value) => set(value, "setting", name);

// A new tab starts with the value that any tab stored last, and from then on keeps its own.
function tabSetting(name, initial) {
  if (!ofThisTab.has(name)) {
    const own = unlessRefused(() => JSON.parse(sessionStorage.getItem(keyOf([name]))));
    keepInTab(name, own ?? setting(name) ?? initial);
  }
  return ofThisTab.get(name);
}

function keepInTab(name, value) {
  ofThisTab.set(name, value);
  unlessRefused(() => sessionStorage.setItem(keyOf([name]), JSON.stringify(value)));
}

export const unsent = () => tabSetting("message", "");

export function storeUnsent(text) {
  if (text || setting("message") === unsent()) storeSetting("message", text); // another tab's is not cleared
  keepInTab("message", text);
}

// Conversations

export const current = () => tabSetting("conversation", conversations()[0] ?? Date.now());

export function open(conversation) {
  keepInTab("conversation", conversation);
  storeSetting("conversation", conversation);
}

// Those with a turn or a persona of their own, the latest first.
export function conversations() {
  const ids = [...paths("turn"), ...paths("persona")].map(([, id]) => id);
  return [...new Set(ids)].sort(ascending).reverse();
}

function openNew(text, opening) {
  const conversation = idAfter([...conversations(), current()]);
  storePersona(conversation, text);
  if (opening) set(opening, "opening", conversation);
  open(conversation);
}

export const openWithSamePersona = () => openNew(persona(current()), get("opening", current()));

export function openWithFile({ persona: text, ...card }) {
  const hasCard = card.greetings.length > 0 || Object.keys(card.additions).length > 0;
  const id = idAfter(paths("card").map(([, each]) => each));
  if (hasCard) set(card, "card", id);
  openNew(text, hasCard && { card: id, greeting: 0 });
}

export function deleteConversation(conversation) {
  dropCard(conversation);
  const own = paths().filter(([kind, id]) => id === conversation && kind !== "card");
  for (const path of own) remove(...path);
  for (const [key, value] of [...unstored]) set(JSON.parse(value), ...JSON.parse(key.slice(PREFIX.length))); // there may be room now
  open(conversations()[0] ?? idAfter([conversation]));
}

export const persona = (conversation) => get("persona", conversation) ?? SAMPLE_PERSONA;
export const storePersona = (conversation, text) => set(text, "persona", conversation);

// With `shown`, the number of its greeting in this conversation.
export function card(conversation) {
  const opening = get("opening", conversation);
  const stored = opening && get("card", opening.card);
  return stored && { ...stored, shown: opening.greeting };
}

export function showGreeting(conversation, greeting) {
  set({ ...get("opening", conversation), greeting }, "opening", conversation);
}

export function dropCard(conversation) {
  const id = get("opening", conversation)?.card;
  remove("opening", conversation);
  if (!paths("opening").some((path) => get(...path).card === id)) remove("card", id);
}

// Turns, each {conversation, id, asked}

const turnIds = (conversation) => paths("turn", conversation).map(([, , id]) => id).sort(ascending);
export const turns = (conversation) => turnIds(conversation).map((id) => ({ conversation, id, asked: get("turn", conversation, id) }));
export const firstAsked = (conversation) => get("turn", conversation, turnIds(conversation)[0]);

export function addTurn(conversation, asked) {
  const id = idAfter(turnIds(conversation));
  set(asked, "turn", conversation, id);
  return { conversation, id, asked };
}

export const answer = (turn, column) => get("answer", turn.conversation, turn.id, column);
export const storeAnswer = (turn, column, value) => set(value, "answer", turn.conversation, turn.id, column);
export const answeredColumns = (conversation) => [...new Set(paths("answer", conversation).map((path) => path.at(-1)))].sort();

export const edit = (turn, column) => get("edit", turn.conversation, turn.id, column);
export const storeEdit = (turn, column, value) => set(value, "edit", turn.conversation, turn.id, column);
export const dropEdit = (turn, column) => remove("edit", turn.conversation, turn.id, column);
