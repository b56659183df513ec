// Moves what earlier versions of the page stored into today's format. An old key goes only once its content is stored.

import { set, storeSetting, storedKeys } from "./storage.js";

const FIRST_FORMAT = "edu-dist conversation";
const SECOND_FORMAT = "edu-dist 2/";
const SECOND_CLEARED = `${SECOND_FORMAT}["setting","cleared"]`;
// Their ids as conversations: the one that was on the screen, and the one that Undo would have brought back.
const SHOWN = 2;
const CLEARED = 1;

const stored = (key) => JSON.parse(localStorage.getItem(key));

export function migrate() {
  if (storedKeys().includes(FIRST_FORMAT)) fromFirstFormat();
  const keys = storedKeys().filter((key) => key.startsWith(SECOND_FORMAT));
  if (keys.length) fromSecondFormat(keys);
}

// One key for everything.
function fromFirstFormat() {
  const { persona, showsD, turns } = stored(FIRST_FORMAT);
  const results = [set(persona, "persona", SHOWN), storeSetting("showsD", showsD), storeSetting("conversation", SHOWN)];
  for (const [index, turn] of turns.entries()) {
    results.push(set(turn.asked, "turn", SHOWN, index + 1));
    for (const [column, { text, contradicts, error, waiting }] of Object.entries(turn.replies)) {
      const version = { text, persona: turn.persona, contradicts, isUnfinished: Boolean(error || waiting) };
      results.push(set({ versions: [version], shown: 0 }, "answer", SHOWN, index + 1, column));
    }
  }
  if (results.every(Boolean)) localStorage.removeItem(FIRST_FORMAT);
}

// A key for each setting, turn and answer. The turns up to the id `cleared` had been reset.
function fromSecondFormat(keys) {
  const cleared = stored(SECOND_CLEARED) ?? 0;
  let lastCleared = { id: 0 };
  let isAllMoved = true;
  for (const key of keys.filter((each) => each !== SECOND_CLEARED)) {
    const [kind, id, ...column] = JSON.parse(key.slice(SECOND_FORMAT.length));
    const value = stored(key);
    const path = kind !== "setting" ? [kind, id <= cleared ? CLEARED : SHOWN, id, ...column] : id === "persona" ? [id, SHOWN] : [kind, id];
    if (kind === "answer" && id <= cleared && id > lastCleared.id) lastCleared = { id, persona: value.versions[value.shown].persona };
    if (set(value, ...path)) localStorage.removeItem(key);
    else isAllMoved = false;
  }
  if (lastCleared.id) set(lastCleared.persona, "persona", CLEARED);
  storeSetting("conversation", SHOWN);
  if (isAllMoved) localStorage.removeItem(SECOND_CLEARED);
}
