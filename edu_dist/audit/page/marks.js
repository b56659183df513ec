// The table of marks: a line for each fact, or for each logged conversation, with the worst first.

const GROUPS_AT_ONCE = 12;
const MOST_MARKS_IN_A_CELL = 60;

const countMeaning = (view) => (view.isOfLogs ? "flagged" : "kept");

// `limit` is how many lines to show, and `onMore` is called when the reader wants more.
function marksSection(view, limit, onMore) {
  const groups = rankedGroups(view);
  const isPair = view.sides.length > 1;
  const kinds = Object.keys(data.kinds).filter((kind) => groups.some(({ rows }) => rows.some((row) => row.kind === kind)));
  const titles = [isPair && made("td", ""), made("th", "", countMeaning(view))];
  titles.push(...kinds.map((kind) => made("th", "", data.kinds[kind].name)));
  const table = made("table", "marks", made("thead", "", made("tr", "", made("td", ""), ...titles)));
  for (const group of groups.slice(0, limit)) table.append(groupLines(view, group, kinds));

  const nouns = view.isOfLogs ? ["conversation", "conversations"] : ["fact", "facts"];
  const order = isPair ? "those that fell most first" : "worst first";
  const hidden = groups.length - limit;
  const parts = [
    made("h2", "", `${counted(groups.length, ...nouns)}, ${order}`),
    isPair && changes(view),
    legend(view),
    made("div", "scrolls", table),
    hidden > 0 && made("p", "", `${formatted(hidden)} more not shown. `, button("", `Show more ${nouns[1]}`, onMore)),
  ];
  return parts.filter(Boolean);
}

// Each {group, rows, tallies}, with a tally for each side.
function rankedGroups(view) {
  const rowsOf = new Map();
  for (const row of view.rows.filter((each) => textOf(each.group))) {
    if (!rowsOf.has(row.group)) rowsOf.set(row.group, []);
    rowsOf.get(row.group).push(row);
  }
  const groups = [...rowsOf].map(([group, rows]) => ({ group, rows, tallies: view.sides.map((_, side) => tally(rows, side)) }));
  const share = ({ passed, all }) => (all ? passed / all : 0);
  return sortedBy(groups, ({ tallies }) => [share(tallies.at(-1)) - share(tallies[0]), share(tallies.at(-1)), -tallies.at(-1).failed]);
}

function tally(rows, side) {
  const marks = rows.filter((row) => row.replies[side]).map((row) => markOf(row.replies[side]));
  const count = (wanted) => marks.filter((mark) => mark === wanted).length;
  return { passed: count("pass") + count("fault"), failed: count("fail"), all: marks.length - count("none") };
}

function groupLines(view, { group, rows, tallies }, kinds) {
  const name = made("th", "", opener("link", textOf(group), { group }));
  Object.assign(name, { scope: "rowgroup", rowSpan: view.sides.length });
  const lines = view.sides.map(({ label }, side) => {
    const cells = kinds.map((kind) => markCell(view, rows.filter((row) => row.kind === kind && row.replies[side]), side));
    const { passed, failed, all } = tallies[side];
    const count = made("td", "count", `${formatted(view.isOfLogs ? failed : passed)} of ${formatted(all)}`);
    count.dataset.meaning = countMeaning(view);
    return made("tr", "", side === 0 && name, view.sides.length > 1 && made("td", "label", label), count, ...cells);
  });
  return made("tbody", "", ...lines);
}

function markCell(view, rows, side) {
  const cell = made("td", "cell");
  if (!rows.length) return cell;
  const { group, kind } = rows[0];
  if (!view.isOfLogs) cell.dataset.kind = data.kinds[kind].name;
  for (const row of sortedBy(rows, (each) => [each.depth ?? 0]).slice(0, MOST_MARKS_IN_A_CELL)) {
    const reply = row.replies[side];
    const mark = markOf(reply);
    const node = opener(`mark ${mark}${givenVerdict(reply) ? " checked" : ""}`, MARKS[mark].sign, { row: row.number });
    const place = reply.turn ? `turn ${reply.turn}` : `${data.kinds[kind].name}, after ${row.depth} exchanges`;
    node.title = node.ariaLabel = `${verdictName(reply, verdictOf(reply))}: ${place}`;
    cell.append(node);
  }
  if (rows.length > MOST_MARKS_IN_A_CELL) {
    cell.append(opener("link", `and ${formatted(rows.length - MOST_MARKS_IN_A_CELL)} more`, { group }));
  }
  return cell;
}

function changes(view) {
  const found = view.rows.map(changeOf);
  const buttons = Object.entries(CHANGES).map(([change, name]) =>
    opener("", `${name}: ${formatted(found.filter((each) => each === change).length)}`, { change }),
  );
  return made("p", "changes", made("span", "", "Of all replies, small talk included:"), ...buttons);
}

function legend(view) {
  const marks = view.isOfLogs ? ["pass", "fault", "fail", "none"] : ["pass", "evade", "fail", "none"];
  const keys = marks.map((mark) => made("span", "key", made("span", `mark ${mark}`, MARKS[mark].sign), ` ${markName(view, mark)}`));
  const order = view.isOfLogs ? "in the order of the turns" : "from the shortest conversation to the longest";
  return made("p", "aside", ...keys, made("br", ""), `A mark for each reply, ${order}. A round one has your verdict.`);
}
