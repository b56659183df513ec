"""Several systems in one table, each tested against the first."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy import stats

from edu_dist.common.console import warn
from edu_dist.evaluation.measurement import Measurement
from edu_dist.evaluation.report import Report
from edu_dist.evaluation.spreadsheet import as_text

Table = list[list[str]]
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


def compare(reports: Mapping[str, Report]) -> Table:
    (base_name, base), *_ = reports.items()
    table = [["metric", "system", "value", "low", "high", "p (t-test)", "p (bootstrap)"]]
    unpaired: dict[str, list[str]] = {}
    for metric in dict.fromkeys(name for report in reports.values() for name in report.metrics):
        for name, report in reports.items():
            if not (own := report.metrics.get(metric)):
                continue
            tests: Sequence[float | None] = [None, None]
            if name != base_name and metric in base.metrics:
                if report.fingerprints[metric] == base.fingerprints[metric]:
                    tests = t_test(base.metrics[metric], own), bootstrap_test(base.metrics[metric], own)
                else:
                    unpaired.setdefault(name, []).append(metric)
            figures = [f"{figure:.4g}" for figure in (own.value, *own.interval)]
            table.append([metric, name, *figures, *("" if p is None else f"{p:.2g}" for p in tests)])
    for name, metrics in unpaired.items():
        warn(f"{name} was scored on other examples than {base_name}, so these have no test: {', '.join(metrics)}.")
    return table


def t_test(first: Measurement, second: Measurement) -> float | None:
    """Paired and two-tailed."""
    a = first.row_scores()
    b = second.row_scores()
    if a is None or b is None or len(a) < 2:
        return None
    if np.ptp(a - b) == 0:  # no variance, where the test is undefined
        return float(a[0] == b[0])
    return float(stats.ttest_rel(a, b).pvalue)


def bootstrap_test(first: Measurement, second: Measurement) -> float:
    """How often a resampled difference lies as far from the observed one as that lies from zero."""
    observed = second.value - first.value
    extreme = np.abs(second.resampled - first.resampled - observed) >= abs(observed)
    return float((extreme.sum() + 1) / (len(extreme) + 1))


def render(table: Table, style: str, labels: int = 2) -> str:
    """The headings and the first `labels` columns may hold users' text; the rest are figures."""

    def escaped(escape: Callable[[str], str], first: int = 0) -> Table:
        body = [[*row[:first], *map(escape, row[first:labels]), *row[labels:]] for row in table[1:]]
        return [list(map(escape, table[0])), *body]

    figures = len(table[0]) - labels
    if style == "csv":
        stream = io.StringIO()
        csv.writer(stream, lineterminator="\n").writerows(escaped(as_text))
        return stream.getvalue().rstrip("\n")
    if style == "markdown":
        lines = ["| " + " | ".join(row) + " |" for row in escaped(_markdown, labels - 1)]  # a metric needs none
        return "\n".join([lines[0], "|" + "---|" * labels + "--:|" * figures, *lines[1:]])
    if style == "latex":
        lines = [" & ".join(row) + r" \\" for row in escaped(_latex)]
        opening = r"\begin{tabular}{" + "l" * labels + "r" * figures + "}"
        return "\n".join([opening, r"\hline", lines[0], r"\hline", *lines[1:], r"\hline", r"\end{tabular}"])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", text)


def _latex(text: str) -> str:
    return re.sub(r"[\\~^&%$#_{}]", lambda match: _LATEX.get(match[0], "\\" + match[0]), text)
