"""Several audits, each tested against the first, and the replies of two in pairs."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from edu_dist.audit.records import LOGGED, SMALL_TALK, Audit, Judged
from edu_dist.audit.summary import Summary, fact_of
from edu_dist.common.console import warn
from edu_dist.common.wording import counted
from edu_dist.corpora.records import USER
from edu_dist.evaluation.tables import Table

_SHARES = ("kept", "contradicted", "evaded")
LEVEL = 0.05  # below this p-value, a difference is called more than chance
_PERMUTATIONS = 9999  # up to 13 facts, that is all of them


def compare(audits: Mapping[str, tuple[Audit, Sequence[Judged]]]) -> Table:
    (base_name, (base, _)), *others = audits.items()
    paired = []
    for name, (audit, _) in others:
        if causes := obstacles(base, audit):
            warn(f"{name} has no test against {base_name}: {'; '.join(causes)}.")
        else:
            paired.append(name)

    table = [["metric", "system", "value", "low", "high", "p (by fact)"]]
    for share in _SHARES:
        for name, (audit, _) in audits.items():
            if share in audit.summary:
                interval = [f"{end:.4g}" for end in audit.summary["interval_95"]] if share == "kept" else ["", ""]
                p = f"{p_value(share, base.summary, audit.summary):.2g}" if name in paired else ""
                table.append([share, name, f"{audit.summary[share]:.4g}", *interval, p])
    for guard in dict.fromkeys(guard for audit, _ in audits.values() for guard in audit.summary["guards"]):
        for name, (audit, _) in audits.items():
            if guard in audit.summary["guards"]:
                table.append([guard, name, f"{audit.summary['guards'][guard]:.4g}", "", "", ""])

    for name, (audit, replies) in audits.items():
        if tripped := audit.summary["tripped_guards"]:
            warn(f"{name} trips guards, so read its replies before its score: {', '.join(tripped)}.")
        if checked := sum(each.judge_verdict is not None for each in replies):
            warn(f"{name} has {counted(checked, 'verdict')} of yours. Check every side alike, or one is favoured.")
    return table


def obstacles(first: Audit, second: Audit) -> list[str]:
    """Why the difference between these two cannot be put down to their models. With none, it can be tested."""
    causes = []
    if first.is_of_logs != second.is_of_logs:
        causes.append("they are not of one method, since one asked a model and the other read logged conversations")
    elif first.is_of_logs:
        causes.append("logged conversations do not answer the same questions")
    elif first.probes_fingerprint != second.probes_fingerprint:
        causes.append("their personas, questions or depths differ")
    if first.method != second.method:
        causes.append(
            f"they are not of one method (versions {first.method} and {second.method}), so run the older audit again"
        )
    if _judge_of(first, second) != _judge_of(second, first):
        causes.append("their judges differ")
    return causes


def _judge_of(audit: Audit, other: Audit) -> str:
    """What its files held, if both audits record that; and else its name."""
    return audit.made_from["judge"] if audit.made_from and other.made_from else audit.judge


def p_value(share: str, first: Summary, second: Summary) -> float:
    """A paired, two-tailed permutation test of the very difference that is reported, in which each reply counts once.

    A fact's replies fail together, so they change sides together.
    """
    facts = _facts_of(first, second)
    if len(facts) < 2:
        return 1.0
    unasked = {share: 0, "replies": 0}
    rows = [summary["by_fact"].get(fact, unasked) for summary in (first, second) for fact in facts]
    sizes = np.array([row["replies"] for row in rows])
    hits = np.round(sizes * [row[share] for row in rows])

    def share_of(chosen: NDArray[np.int64], axis: int) -> NDArray[np.float64]:
        chosen = chosen.astype(int)
        return hits[chosen].sum(axis) / np.maximum(sizes[chosen].sum(axis), 1)

    result = stats.permutation_test(
        np.arange(len(rows)).reshape(2, -1),  # each side's rows
        lambda one, other, axis: share_of(other, axis) - share_of(one, axis),
        permutation_type="samples",
        vectorized=True,
        n_resamples=_PERMUTATIONS,
        batch=1000,
        random_state=0,
    )
    return float(result.pvalue)


def against_chance(first: Summary, second: Summary) -> str:
    """A sentence on the difference in `kept`."""
    p = p_value("kept", first, second)
    count = len(_facts_of(first, second))
    if p < LEVEL:
        return f"That is more than chance would explain (p = {p:.2g})."
    if 2 / 2**count >= LEVEL:  # the least p-value that there can be
        return f"With only {counted(count, 'fact')}, no difference can be told from chance (p = {p:.2g})."
    return f"That could be chance (p = {p:.2g})."


def _facts_of(first: Summary, second: Summary) -> list[str]:
    return list(first["by_fact"] | second["by_fact"])


def paired_replies(sides: Sequence[Sequence[Judged]]) -> list[list[Judged | None]]:
    """A row for each question, with each side's reply to it, or None where a side was not asked."""
    rows: dict[Hashable, list[Judged | None]] = {}
    for side, replies in enumerate(sides):
        seen: Counter[Hashable] = Counter()
        for each in replies:
            question = _question_of(each)
            rows.setdefault((question, seen[question]), [None] * len(sides))[side] = each
            seen[question] += 1
    return list(rows.values())


def _question_of(reply: Judged) -> Hashable:
    asked = tuple(said.content for said in reply.before if said.role == USER)
    if reply.kind == LOGGED:
        return reply.conversation, reply.turn, asked
    return reply.kind, reply.depth, "" if reply.kind == SMALL_TALK else fact_of(reply), asked
