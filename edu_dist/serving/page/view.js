// Elements. Text from users and models goes into them as text nodes alone, so it stays text.

export const element = (id) => document.getElementById(id);

export function made(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter(Boolean));
  return node;
}

export function button(className, label, action, disabled = false) {
  return Object.assign(made("button", className, label), { type: "button", onclick: action, disabled });
}

export function showText(node, text) {
  node.textContent = text;
  node.hidden = !text;
}

// `options` are pairs of a value and a label. A list that has not changed is left alone, since it may be open.
export function showOptions(select, options, chosen) {
  const wanted = options.map(([value, label]) => new Option(label, value));
  const isSame = wanted.length === select.length && wanted.every((option, index) => option.isEqualNode(select[index]));
  if (!isSame) select.replaceChildren(...wanted);
  if (select.value !== String(chosen)) select.value = chosen;
}

const contradictions = (sentences = []) => sentences.map((sentence) => `Contradicts “${sentence}”`);

function notes({ version, error, progress, isStopped, isAsked, isLeftOut }) {
  const unfinished = error ?? (isStopped ? "Stopped." : version ? "Not finished." : "No reply came.");
  if (!version) return isAsked ? [unfinished, isLeftOut && "This message is left out of the model’s history."] : ["Not asked."];
  return [
    ...contradictions(version.contradicts),
    progress,
    version.isEdited && "Edited by you.",
    version.draft && !version.isEdited && "A substitute, chosen by the judge. It is not the model’s first reply.",
    version.isCut && "Cut off at the length limit.",
    version.isUnfinished && progress === undefined && !error && unfinished,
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

// `keep` is given the text at every keystroke.
export function editorCard(name, { keep, save, cancel }) {
  const editor = Object.assign(made("textarea", "editor"), { ariaLabel: `The reply of ${name}`, oninput: () => keep(editor.value) });
  const controls = [button("save", "Save", () => save(editor.value.trim())), button("cancel", "Cancel", cancel)];
  return made("div", "reply", made("div", "name", name), editor, made("div", "controls", ...controls));
}

export function greetingCard({ name, greetings, shown }, showNext) {
  const next = greetings.length > 1 && button("", `Greeting ${shown + 1} of ${greetings.length}`, showNext);
  const note = made("p", "note", `${name ? `${name}’s` : "The"} greeting, from the card.`);
  return made("section", "greeting", made("p", "text", greetings[shown]), note, made("div", "controls", next));
}

// On a wide screen the conversation scrolls, and on a phone the page does. Whoever has scrolled up is left there.
export function keepingToEnd(scroller, change, always = false) {
  const scrolled = [scroller, document.scrollingElement];
  const wasAtEnd = scrolled.every((each) => each.scrollHeight - each.scrollTop - each.clientHeight < 40);
  change();
  if (wasAtEnd || always) for (const each of scrolled) each.scrollTop = each.scrollHeight;
}
