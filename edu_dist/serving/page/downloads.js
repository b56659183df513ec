// One model's conversation as training data, in layouts that `edu-dist prepare` reads.

import { exchangeMessages, exchanges, isWhole, message, openingMessages, promptFor } from "./history.js";

const isGood = (version) => isWhole(version) && Boolean(version.text) && !version.isCut && !version.contradicts?.length;
const goodExchanges = (conversation, column) => exchanges(conversation, column).filter(({ version }) => isGood(version));

// What the shown reply was preferred to: its other versions under the same persona, and drafts that the judge replaced.
function rejectedTexts({ answer, version }) {
  const others = answer.versions.filter((each) => isWhole(each) && each.persona === version.persona);
  const texts = new Set(others.flatMap((each) => [each.text, each.draft?.text]));
  return [...texts].filter((text) => text && text !== version.text);
}

export const countReplies = (conversation, column) => goodExchanges(conversation, column).length;
export const countPairs = (conversation, column) => goodExchanges(conversation, column).flatMap(rejectedTexts).length;

// A row for each persona that good replies were written under. Every other reply in it has weight 0, and is not learned.
export function conversationRows(conversation, column) {
  const all = exchanges(conversation, column);
  const personas = new Set(goodExchanges(conversation, column).map(({ version }) => version.persona));
  return [...personas].map((persona) => {
    const isLearned = ({ version }) => isGood(version) && version.persona === persona;
    const weighted = (messages, weight) => messages.map((each) => (each.role === "assistant" ? { ...each, weight } : each));
    const said = all.slice(0, all.findLastIndex(isLearned) + 1).flatMap((each) => weighted(exchangeMessages(each), Number(isLearned(each))));
    return { id: column, messages: [...weighted(openingMessages(conversation, persona), 0), ...said] };
  });
}

export function preferenceRows(conversation, column) {
  return goodExchanges(conversation, column).flatMap((exchange) =>
    rejectedTexts(exchange).map((rejected) => ({
      id: column,
      prompt: promptFor(exchange.turn, column, exchange.version.persona),
      chosen: [message("assistant", exchange.version.text)],
      rejected: [message("assistant", rejected)],
    })),
  );
}

export function offerFile(name, rows) {
  const file = new Blob(rows.map((row) => `${JSON.stringify(row)}\n`), { type: "application/jsonl" });
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}
