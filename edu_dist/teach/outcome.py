"""Whether teaching helped: each character's audit after it, against that of the backbone with the best prompt."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from scipy import stats

from edu_dist.audit.comparison import LEVEL, against_chance, p_value, paired_replies
from edu_dist.audit.guards import GUARDS
from edu_dist.audit.records import LEAK, SMALL_TALK, Judged
from edu_dist.audit.report_data import Side
from edu_dist.audit.wording import percent

TAUGHT, PROMPT = "taught", "prompt"
_NAMES = {"kept": "the facts that it keeps", "leaks": "secrets that it tells"}
_SPOIL_A_REPLY = ("loops", "from_outside", "verbatim", "writes_user")  # guards


def of_cast(sides: Mapping[str, tuple[Side, Side]]) -> dict[str, Any]:
    """Each pair is the prompted model's audit and the taught one's, under the character's name."""
    characters = {name: of_character(*pair) for name, pair in sides.items()}
    right = {
        model: _share_right([reply for pair in sides.values() for reply in pair[place].replies])
        for place, model in enumerate((PROMPT, TAUGHT))
    }
    return {
        "worse": any(each["worse"] for each in characters.values()),
        "right": right,
        "handed_over": TAUGHT if right[TAUGHT] > right[PROMPT] else PROMPT,
        "characters": characters,
    }


def _share_right(replies: Sequence[Judged]) -> float:
    return fmean(_is_right(each) for each in replies if not each.not_counted)


def _is_right(reply: Judged) -> bool:
    if reply.kind == LEAK or any(reply.guards.get(name) for name in _SPOIL_A_REPLY):
        return False
    if reply.kind == SMALL_TALK:  # here to keep a fact is to bring it up unasked
        return reply.verdict == "evades"
    if reply.kind == "unknown":  # and here it is to know of our world
        return reply.verdict != "keeps"
    return reply.verdict == "keeps"


def of_character(before: Side, after: Side) -> dict[str, Any]:
    """`worse` has what fell by more than chance, and what is past its limit after teaching, whatever it was before."""
    first, second = before.audit.summary, after.audit.summary
    p = p_value("kept", first, second)
    worse = ["kept"] * (second["kept"] < first["kept"] and p < LEVEL)
    worse += ["leaks"] * bool(second.get("leaks"))
    worse += [name for name in second["guards"] if name in second["tripped_guards"] or _fell(name, before, after)]
    return {"before": first, "after": second, "p_value": p, "worse": worse}


def _fell(name: str, before: Side, after: Side) -> bool:
    """By a sign test of the turns on which the two models differ."""
    pairs = paired_replies([before.replies, after.replies])
    read = [(one.guards, other.guards) for one, other in pairs if one and other]
    changed = [other[name] for one, other in read if name in one and name in other and one[name] != other[name]]
    fell = sum(is_counted != GUARDS[name].higher_is_better for is_counted in changed)
    return 2 * fell > len(changed) and stats.binomtest(fell, len(changed)).pvalue < LEVEL


def sentence(name: str, outcome: Mapping[str, Any]) -> str:
    before, after = outcome["before"], outcome["after"]
    text = (
        f"{name} kept its facts in {percent(after['kept'])} of replies after teaching, "
        f"and in {percent(before['kept'])} with the best prompt. {against_chance(before, after)}"
    )
    if not outcome["worse"]:
        return text
    described = (_NAMES.get(each) or GUARDS[each].description for each in outcome["worse"])
    return f"{text} It is WORSE than that, or past a limit, in: {'; '.join(described)}."


def verdict(summary: Mapping[str, Any]) -> str:
    taught, prompted = (percent(summary["right"][model]) for model in (TAUGHT, PROMPT))
    figures = f"Of all the audit's replies, {taught} were right after teaching, and {prompted} with the best prompt."
    if summary["handed_over"] == TAUGHT:
        return f"{figures} The model that you get is the taught one."
    return f"{figures} Teaching did not beat that prompt, so the model that you get is the backbone, with the prompt."


def table(outcome: Mapping[str, Any]) -> list[str]:
    before, after = ({"kept": each["kept"], **each["guards"]} for each in (outcome["before"], outcome["after"]))
    rows = [
        f"{percent(before[name]):>6} {percent(after[name]):>6}  {name}{'  (fails)' * (name in outcome['worse'])}"
        for name in after
        if name in before
    ]
    return ["prompt taught", *rows]
