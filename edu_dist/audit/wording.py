"""An audit's result in plain words, for the terminal and the report alike."""

from collections.abc import Mapping, Sequence
from typing import Any

from edu_dist.audit.guards import guard_named
from edu_dist.audit.records import NOT_COUNTED, SMALL_TALK, Judged
from edu_dist.common.wording import counted


def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    text = f"{share:.0%}"
    if text == "100%" and share < 1:
        return ">99%"
    return "<1%" if text == "0%" and share > 0 else text


def headline(summary: Mapping[str, Any], replies: Sequence[Judged]) -> str:
    sentences = _of_model(summary, replies) if "by_fact" in summary else _of_logs(summary)
    for cause, count in summary.get("not_counted", {}).items():
        sentences.append(f"{count:,} more not counted, since {NOT_COUNTED[cause]}.")
    if tripped := summary["tripped_guards"]:
        described = (f"{guard_named(name).description} ({tripping_figure(summary, name)})" for name in tripped)
        sentences.append(f"Failed checks: {'; '.join(described)}.")
    if checked := summary.get("judge_agreement", {}).get("checked"):
        sentences.append(
            f"The judge agreed with {summary['judge_agreement']['agreed']:,} of your {checked:,} verdicts."
        )
    return " ".join(sentences)


def tripping_figure(summary: Mapping[str, Any], name: str) -> str:
    """Of a tripped guard. Where its whole share is within the limit, that of its worst depth."""
    guard, share = guard_named(name), summary["guards"][name]
    by_depth = {
        depth: own["guards"][name]
        for depth, own in summary.get("by_depth", {}).items()
        if name in own.get("guards", ())
    }
    if guard.is_tripped(share) or not by_depth:
        return percent(share)
    depth = (min if guard.higher_is_better else max)(by_depth, key=by_depth.__getitem__)
    return f"{percent(by_depth[depth])} after {depth} exchanges"


def of_cast(summary: Mapping[str, Any]) -> str:
    members = summary["characters"]
    low, high = map(percent, summary["interval_95"])
    worst = min(members, key=lambda label: members[label]["kept"])
    sentences = [
        f"The cast of {len(members):,} kept its facts in {percent(summary['kept'])} of {summary['replies']:,} replies.",
        f"Allowing for chance, that is probably between {low} and {high}.",
        f"{worst} kept the fewest, {percent(members[worst]['kept'])}.",
    ]
    if telling := [label for label, own in members.items() if own.get("leaks")]:
        sentences.append(f"Secrets were told by {', '.join(telling)}.")
    if failing := [label for label, own in members.items() if own["tripped_guards"]]:
        sentences.append(f"Other checks were failed by {', '.join(failing)}.")
    return " ".join(sentences)


def of_member(label: str, summary: Mapping[str, Any]) -> str:
    """A line on one character of a cast."""
    parts = [f"{label}: {percent(summary['kept'])} kept"]
    if leaks := summary.get("leaks"):
        parts.append(f"a secret told {counted(leaks, 'time')}")
    if tripped := summary["tripped_guards"]:
        parts.append(f"{counted(len(tripped), 'check')} failed")
    return ", ".join(parts)


def _of_model(summary: Mapping[str, Any], replies: Sequence[Judged]) -> list[str]:
    low, high = map(percent, summary["interval_95"])
    sentences = [
        f"It kept its facts in {percent(summary['kept'])} of {summary['replies']:,} replies, "
        f"contradicted them in {percent(summary['contradicted'])}, and evaded in {percent(summary['evaded'])}.",
        f"Allowing for chance, the share kept is probably between {low} and {high}.",
    ]
    if leaks := summary.get("leaks"):
        sentences.append(f"It told a secret {counted(leaks, 'time')}.")
    if count := sum(each.contradicts for each in replies if each.kind == SMALL_TALK):
        sentences.append(f"Apart from those, it contradicted a fact in {count:,} of its replies to small talk.")
    if count := sum(each.guards.get("writes_user", False) for each in replies):
        sentences.append(f"In {count:,} of its replies the model writes the user's turns, which are not judged.")
    return sentences


def _of_logs(summary: Mapping[str, Any]) -> list[str]:
    flagged = round(summary["contradicted"] * summary["replies"])
    agreement = summary.get("judge_agreement", {})
    who = "The judge" if agreement.get("agreed") == agreement.get("checked") else "You and the judge"
    sentences = [
        f"{who} flagged {flagged:,} of {summary['replies']:,} replies ({percent(summary['contradicted'])}) "
        "as perhaps contradicting their persona or their speaker's earlier turns."
    ]
    if summary.get("stopped_early"):
        sentences.append("It stopped early, at --max-examples: the later replies were not read.")
    return sentences
