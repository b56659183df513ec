"""Several systems in one table, each tested against the first."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from edu_dist.common.console import warn
from edu_dist.evaluation.pairing import Mismatch, mismatch
from edu_dist.evaluation.report import Report
from edu_dist.evaluation.significance import bootstrap_test, t_test
from edu_dist.evaluation.tables import Table


class Tests(NamedTuple):
    """A system's p-values against the first system. None where there is no test."""

    t_test: float | None = None
    bootstrap: float | None = None


def paired_tests(reports: Mapping[str, Report], metrics: Iterable[str]) -> dict[tuple[str, str], Tests]:
    """Under each metric and each system that has it."""
    (base_name, base), *_ = reports.items()
    tests = {}
    mismatched: dict[tuple[str, Mismatch], list[str]] = {}
    for metric in metrics:
        for name, report in reports.items():
            if not (own := report.metrics.get(metric)):
                continue
            tests[metric, name] = Tests()
            if name != base_name and metric in base.metrics:
                found = mismatch(metric, base, report)
                if found:
                    mismatched.setdefault((name, found), []).append(metric)
                if not (found and found.certain):
                    theirs = base.metrics[metric]
                    tests[metric, name] = Tests(t_test(theirs, own), bootstrap_test(theirs, own))
    for (name, found), names in mismatched.items():
        outcome = "these have no test" if found.certain else "these tests may mean nothing"
        warn(f"{name} {found.cause} than {base_name}, so {outcome}: {', '.join(names)}.")
    has_clusters = any(each.clusters for report in reports.values() for each in report.metrics.values())
    if "examples" in base.counts and not has_clusters:
        warn("these evaluations do not say which rows share a conversation, so each p is too low. Evaluate again.")
    return tests


def compare(reports: Mapping[str, Report]) -> Table:
    table = [["metric", "system", "value", "low", "high", "p (t-test)", "p (bootstrap)"]]
    metrics = dict.fromkeys(name for report in reports.values() for name in report.metrics)
    for (metric, name), tests in paired_tests(reports, metrics).items():
        own = reports[name].metrics[metric]
        figures = [f"{own.value:.4g}", *([f"{bound:.4g}" for bound in own.interval] if own.interval else ["", ""])]
        table.append([metric, name, *figures, *("" if p is None else f"{p:.2g}" for p in tests)])
    return table
