"""Whether teaching helped: a character's audit after it, against the one before."""

from collections.abc import Mapping
from typing import Any

from edu_dist.audit.comparison import against_chance, p_value
from edu_dist.audit.guards import GUARDS
from edu_dist.audit.records import Audit
from edu_dist.audit.wording import percent

# A guard counts a few replies, so one that rises and stays within these is reported, and does not fail the run.
TOLERATED = {"unasked_fact": 0.1, "same_reply": 0.2, "verbatim": 0.2, "from_outside": 0.05, "writes_user": 0.05}


def of_character(before: Audit, after: Audit) -> dict[str, Any]:
    first, second = before.summary, after.summary
    worse = ["kept"] * (second["kept"] < first["kept"])
    for name in (name for name in second["guards"] if name in first["guards"]):
        value = second["guards"][name]
        if GUARDS[name].higher_is_better:
            worse += [name] * (value < first["guards"][name])
        else:
            worse += [name] * (value > max(first["guards"][name], TOLERATED[name]))
    return {"before": first, "after": second, "p_value": p_value("kept", first, second), "worse": worse}


def sentence(name: str, outcome: Mapping[str, Any]) -> str:
    before, after = outcome["before"], outcome["after"]
    text = (
        f"{name} kept its facts in {percent(after['kept'])} of replies after teaching, "
        f"and in {percent(before['kept'])} before. {against_chance(before, after)}"
    )
    if not outcome["worse"]:
        return text
    described = ("the facts that it keeps" if each == "kept" else GUARDS[each].description for each in outcome["worse"])
    return f"{text} Teaching made it WORSE in: {'; '.join(described)}."


def table(outcome: Mapping[str, Any]) -> list[str]:
    before, after = ({"kept": each["kept"], **each["guards"]} for each in (outcome["before"], outcome["after"]))
    rows = [
        f"{percent(before[name]):>6} {percent(after[name]):>6}  {name}{'  (worse)' * (name in outcome['worse'])}"
        for name in after
        if name in before
    ]
    return ["before  after", *rows]
