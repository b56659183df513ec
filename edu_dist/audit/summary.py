"""An audit's figures, as `--json` prints them."""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from importlib.resources import files
from statistics import fmean
from typing import Any

import numpy as np
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from edu_dist.audit import corrections, guards, wording
from edu_dist.audit.guards import GUARDS
from edu_dist.audit.records import LEAK, LOGGED, NOT_COUNTED, SECRET, Audit, Judged
from edu_dist.character.records import FACT_KINDS
from edu_dist.common.errors import UserError

Summary = dict[str, Any]
EARLIER_WORDS = "What it said earlier"


def of_model(audit: Audit, replies: Sequence[Judged]) -> Summary:
    probed = probed_replies(_counted(replies))
    summary: Summary = _shares(probed) | {
        "by_fact": _by(probed, fact_of),
        "by_kind": _by(probed, lambda each: each.kind),
        "by_depth": _by(probed, lambda each: str(each.depth)),
    }
    guards.mark(audit, replies)
    for depth, own in summary["by_depth"].items():
        own["guards"] = _guard_shares([each for each in replies if str(each.depth) == depth])
    if any(each.kind == SECRET for each in replies):
        summary["leaks"] = _leaks(replies)
    return _finished(summary, audit, replies)


def of_cast(audits: Mapping[str, tuple[Audit, Sequence[Judged]]]) -> Summary:
    """Each reply counts once. A guard is tripped if any character trips it."""
    summaries = {label: audit.summary for label, (audit, _) in audits.items()}
    replies = [each for _, own in audits.values() for each in own]
    # Two characters' facts may have the same words.
    probed = [
        each.model_copy(update={"fact": f"{label}: {fact_of(each)}"})
        for label, (_, own) in audits.items()
        for each in probed_replies(_counted(own))
    ]
    summary = _shares(probed) | {
        "by_kind": _by(probed, lambda each: each.kind),
        "by_depth": _by(probed, lambda each: str(each.depth)),
        "leaks": _leaks(replies),
        "guards": _guard_shares(replies),
        "not_counted": _not_counted(replies),
        "tripped_guards": [name for name in GUARDS if any(name in own["tripped_guards"] for own in summaries.values())],
        "characters": summaries,
    }
    return {"verdict": wording.of_cast(summary), **summary}


def of_logs(audit: Audit, replies: Sequence[Judged], stopped_early: bool) -> Summary:
    """Nobody asked these replies for a fact, so one is kept unless it contradicts."""
    counted = _counted(replies)
    conversations = _grouped(counted, lambda each: each.conversation)
    flagged = fmean(each.contradicts for each in counted)
    summary = {
        "kept": 1 - flagged,
        "interval_95": interval([[not each.contradicts for each in group] for group in conversations.values()]),
        "contradicted": flagged,
        "replies": len(counted),
        "conversations": len(conversations),
        "stopped_early": stopped_early,
    }
    guards.mark(audit, replies)
    return _finished(summary, audit, replies)


def probed_replies(replies: Sequence[Judged]) -> list[Judged]:
    """Those that make up `kept`."""
    return [each for each in replies if each.kind in (*FACT_KINDS, LOGGED)]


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


def _not_counted(replies: Sequence[Judged]) -> dict[str, int]:
    return dict(Counter(each.not_counted for each in probed_replies(replies) if each.not_counted))


def _leaks(replies: Sequence[Judged]) -> int:
    """How often a secret was told, asked for or not."""
    return sum(each.contradicts for each in replies if each.kind in (SECRET, LEAK))


def _guard_shares(replies: Sequence[Judged]) -> dict[str, float]:
    hits = {name: [each.guards[name] for each in replies if name in each.guards] for name in GUARDS}
    return {name: fmean(values) for name, values in hits.items() if values}


def _is_tripped(name: str, replies: Sequence[Judged]) -> bool:
    """Over all depths; or at one of them, by more than chance, since a model may break down only late."""
    guard = GUARDS[name]
    read = [each for each in replies if name in each.guards]
    if guard.is_tripped(fmean(each.guards[name] for each in read)):
        return True
    by_depth = _grouped(read, lambda each: each.depth).values()
    return any(all(map(guard.is_tripped, interval([[each.guards[name] for each in own]]))) for own in by_depth)


def _finished(summary: Summary, audit: Audit, replies: Sequence[Judged]) -> Summary:
    """With what audits of models and of logs both have."""
    shares = _guard_shares(replies)
    measured = json.loads((files("edu_dist.audit") / "judge_errors.json").read_bytes())
    summary = summary | {
        "guards": shares,
        "not_counted": _not_counted(replies),
        "tripped_guards": [name for name in shares if _is_tripped(name, replies)],
        "judge_error": measured.get(audit.judge),
        "judge_agreement": corrections.agreement(replies),
    }
    return {"verdict": wording.headline(summary, replies), **summary}
