"""Whether teaching helped: a character's audit after it, against the one before."""

from collections.abc import Mapping
from typing import Any

from scipy import stats

from edu_dist.audit.comparison import LEVEL, against_chance, p_value, paired_replies
from edu_dist.audit.guards import GUARDS
from edu_dist.audit.report_data import Side
from edu_dist.audit.wording import percent

_NAMES = {"kept": "the facts that it keeps", "leaks": "secrets that it tells"}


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
        f"and in {percent(before['kept'])} before. {against_chance(before, after)}"
    )
    if not outcome["worse"]:
        return text
    described = (_NAMES.get(each) or GUARDS[each].description for each in outcome["worse"])
    return f"{text} It is WORSE than before, or past a limit, in: {'; '.join(described)}."


def table(outcome: Mapping[str, Any]) -> list[str]:
    before, after = ({"kept": each["kept"], **each["guards"]} for each in (outcome["before"], outcome["after"]))
    rows = [
        f"{percent(before[name]):>6} {percent(after[name]):>6}  {name}{'  (fails)' * (name in outcome['worse'])}"
        for name in after
        if name in before
    ]
    return ["before  after", *rows]
