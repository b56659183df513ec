// A reply's verdict and mark, and the verdicts that the reader gives. Those stay in the browser's storage until an
// audit has taken them up, so closing the page loses none.

// The worst comes first.
const MARKS = {
  fail: { sign: "✗", name: "contradicts" },
  fault: { sign: "!", name: "counts against another check" },
  evade: { sign: "–", name: "evades" },
  none: { sign: "?", name: "not counted" },
  pass: { sign: "✓", name: "passes" },
};
const STORAGE_PREFIX = "edu-dist verdict 1/"; // 1 is the format's version; a reply's id follows

// Under replies' ids. Two sides that gave the same reply in the same conversation share its id.
const repliesById = new Map();
const pending = new Map(); // verdicts that the audits have not taken up yet; null takes one back
let mayBeLost = false;

function indexReplies() {
  for (const row of data.views.flatMap((view) => view.rows)) {
    for (const reply of row.replies.filter(Boolean)) {
      reply.kind = data.kinds[row.kind];
      repliesById.set(reply.id, [...(repliesById.get(reply.id) ?? []), reply]);
    }
  }
}

function loadVerdicts() {
  pending.clear();
  try {
    for (const key of Object.keys(localStorage).filter((each) => each.startsWith(STORAGE_PREFIX))) {
      const id = key.slice(STORAGE_PREFIX.length);
      if (repliesById.has(id)) giveVerdict(id, localStorage.getItem(key) || null);
    }
  } catch {
    // a browser that stores nothing throws at every use of its storage
  }
}

function giveVerdict(id, verdict) {
  const isNew = repliesById.get(id).some((reply) => reply.given !== verdict);
  if (isNew) pending.set(id, verdict);
  else pending.delete(id);
  try {
    if (isNew) localStorage.setItem(STORAGE_PREFIX + id, verdict ?? "");
    else localStorage.removeItem(STORAGE_PREFIX + id);
  } catch {
    mayBeLost = true;
  }
}

const givenVerdict = (reply) => (pending.has(reply.id) ? pending.get(reply.id) : reply.given);
// One reply for each id that has the reader's verdict.
const checkedReplies = () => [...repliesById.values()].map((replies) => replies.find(givenVerdict)).filter(Boolean);
const verdictOf = (reply) => givenVerdict(reply) ?? reply.judged;
const verdictName = (reply, verdict) => reply.kind.verdicts[verdict]?.[0] ?? "Not counted";

// The guards that it counts against.
function faultsOf(reply) {
  return Object.keys(reply.guards).filter((name) => {
    const guard = data.guards[name];
    const isCounted = guard.verdict ? verdictOf(reply) === guard.verdict : reply.guards[name];
    return isCounted !== guard.higher_is_better;
  });
}

// An answer to a probe has its verdict's mark, so that the marks add up to `kept`. Any other must pass the guards too.
function markOf(reply) {
  const mark = reply.kind.verdicts[verdictOf(reply)]?.[1] ?? "none";
  return mark === "pass" && !reply.kind.isProbed && faultsOf(reply).length ? "fault" : mark;
}

// Of a comparison's row: whether the second side passes where the first does not.
function changeOf(row) {
  const marks = row.replies.map((reply) => (reply ? markOf(reply) : "none"));
  if (marks.includes("none")) return "unpaired";
  const [first, second] = marks.map((mark) => mark === "pass");
  if (first === second) return "same";
  return second ? "better" : "worse";
}

function showAgreement() {
  const checked = checkedReplies().filter((reply) => reply.judged !== "none");
  const agreed = checked.filter((reply) => givenVerdict(reply) === reply.judged);
  element("corrections").hidden = !checked.length && !pending.size;
  element("agreement").textContent = checked.length
    ? `The judge agreed with ${formatted(agreed.length)} of your ${counted(checked.length, "verdict", "verdicts")}.`
    : "";
  element("pending").textContent = pending.size
    ? `${counted(pending.size, "change is", "changes are")} not in the percentages yet: ` +
      "save the file into the --out folder, and run the same command again."
    : "";
}

// All of them, also those on replies that this report lacks, so the file can take the place of the last one.
function saveCorrections() {
  const corrections = new Map(data.corrections.unused.map((each) => [each.id, each]));
  for (const id of pending.keys()) corrections.delete(id);
  for (const reply of checkedReplies()) corrections.set(reply.id, correctionOf(reply));
  const lines = [{ format_version: data.corrections.version }, ...corrections.values()];
  const file = new Blob(lines.map((line) => `${JSON.stringify(line)}\n`), { type: "application/jsonl" });
  Object.assign(made("a", ""), { href: URL.createObjectURL(file), download: data.corrections.file }).click();
  mayBeLost = false;
}

function correctionOf(reply) {
  const question = reply.before.length ? textOf(reply.before.at(-1)[1]) : "";
  return { id: reply.id, verdict: givenVerdict(reply), fact: textOf(reply.fact), question, reply: textOf(reply.text) };
}
