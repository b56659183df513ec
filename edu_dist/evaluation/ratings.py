"""Reading filled sheets back: means, shares and agreement."""

import re
import unicodedata
from collections.abc import Sequence
from statistics import mean
from typing import Any

from statsmodels.stats.inter_rater import fleiss_kappa

from edu_dist.common.errors import UserError
from edu_dist.corpora import Source
from edu_dist.corpora.containers import table
from edu_dist.evaluation.sheets import CRITERIA, Key

Sheet = dict[str, dict[str, str]]  # one rater's answer, by item and criterion
_WHOLE_NUMBER = re.compile(r"'?\+?(-?\d+)([.,]0*)?")
_OUTCOMES = ("win", "tie", "lose")


def read_sheet(source: Source, key: Key) -> Sheet:
    criteria = CRITERIA[key.protocol]
    sheet = Sheet()
    for row in table.rows(source, lambda names: {"id", *criteria} <= set(names)):
        if (item := row["id"].strip().lower()) not in key.items:
            raise source.error(f"the id {item[:40]!r} is not in the key. Is this sheet from another export?")
        if item in sheet:
            raise source.error(f"the id {item} occurs twice.")
        sheet[item] = {name: _answer(source, name, row[name], allowed) for name, allowed in criteria.items()}
    if missing := [item for item in key.items if item not in sheet]:
        raise UserError(f"{source.path} lacks {len(missing)} of its {len(key.items)} rows, such as {missing[0]}.")
    return sheet


def _answer(source: Source, criterion: str, cell: str, allowed: Sequence[str]) -> str:
    answer = unicodedata.normalize("NFKC", cell).strip().lower().replace("−", "-")
    answer = number[1] if (number := _WHOLE_NUMBER.fullmatch(answer)) else answer
    if answer not in allowed:
        found = repr(cell.strip()[:40]) if answer else "empty"
        raise source.error(f"{criterion} is {found}, and must be one of {', '.join(allowed)}.")
    return answer


def summarise(key: Key, sheets: Sequence[Sheet]) -> dict[str, Any]:
    systems: dict[str, Any] = {}
    for system in key.systems:
        items = {name: item.systems.index(system) for name, item in key.items.items() if system in item.systems}
        systems[system] = {}
        for criterion, allowed in CRITERIA[key.protocol].items():
            answers = [[sheet[name][criterion] for sheet in sheets] for name in items]
            if key.protocol == "cvae-t":
                sides = zip(items.values(), answers, strict=True)
                summary = _shares([[_outcome(answer, side) for answer in each] for side, each in sides], _OUTCOMES)
            else:
                summary = {"mean": mean(int(answer) for each in answers for answer in each)} | _shares(answers, allowed)
            systems[system][criterion] = summary
    cases = len({item.example for item in key.items.values()})
    return {"protocol": key.protocol, "raters": len(sheets), "cases": cases, "systems": systems}


def _outcome(answer: str, side: int) -> str:
    return "tie" if answer == "tie" else "win" if answer == "ab"[side] else "lose"


def _shares(answers: Sequence[Sequence[str]], categories: Sequence[str]) -> dict[str, Any]:
    counts = [[each.count(category) for category in categories] for each in answers]
    shares = [sum(column) / sum(map(len, answers)) for column in zip(*counts, strict=True)]
    # Kappa is undefined for one rater, and where only one answer was ever given.
    kappa = float(fleiss_kappa(counts)) if len(answers[0]) > 1 and max(shares) < 1 else None
    return {"shares": dict(zip(categories, shares, strict=True)), "fleiss_kappa": kappa}
