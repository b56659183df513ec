// Elements. Text from users and models goes into them as text nodes alone, so it stays text.

export function made(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter(Boolean));
  return node;
}

export function button(label, action, disabled = false) {
  return Object.assign(made("button", "", label), { type: "button", onclick: action, disabled });
}

const contradictions = (sentences = []) => sentences.map((sentence) => `Contradicts “${sentence}”`);

function notes({ version, error, progress }) {
  if (!version) return [error ?? "Not asked."];
  return [
    ...contradictions(version.contradicts),
    progress,
    version.isEdited && "Edited by you.",
    version.draft && !version.isEdited && "A substitute, chosen by the judge. It is not the model’s first reply.",
    version.isCut && "Cut off at the length limit.",
    version.isUnfinished && progress === undefined && !error && "Not finished.",
    !version.text && !version.isUnfinished && "An empty reply.",
    error,
  ];
}

// `progress` is defined while the reply is being written, and may say what is going on.
export function replyCard(name, state, controls) {
  const { version, error, progress } = state;
  const draft = version?.draft;
  const card = made(
    "div",
    "reply",
    made("div", "name", name),
    draft && made("p", "draft", made("s", "", draft.text), ["", ...contradictions(draft.contradicts)].join("\n")),
    made("p", "text", version?.text),
    made("p", "note", notes(state).filter(Boolean).join("\n")),
    made("div", "controls", ...controls),
  );
  card.setAttribute("aria-busy", progress !== undefined);
  card.classList.toggle("failed", Boolean(error));
  card.classList.toggle("contradicts", Boolean(version?.contradicts?.length));
  return card;
}

export function editorCard(name, text, save, cancel) {
  const editor = Object.assign(made("textarea", "editor"), { value: text, ariaLabel: `The reply of ${name}` });
  const controls = [button("Save", () => save(editor.value.trim())), button("Cancel", cancel)];
  return made("div", "reply", made("div", "name", name), editor, made("div", "controls", ...controls));
}

// On a wide screen the conversation scrolls, and on a phone the page does. Whoever has scrolled up is left there.
export function keepingToEnd(scroller, change, always = false) {
  const scrolled = [scroller, document.scrollingElement];
  const wasAtEnd = scrolled.every((each) => each.scrollHeight - each.scrollTop - each.clientHeight < 40);
  change();
  if (wasAtEnd || always) for (const each of scrolled) each.scrollTop = each.scrollHeight;
}

export function offerFile(name, rows) {
  const file = new Blob(rows.map((row) => `${JSON.stringify(row)}\n`), { type: "application/jsonl" });
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}
