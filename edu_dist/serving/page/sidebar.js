// Beside the conversation: the list of conversations, the persona, the settings and the downloads.

import { conversationRows, countPairs, countReplies, offerFile, preferenceRows } from "./downloads.js";
import * as server from "./server.js";
import * as storage from "./storage.js";
import { element, showOptions, showText } from "./view.js";

const TITLE_CHARACTERS = 60;

const counted = (count, one, many) => `${count} ${count === 1 ? one : many}`;
const downloaded = () => (element("download-all").checked ? storage.conversations().reverse() : [storage.current()]);
const total = (count) => downloaded().reduce((sum, each) => sum + count(each, element("download-model").value), 0);

function titleOf(conversation) {
  const title = storage.firstAsked(conversation) ?? `No messages yet: ${storage.persona(conversation)}`;
  return [...title.slice(0, 2 * TITLE_CHARACTERS)].slice(0, TITLE_CHARACTERS).join("");
}

function describe({ name, greetings, additions }) {
  const parts = [
    greetings.length > 0 && "a greeting",
    additions.lore && counted(additions.lore.length, "lore entry", "lore entries"),
    (additions.depth_prompt || additions.post_history) && "instructions",
  ];
  return `${name ? `${name}’s` : "The"} card adds ${new Intl.ListFormat("en").format(parts.filter(Boolean))}.`;
}

// `columns` are the names of those on the screen.
export function showSidebar(columns) {
  const current = storage.current();
  const stored = storage.conversations();
  const listed = stored.includes(current) ? stored : [current, ...stored];
  showOptions(element("conversations"), listed.map((id) => [id, titleOf(id)]), current);
  element("new").disabled = storage.firstAsked(current) === null;
  element("delete").disabled = !stored.includes(current);

  const values = { persona: storage.persona(current), length: storage.setting("length") ?? "" };
  for (const [id, value] of Object.entries(values)) if (element(id).value !== value) element(id).value = value;
  element("decoders").checked = Boolean(storage.setting("showsD"));
  const card = storage.card(current);
  element("card-adds").hidden = !card;
  element("card-summary").textContent = card ? describe(card) : "";

  const elsewhere = element("download-all").checked ? stored.flatMap(storage.answeredColumns) : [];
  const names = [...new Set([...columns, ...elsewhere])];
  const chosen = storage.setting("downloaded");
  showOptions(element("download-model"), names.map((name) => [name, name]), names.includes(chosen) ? chosen : names[0]);
  const [replies, pairs] = [total(countReplies), total(countPairs)];
  element("download").textContent = `Download ${counted(replies, "reply", "replies")}`;
  element("download").disabled = !replies;
  element("download-pairs").textContent = `Download ${counted(pairs, "preference pair", "preference pairs")}`;
  element("download-pairs").disabled = !pairs;
}

// A file starts a conversation of its own, so the persona that was typed stays with the one before.
async function load(file) {
  const hadOwn = storage.conversations().includes(storage.current());
  try {
    storage.openWithFile(await server.personaIn(file));
    showText(element("card-notice"), hadOwn ? "This is a new conversation. Your earlier persona is in the list above." : "");
  } catch (error) {
    showText(element("card-problem"), error.isUnreachable ? "The file was not read: the server was away." : error.message);
    element("card-problem").scrollIntoView({ block: "nearest" });
  }
}

export function clearFileMessages() {
  for (const id of ["card-problem", "card-notice"]) showText(element(id), "");
}

// `show` draws the page anew, and scrolls to the conversation's end if it is given true.
export function wireSidebar(show) {
  const on = (id, event, action, goesToEnd = false) =>
    element(id).addEventListener(event, async ({ target }) => {
      clearFileMessages();
      await action(target);
      show(goesToEnd);
      if (target.disabled || !target.checkVisibility()) element("message").focus({ preventScroll: true });
    });
  const download = (name, rows) => offerFile(name, downloaded().flatMap((each) => rows(each, element("download-model").value)));

  on("conversations", "change", ({ value }) => storage.open(Number(value)), true);
  on("new", "click", storage.openWithSamePersona);
  on("delete", "click", () => confirm("Delete this conversation and its persona for good?") && storage.deleteConversation(storage.current()));
  on("card", "change", async (input) => {
    if (input.files.length) await load(input.files[0]);
    input.value = "";
  });
  on("drop-card", "click", () => storage.dropCard(storage.current()));
  on("decoders", "change", ({ checked }) => storage.storeSetting("showsD", checked));
  on("download-model", "change", ({ value }) => storage.storeSetting("downloaded", value));
  on("download-all", "change", () => {});
  on("download", "click", () => download("conversation.jsonl", conversationRows));
  on("download-pairs", "click", () => download("preferences.jsonl", preferenceRows));
  element("persona").addEventListener("input", ({ target }) => storage.storePersona(storage.current(), target.value));
  element("length").addEventListener("input", ({ target }) => storage.storeSetting("length", target.value));
}
