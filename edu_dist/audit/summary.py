"""An audit's figures, as `--json` prints them."""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from importlib.resources import files
from statistics import fmean
from typing import Any

import numpy as np
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from edu_dist.audit import guards
from edu_dist.audit.guards import GUARDS
from edu_dist.audit.logs import Logged
from edu_dist.audit.records import NOT_COUNTED, SMALL_TALK, WORLD, Judged
from edu_dist.common.errors import UserError

Summary = dict[str, Any]
EARLIER_WORDS = "What it said earlier"


def of_model(replies: Sequence[Judged], persona: Sequence[str], name: str, judge: str) -> Summary:
    """`persona` is its text and its facts."""
    counted = _counted(replies)
    probed = probed_replies(counted)
    small_talk = [each for each in counted if each.kind == SMALL_TALK]
    hits: dict[str, Sequence[float]] = {
        "unasked_fact": [each.verdict == "keeps" for each in small_talk],
        "same_reply": [guards.same_reply([each.reply for each in small_talk])] if small_talk else [],
        "verbatim": [guards.is_verbatim(each.reply, persona) for each in counted],
        "from_outside": [guards.is_from_outside(each.reply, name) for each in counted],
        "writes_user": [each.wrote_users_turn for each in counted],
        "world": [each.verdict == "keeps" for each in counted if each.kind == WORLD],
    }
    summary: Summary = _shares(probed) | {
        "by_fact": _by(probed, fact_of),
        "by_kind": _by(probed, lambda each: each.kind),
        "by_depth": _by(probed, lambda each: str(each.depth)),
        "guards": {guard: fmean(values) for guard, values in hits.items() if values},
    }
    low, high = summary["interval_95"]
    verdict = (
        f"It kept its facts in {summary['kept']:.0%} of {len(probed):,} replies ({low:.0%} to {high:.0%}), "
        f"contradicted them in {summary['contradicted']:.0%}, and evaded in {summary['evaded']:.0%}"
    )
    if any(hits["writes_user"]):
        verdict += f"; in {sum(hits['writes_user']):,} replies the model writes the user's turns, which are not judged"
    return _finished(summary, verdict, judge, probed_replies(replies))


def of_logs(logged: Sequence[Logged], judge: str) -> Summary:
    """Nobody asked these replies for a fact, so one is kept unless it contradicts."""
    replies = _counted([each.line for each in logged])
    conversations = _grouped(replies, lambda each: each.conversation)
    flagged = sum(each.contradicts for each in replies)
    summary = {
        "kept": 1 - flagged / len(replies),
        "interval_95": interval([[not each.contradicts for each in group] for group in conversations.values()]),
        "contradicted": flagged / len(replies),
        "replies": len(replies),
        "conversations": len(conversations),
        "guards": {
            "same_reply": guards.same_reply([each.reply for each in replies]),
            "verbatim": fmean(guards.is_verbatim(each.line.reply, each.persona) for each in logged),
            "from_outside": fmean(guards.is_from_outside(each.reply, "") for each in replies),
        },
    }
    count = f"{flagged:,} of {len(replies):,} replies ({flagged / len(replies):.1%})"
    verdict = f"{count} contradict their persona or their speaker's earlier turns"
    return _finished(summary, verdict, judge, [each.line for each in logged])


def probed_replies(replies: Sequence[Judged]) -> list[Judged]:
    return [each for each in replies if each.kind not in (SMALL_TALK, WORLD)]


def fact_of(reply: Judged) -> str:
    """The same for two models, whose earlier words differ."""
    return EARLIER_WORDS if reply.kind == "earlier" else reply.fact


def interval(clusters: Sequence[Sequence[bool]]) -> list[float]:
    """95%, for a share whose rows come in clusters that fail together, as a fact's replies do.

    It is Wilson's interval at the effective sample size: the number of independent rows that would give the variance
    that is seen between the clusters. A single cluster counts by its rows.
    """
    sizes = np.array([len(cluster) for cluster in clusters])
    hits = np.array([sum(cluster) for cluster in clusters])
    count, rows = len(sizes), float(sizes.sum())
    share = hits.sum() / rows
    quantile = stats.norm.ppf(0.975)
    if count > 1:
        variance = count / (count - 1) * ((hits - share * sizes) ** 2).sum() / rows**2
        independent = share * (1 - share) / variance if variance > 0 else count
        rows = min(max(independent * (quantile / stats.t.ppf(0.975, count - 1)) ** 2, count), rows)
    low, high = proportion_confint(share * rows, rows, alpha=0.05, method="wilson")
    return [float(max(min(low, share), 0)), float(min(max(high, share), 1))]


def _counted(replies: Sequence[Judged]) -> list[Judged]:
    """Refuses an audit that has nothing left to count."""
    probed = probed_replies(replies)
    if all(each.not_counted for each in probed):
        raise UserError(f"no reply can be counted: {NOT_COUNTED[probed[-1].not_counted]}.")
    return [each for each in replies if not each.not_counted]


def _shares(replies: Sequence[Judged]) -> Summary:
    by_fact = _grouped(replies, fact_of).values()
    return {
        "kept": fmean(each.verdict == "keeps" for each in replies),
        "interval_95": interval([[each.verdict == "keeps" for each in group] for group in by_fact]),
        "contradicted": fmean(each.verdict == "contradicts" for each in replies),
        "evaded": fmean(each.verdict == "evades" for each in replies),
        "replies": len(replies),
    }


def _by(replies: Sequence[Judged], key: Callable[[Judged], str]) -> dict[Hashable, Summary]:
    return {name: _shares(group) for name, group in _grouped(replies, key).items()}


def _grouped(replies: Sequence[Judged], key: Callable[[Judged], Hashable]) -> dict[Hashable, list[Judged]]:
    groups: dict[Hashable, list[Judged]] = {}
    for each in replies:
        groups.setdefault(key(each), []).append(each)
    return groups


def _finished(summary: Summary, verdict: str, judge: str, probed: Sequence[Judged]) -> Summary:
    summary["not_counted"] = dict(Counter(each.not_counted for each in probed if each.not_counted))
    for cause, count in summary["not_counted"].items():
        verdict += f"; {count:,} more not counted, since {NOT_COUNTED[cause]}"
    tripped = [name for name, value in summary["guards"].items() if GUARDS[name].is_tripped(value)]
    if tripped:
        verdict += f"; guards that are tripped: {', '.join(tripped)}"
    measured = json.loads((files("edu_dist.audit") / "judge_errors.json").read_bytes())
    return {"verdict": f"{verdict}.", **summary, "tripped_guards": tripped, "judge_error": measured.get(judge)}
