// What is shown, and what each click changes.

const MOST_PRINTED = 200; // replies, and lines of marks

let view = null;
let filters = {};
let found = []; // the rows that matched when the filters last changed, so a reply stays in place once it is corrected
let cards = [];
let groupLimit = GROUPS_AT_ONCE;
let wayBack = null; // {show, top}: what opened the replies, and where the page stood

function showView(number) {
  view = data.views[number];
  for (const [index, section] of document.querySelectorAll(".view").entries()) section.hidden = index !== number;
  for (const [index, tab] of document.querySelectorAll("[data-view]").entries()) tab.ariaPressed = String(index === number);
  groupLimit = GROUPS_AT_ONCE;
  showMarks();
  element("filters").replaceChildren(...filterFields(view, (name, value) => filterBy({ ...filters, row: "", [name]: value })));
  filterBy({});
}

function showMarks(limit = groupLimit) {
  const showMore = () => {
    groupLimit *= 4;
    showMarks();
  };
  element("marks").replaceChildren(...marksSection(view, limit, showMore));
}

function filterBy(wanted) {
  filters = Object.fromEntries(Object.entries(wanted).map(([name, value]) => [name, String(value)]));
  for (const field of element("filters").querySelectorAll("[name]")) {
    if (field.value !== (filters[field.name] ?? "")) field.value = filters[field.name] ?? "";
  }
  element("clear").hidden = !Object.values(filters).some(Boolean);
  found = matchingRows(view, filters);
  showCards(0);
  showCards(ROWS_AT_ONCE);
}

// The first `count` of the rows that were found.
function showCards(count) {
  for (const card of cards.splice(count)) card.node.remove();
  for (const row of found.slice(cards.length, count)) {
    cards.push(rowCard(view, row, showVerdicts));
    element("cards").append(cards.at(-1).node);
  }
  const all = view.sides.length > 1 ? counted(found.length, "pair", "pairs") : counted(found.length, "reply", "replies");
  element("found").textContent = cards.length < found.length ? `The first ${cards.length} of ${all}, worst first.` : `${all}.`;
  element("more").hidden = cards.length === found.length;
}

function showVerdicts() {
  for (const card of cards) card.refresh();
  showMarks();
  showAgreement();
}

function openReplies(source) {
  wayBack = { show: source.dataset.show, top: scrollY };
  filterBy(JSON.parse(source.dataset.show));
  element("back").hidden = false;
  element("replies").focus({ preventScroll: true });
  element("replies").scrollIntoView();
}

function goBack() {
  const sources = [...document.querySelectorAll("[data-show]")];
  sources.find((each) => each.dataset.show === wayBack.show && !each.closest("[hidden]"))?.focus({ preventScroll: true });
  element("back").hidden = true;
  scrollTo({ top: wayBack.top });
}

function preparePrint() {
  const count = cards.length;
  showMarks(Math.max(groupLimit, MOST_PRINTED));
  const isFiltered = !element("clear").hidden;
  if (isFiltered) showCards(Math.max(count, MOST_PRINTED));
  const restore = () => {
    showMarks();
    showCards(count);
  };
  addEventListener("afterprint", restore, { once: true });
}

document.addEventListener("click", ({ target }) => {
  const source = target.closest("[data-show]");
  if (source) openReplies(source);
  if (target.dataset.view) showView(Number(target.dataset.view));
});
document.addEventListener("keydown", (event) => {
  if (event.target.matches(".point") && ["Enter", " "].includes(event.key)) {
    event.preventDefault();
    openReplies(event.target);
  }
});
element("clear").onclick = () => filterBy({});
element("back").onclick = goBack;
element("more").onclick = () => showCards(cards.length + 5 * ROWS_AT_ONCE);
element("save").onclick = saveCorrections;
addEventListener("beforeprint", preparePrint);
addEventListener("beforeunload", (event) => {
  if (mayBeLost && pending.size) event.preventDefault();
});
// Another tab of this report has given a verdict.
addEventListener("storage", () => {
  loadVerdicts();
  showVerdicts();
});

for (const { rows } of data.views) rows.forEach((row, number) => Object.assign(row, { number }));
indexReplies();
loadVerdicts();
showView(0);
showAgreement();
