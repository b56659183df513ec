// The conversation in the browser's storage, which all tabs share. Each setting, turn and answer has a key of its own,
// so that no tab writes over what another has stored.
//
// A turn is {id, asked}; its id is the time at which it was asked. An answer is {versions, shown}, and a version is
// {text, persona, contradicts, draft, isCut, isEdited, isUnfinished}. `draft` is what a substitute took the place of.

const PREFIX = "edu-dist 2/"; // 2 is the format's version
const FIRST_FORMAT = "edu-dist conversation";
const unstored = new Map(); // what the browser has refused, for as long as the page is open

export const hasUnstored = () => unstored.size > 0;

function get(...path) {
  const key = PREFIX + JSON.stringify(path);
  try {
    return JSON.parse(unstored.get(key) ?? localStorage.getItem(key));
  } catch {
    return null;
  }
}

function set(value, ...path) {
  const key = PREFIX + JSON.stringify(path);
  try {
    localStorage.setItem(key, JSON.stringify(value));
    unstored.delete(key);
  } catch {
    unstored.set(key, JSON.stringify(value));
  }
}

function storedKeys() {
  try {
    return Object.keys(localStorage);
  } catch {
    return [];
  }
}

function paths() {
  const keys = new Set([...storedKeys(), ...unstored.keys()].filter((key) => key.startsWith(PREFIX)));
  return [...keys].map((key) => JSON.parse(key.slice(PREFIX.length)));
}

export const setting = (name) => get("setting", name);
export const storeSetting = (name, value) => set(value, "setting", name);
export const answer = (turn, column) => get("answer", turn.id, column);
export const storeAnswer = (turn, column, value) => set(value, "answer", turn.id, column);

const turnIds = () => paths().filter(([kind]) => kind === "turn").map(([, id]) => id).sort((a, b) => a - b);
const lastCleared = () => setting("cleared") ?? 0;

export function turns() {
  return turnIds().filter((id) => id > lastCleared()).map((id) => ({ id, asked: get("turn", id) }));
}

export function addTurn(asked) {
  const id = Math.max(Date.now(), lastCleared() + 1, (turnIds().at(-1) ?? 0) + 1);
  set(asked, "turn", id);
  return { id, asked };
}

export function answeredColumns() {
  const answers = paths().filter(([kind, id]) => kind === "answer" && id > lastCleared());
  return [...new Set(answers.map(([, , column]) => column))].sort();
}

// The turns stay until the next time, so that this can be undone.
export function clear() {
  for (const path of paths().filter(([kind, id]) => kind !== "setting" && id <= lastCleared())) {
    const key = PREFIX + JSON.stringify(path);
    if (!unstored.delete(key)) localStorage.removeItem(key);
  }
  storeSetting("cleared", turnIds().at(-1));
}

export const canRestore = () => turnIds().some((id) => id <= lastCleared());
export const restore = () => storeSetting("cleared", 0);

export function migrate() {
  if (!storedKeys().includes(FIRST_FORMAT)) return;
  const stored = JSON.parse(localStorage.getItem(FIRST_FORMAT));
  storeSetting("persona", stored.persona);
  storeSetting("showsD", stored.showsD);
  for (const [index, { asked, persona, replies }] of stored.turns.entries()) {
    const turn = { id: index + 1 };
    set(asked, "turn", turn.id);
    for (const [column, { text, contradicts, error, waiting }] of Object.entries(replies)) {
      const version = { text, persona, contradicts, isUnfinished: Boolean(error || waiting) };
      storeAnswer(turn, column, { versions: [version], shown: 0 });
    }
  }
  if (!hasUnstored()) localStorage.removeItem(FIRST_FORMAT);
}
