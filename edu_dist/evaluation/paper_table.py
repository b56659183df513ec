"""The papers' shape: a row for each system and a column for each metric, with the best and the significant marked."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from edu_dist.common.errors import UserError, suggest
from edu_dist.evaluation.comparison import paired_tests
from edu_dist.evaluation.pairing import mismatch
from edu_dist.evaluation.report import Report
from edu_dist.evaluation.tables import Table
from edu_dist.evaluation.verdicts import OF_REFERENCES

REFERENCES = "the references"
LEVEL = 0.05
_LOWER_IS_BETTER = ("ppl", "reconstruction", "p_ent", "contradiction_rate")  # how their names begin
_NEITHER_IS_BETTER = ("yes_no_openers", OF_REFERENCES)


class Marks(NamedTuple):
    best: str
    significant: str


_MARKS = {
    "terminal": Marks("[{}]", "†"),
    "markdown": Marks("**{}**", "†"),
    "latex": Marks(r"\textbf{{{}}}", r"$^\dagger$"),
}


def paper_table(reports: Mapping[str, Report], metrics: Sequence[str], style: str) -> Table:
    """A spreadsheet gets plain numbers, with each p in a column of its own."""
    known = list(dict.fromkeys(name for report in reports.values() for name in report.metrics))
    if unknown := [name for name in metrics if name not in known]:
        hint = suggest(unknown[0], known) or f" They have: {', '.join(known)}."
        raise UserError(f"--metrics: no evaluation has {unknown[0]}.{hint}")
    tests = paired_tests(reports, metrics)
    floors = {metric: _of_references(reports, metric) for metric in metrics}
    has_floors = any(floors.values())
    columns = [["system", *reports, *[REFERENCES] * has_floors]]
    for metric in metrics:
        values = {name: report.metrics[metric].value for name, report in reports.items() if metric in report.metrics}
        p_values = {name: tests[metric, name].bootstrap for name in values}
        floor = [floors[metric] or ("" if style == "csv" else "-")] * has_floors
        if style == "csv":
            columns.append([metric, *(f"{values[name]:.4g}" if name in values else "" for name in reports), *floor])
            columns.append(
                [
                    f"{metric} p",
                    *("" if (p := p_values.get(name)) is None else f"{p:.2g}" for name in reports),
                    *[""] * has_floors,
                ]
            )
        else:
            cells = _marked(metric, values, p_values, _MARKS[style], _are_comparable(reports, metric))
            columns.append([metric, *(cells.get(name, "-") for name in reports), *floor])
    return [list(row) for row in zip(*columns, strict=True)]


def _of_references(reports: Mapping[str, Report], metric: str) -> str:
    """Empty unless a referee gave the metric. Several referees give several values."""
    found = (report.metrics.get(metric + OF_REFERENCES) for report in reports.values())
    return " or ".join(dict.fromkeys(f"{each.value:.4g}" for each in found if each))


def _are_comparable(reports: Mapping[str, Report], metric: str) -> bool:
    """Of perplexities under different tokenizers, none is the best."""
    having = [report for report in reports.values() if metric in report.metrics]
    return not any(mismatch(metric, *pair) for pair in combinations(having, 2))


def legend(reports: Mapping[str, Report], style: str) -> str:
    best = "Brackets mark" if style == "terminal" else "Bold marks"
    return f"{best} the best, and † a difference from {next(iter(reports))} at p < {LEVEL}, by the paired bootstrap."


def _marked(
    metric: str, values: Mapping[str, float], p_values: Mapping[str, float | None], marks: Marks, are_comparable: bool
) -> dict[str, str]:
    best = min(values.values()) if metric.startswith(_LOWER_IS_BETTER) else max(values.values())
    has_best = are_comparable and len(values) > 1 and not metric.endswith(_NEITHER_IS_BETTER)
    cells = {}
    for name, value in values.items():
        cell = f"{value:.4g}"
        if has_best and cell == f"{best:.4g}":
            cell = marks.best.format(cell)
        p = p_values[name]
        cells[name] = cell + (marks.significant if p is not None and p < LEVEL else "")
    return cells
