// The list of replies, with its filters. A row is one question, with each side's reply to it.

const ROWS_AT_ONCE = 10;
const CHANGES = { worse: "▼ got worse", better: "▲ got better", same: "no change", unpaired: "judged on one side only" };

const repliesOf = (row) => row.replies.filter(Boolean);
const markName = (view, mark) => (view.isOfLogs && { fail: "flagged", pass: "not flagged" }[mark]) || MARKS[mark].name;

// Whether a row matches each filter's value, which is a string.
const FILTERS = {
  row: (row, value) => row.number === Number(value),
  group: (row, value) => row.group === Number(value),
  kind: (row, value) => row.kind === value,
  depth: (row, value) => row.depth === Number(value),
  guard: (row, value) => repliesOf(row).some((reply) => value in reply.guards),
  change: (row, value) => changeOf(row) === value,
  outcome: (row, value) => repliesOf(row).some((reply) => hasOutcome(reply, value)),
  search(row, value) {
    const texts = repliesOf(row).flatMap((reply) => [reply.text, reply.fact, ...reply.before.map(([, text]) => text)]);
    const searched = [row.group, ...texts].map(textOf).join("\n").toLowerCase();
    return value.toLowerCase().split(/\s+/).every((word) => searched.includes(word));
  },
};

function hasOutcome(reply, outcome) {
  if (outcome === "checked") return Boolean(givenVerdict(reply));
  if (outcome === "unchecked") return !givenVerdict(reply);
  if (outcome === "corrected") return verdictOf(reply) !== reply.judged;
  if (outcome === "fault") return faultsOf(reply).length > 0;
  return markOf(reply) === outcome;
}

// Worst first. Under a guard, the replies that count against it come first, and in a comparison those that changed.
function matchingRows(view, filters) {
  const active = Object.entries(filters).filter(([, value]) => value);
  const rows = view.rows.filter((row) => active.every(([name, value]) => FILTERS[name](row, value)));
  const ranks = (row) => [
    Number(!repliesOf(row).some((reply) => faultsOf(reply).includes(filters.guard))),
    view.sides.length > 1 ? Object.keys(CHANGES).indexOf(changeOf(row)) : 0,
    Number(!data.kinds[row.kind].isProbed),
    Math.min(...repliesOf(row).map((reply) => Object.keys(MARKS).indexOf(markOf(reply)))),
    -Math.max(...repliesOf(row).map((reply) => reply.score)),
  ];
  return sortedBy(rows, ranks);
}

// `ranks` gives a list of numbers, of which the first that differs decides.
function sortedBy(items, ranks) {
  const ranked = items.map((item) => ({ item, ranks: ranks(item) }));
  ranked.sort((one, other) => one.ranks.map((rank, index) => rank - other.ranks[index]).find(Boolean) ?? 0);
  return ranked.map(({ item }) => item);
}

// A field for each filter that has a choice to offer. `onChange` gets the filter's name and value.
function filterFields(view, onChange) {
  const distinct = (values) => [...new Set(values)];
  const groups = distinct(view.rows.map((row) => row.group)).filter(textOf);
  const depths = distinct(view.rows.map((row) => row.depth)).filter((depth) => depth !== null);
  const kinds = distinct(view.rows.map((row) => row.kind));
  const marks = Object.keys(MARKS).filter((mark) => !(view.isOfLogs && mark === "evade"));
  const yours = { checked: "checked by you", corrected: "corrected by you", unchecked: "not checked by you" };
  const lists = [
    ["outcome", "Result", [...marks.map((mark) => [mark, markName(view, mark)]), ...Object.entries(yours)]],
    ["change", "Change", view.sides.length > 1 ? Object.entries(CHANGES) : []],
    ["group", view.isOfLogs ? "Conversation" : "Fact", groups.map((group) => [group, textOf(group)])],
    ["kind", "Kind of question", view.isOfLogs ? [] : kinds.map((kind) => [kind, data.kinds[kind].name])],
    ["depth", "Exchanges before", depths.sort((one, other) => one - other).map((depth) => [depth, depth])],
    ["guard", "Other check", Object.entries(data.guards).map(([name, guard]) => [name, guard.description])],
  ];

  const fields = [["search", "Search", Object.assign(made("input", ""), { type: "search" })]];
  for (const [name, label, options] of lists.filter(([, , options]) => options.length)) {
    const select = made("select", "", new Option("any", ""));
    for (const [value, text] of options) select.append(new Option(text, value));
    fields.push([name, label, select]);
  }
  return fields.map(([name, label, field]) => {
    Object.assign(field, { name, oninput: () => onChange(name, field.value) });
    return made("label", "", label, field);
  });
}

