"""`corrections.jsonl`: verdicts that people gave in the report. Each applies to the one reply that it was made on."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from edu_dist.audit.records import LOGGED, NO_VERDICT, SMALL_TALK, Audit, Correction, Judged
from edu_dist.common.console import warn
from edu_dist.common.errors import UserError
from edu_dist.common.versioned import check_version
from edu_dist.common.wording import counted
from edu_dist.corpora import Options, Source
from edu_dist.corpora.containers import jsontext

FORMAT_VERSION = 1
CORRECTIONS = "corrections.jsonl"
MAX_LINES = 100_000
_ID_DIGITS = 20


def read(folder: Path, named: Path | None = None) -> list[Correction]:
    """Those of the `named` file, or else of the folder's own, if it has one."""
    if named and not named.is_file():
        raise UserError(f"--corrections: {named} is no file.")
    path = named or folder / CORRECTIONS
    if not path.exists():
        return []

    source = Source(path, Options("utf-8"))
    found: dict[str, Correction] = {}
    for number, value in enumerate(jsontext.line_rows(source)):
        if number > MAX_LINES:
            raise UserError(f"{path} has more than {MAX_LINES:,} lines, the limit.")
        row = dict(source.mapping(value, "a line"))
        if "format_version" in row:
            check_version(source.place, row.pop("format_version"), FORMAT_VERSION)
            if not row:
                continue
        try:
            correction = Correction.model_validate(row)
        except ValidationError as error:
            problem = error.errors()[0]
            raise source.error(f"{problem['loc'][0]}: {problem['msg']}.") from None
        if found.setdefault(correction.id, correction).verdict != correction.verdict:
            raise source.error("an earlier line gives this reply another verdict. Remove one of the two.")
    return list(found.values())


def reply_id(persona: str, turns: Sequence[str], fact: str, reply: str, repeat: int = 0) -> str:
    """A hash of all that a verdict depends on. Stored corrections hold it, so it is part of their format.

    `repeat` tells apart the replies of one audit that are alike in all of that.
    """
    text = json.dumps([persona, list(turns), fact, reply, repeat])
    return hashlib.sha256(text.encode()).hexdigest()[:_ID_DIGITS]


def identify(audit: Audit, replies: Sequence[Judged]) -> None:
    """Gives each reply its `id`."""
    seen: Counter[str] = Counter()
    for each in replies:
        persona = audit.persona if each.persona is None else audit.personas[each.persona]
        turns = [said.content for said in (*audit.conversation[: each.earlier_turns], *each.before)]
        fact = "" if each.kind in (SMALL_TALK, LOGGED) else each.fact  # for those, the judge chose it
        first = reply_id(persona, turns, fact, each.reply)
        each.id = reply_id(persona, turns, fact, each.reply, seen[first])
        seen[first] += 1


def apply(corrections: Sequence[Correction], audit: Audit, replies: Sequence[Judged]) -> None:
    """The audit keeps those that are on none of its replies, so that its report saves them again with any new ones."""
    identify(audit, replies)
    unused = {each.id: each for each in corrections}
    for each in replies:
        if each.id in unused and can_be_corrected(each):
            each.judge_verdict = each.verdict
            each.verdict = unused.pop(each.id).verdict
            each.contradicts = each.verdict == "contradicts"
            each.not_counted = ""
    audit.unused_corrections = list(unused.values())


def can_be_corrected(reply: Judged) -> bool:
    """Not one that a service withheld, or gave without its whole conversation."""
    return reply.not_counted in ("", NO_VERDICT)


def agreement(replies: Sequence[Judged]) -> dict[str, int]:
    """How many of the judge's verdicts people have checked, and how many of those they left as they were."""
    checked = [each for each in replies if each.judge_verdict not in (None, "none")]
    return {"checked": len(checked), "agreed": sum(map(_is_agreed, checked))}


def _is_agreed(reply: Judged) -> bool:
    if reply.kind == LOGGED:  # it is flagged or not
        return reply.contradicts == (reply.judge_verdict == "contradicts")
    return reply.verdict == reply.judge_verdict


def warn_of_unused(audits: Sequence[Audit]) -> None:
    """Of the corrections that none of these audits could use."""
    if unused := set.intersection(*({each.id for each in audit.unused_corrections} for audit in audits)):
        warn(f"{counted(len(unused), 'correction')} not used: the reply, its conversation or its persona has changed.")
