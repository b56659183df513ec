// A conversation as one model sees it: the greeting, the user's messages, and its own replies as they are shown.

import * as storage from "./storage.js";

// The server's limits on a request.
const MAX_CHARACTERS = 100_000;
const MAX_MESSAGES = 1000;

export const isWhole = (version) => Boolean(version && !version.isUnfinished);
export const shownVersion = (answer) => answer?.versions[answer.shown];

// A reply that was stopped counts, as far as it got. A message that failed does not, or it would fail every later one.
export function isInHistory(answer) {
  const version = shownVersion(answer);
  return Boolean(answer && (version?.text || isWhole(version) || !answer.error));
}

// Each {turn, answer, version}.
export function exchanges(conversation, column) {
  const all = storage.turns(conversation).map((turn) => ({ turn, answer: storage.answer(turn, column) }));
  return all.filter(({ answer }) => isInHistory(answer)).map((each) => ({ ...each, version: shownVersion(each.answer) }));
}

export const message = (role, content) => ({ role, content });

export function openingMessages(conversation, persona) {
  const card = storage.card(conversation);
  const greeting = card?.greetings[card.shown];
  return [message("system", persona), ...(greeting ? [message("assistant", greeting)] : [])];
}

export function exchangeMessages({ turn, version }) {
  return [message("user", turn.asked), ...(version?.text ? [message("assistant", version.text)] : [])];
}

// What the reply to a turn is written from.
export function promptFor(turn, column, persona) {
  const earlier = exchanges(turn.conversation, column).filter((each) => each.turn.id < turn.id);
  return [...openingMessages(turn.conversation, persona), ...earlier.flatMap(exchangeMessages), message("user", turn.asked)];
}

// Without the oldest turns, if they would take a request past the limits. The persona and the last message always stay.
export function withinLimits([system, ...turns]) {
  let start = turns.length - 1;
  let characters = system.content.length + turns[start].content.length;
  while (start > 0 && turns.length - start < MAX_MESSAGES - 1) {
    characters += turns[start - 1].content.length;
    if (characters > MAX_CHARACTERS) break;
    start -= 1;
  }
  if (start > 0 && turns[start].role === "assistant") start += 1; // so that the user still speaks first
  return [system, ...turns.slice(start)];
}

// Whole versions are never dropped, and an unfinished one is not shown in the place of a whole one.
export function storeVersion(turn, column, version) {
  const { versions = [], shown = 0 } = storage.answer(turn, column) ?? {};
  const whole = versions.filter(isWhole);
  const keepsShown = !isWhole(version) && isWhole(versions[shown]);
  storage.storeAnswer(turn, column, { versions: [...whole, version], shown: keepsShown ? shown : whole.length });
}

// Why a request gave no whole reply, as {error} or {isStopped}. A whole version that is on show needs no excuse.
export function storeOutcome(turn, column, outcome) {
  const { versions = [], shown = 0 } = storage.answer(turn, column) ?? {};
  if (!isWhole(versions[shown])) storage.storeAnswer(turn, column, { versions, shown, ...outcome });
}