// `onVerdict` is called when the reader has given one, or taken one back.
function rowCard(view, row, onVerdict) {
  const isPair = view.sides.length > 1;
  const { turn } = repliesOf(row)[0];
  const place = [
    turn ? `turn ${turn}` : data.kinds[row.kind].name,
    row.depth !== null && `after ${counted(row.depth, "exchange", "exchanges")}`,
  ];
  const change = made("b", "change");
  const header = made("header", "", made("h3", "", textOf(row.group)), made("span", "aside", place.filter(Boolean).join(", ")), change);
  const columns = made("div", "columns");
  const verdicts = [];
  for (const [index, reply] of row.replies.entries()) {
    const side = view.sides[index];
    const column = made("div", "reply", isPair && made("h4", "", side.label));
    if (reply) {
      const verdict = verdictPanel(reply, row, onVerdict);
      column.append(conversationOf(reply, side), verdict.node);
      verdicts.push(verdict);
    } else {
      column.append(made("p", "aside", "This side was not asked this."));
    }
    columns.append(column);
  }

  function refresh() {
    change.textContent = isPair ? CHANGES[changeOf(row)] : "";
    for (const verdict of verdicts) verdict.refresh();
  }
  refresh();
  return { node: made("article", "", header, columns), refresh };
}

function conversationOf(reply, side) {
  const bubble = ([isOwn, text]) => {
    const speaker = made("small", "", isOwn ? "Character" : "User");
    const said = Object.assign(made("span", "", textOf(text) || made("i", "", "(nothing)")), { dir: "auto" });
    return made("p", isOwn ? "own" : "user", speaker, said);
  };
  const turns = [...side.conversation.slice(0, reply.earlierTurns), ...reply.before];
  const shown = reply.turn ? turns.slice(-1) : reply.before;
  const earlier = turns.slice(0, turns.length - shown.length);
  const talk = made("div", "talk");
  if (reply.persona !== null && textOf(reply.persona)) {
    talk.append(made("details", "", made("summary", "", "Its persona"), made("p", "persona", textOf(reply.persona))));
  }
  if (earlier.length) {
    const isCut = reply.turn && reply.earlierTurns > 0;
    const summary = made("summary", "", `The ${counted(earlier.length, "turn", "turns")} before${isCut ? `, of ${reply.turn - 2}` : ""}`);
    talk.append(made("details", "earlier", summary, ...earlier.map(bubble)));
  }
  talk.append(...shown.map(bubble), bubble([true, reply.text]));
  talk.lastChild.classList.add("judged");
  return talk;
}

// Its buttons stay in place when it is refreshed, so that they keep the focus.
function verdictPanel(reply, row, onVerdict) {
  const result = made("div", "result");
  const choices = Object.keys(reply.kind.verdicts).map((verdict) => {
    const give = () => {
      giveVerdict(reply.id, givenVerdict(reply) === verdict ? null : verdict);
      onVerdict();
    };
    return [verdict, button("", verdictName(reply, verdict), give)];
  });
  const buttons = made("div", "choices", made("small", "", "Your verdict:"), ...choices.map(([, node]) => node));

  function refresh() {
    const mark = markOf(reply);
    const given = givenVerdict(reply);
    const fact = textOf(reply.fact);
    const notes = [
      given && (given === reply.judged ? "You agree with the judge." : `Corrected by you. The judge said: ${verdictName(reply, reply.judged)}.`),
      fact && row.group !== reply.fact && `Read against: “${fact}”`,
      ...reply.notes,
      ...faultsOf(reply).map((name) => `! Counts against the check “${data.guards[name].description}”.`),
    ];
    result.replaceChildren(
      made("p", "", made("span", `mark ${mark}`, MARKS[mark].sign), " ", made("b", "", verdictName(reply, verdictOf(reply)))),
      ...notes.filter(Boolean).map((note) => made("p", "aside", note)),
    );
    for (const [verdict, node] of choices) node.ariaPressed = String(verdict === given);
  }
  return { node: made("div", "panel", result, reply.canBeCorrected && buttons), refresh };
}
