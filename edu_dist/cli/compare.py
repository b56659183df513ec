"""Put evaluations or audits in one table, with paired tests of each against the first.

example: edu-dist compare baseline.json edu.json --format markdown
         edu-dist compare baseline.json edu.json --metrics ppl,f1 --format latex
         edu-dist compare audits/mira audits/other
"""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from edu_dist.common.console import say, warn
from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text

T = TypeVar("T")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "reports", nargs="+", type=Path, metavar="FILE", help="what `evaluate --out` stored, or audits' folders"
    )
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="the page for audits (default: comparison.html in the last)"
    )
    parser.add_argument(
        "--format", type=str.lower, default="terminal", choices=["terminal", "markdown", "latex", "csv"]
    )
    parser.add_argument(
        "--metrics",
        nargs="+",
        type=str.lower,
        metavar="NAME",
        help="the papers' shape: these columns, and a row a system",
    )


def run(args: argparse.Namespace) -> int:
    from edu_dist.evaluation.comparison import compare
    from edu_dist.evaluation.paper_table import legend, paper_table
    from edu_dist.evaluation.replies import system_names
    from edu_dist.evaluation.report import Report
    from edu_dist.evaluation.tables import render

    if len(args.reports) < 2:
        raise UserError("give at least two evaluations, or two audits.")
    if any(path.is_dir() for path in args.reports):
        return _compare_audits(args)
    if args.out:
        raise UserError("--out is the page that shows audits side by side. Evaluations are only printed.")
    reports = {name: Report.read(path) for name, path in system_names(args.reports).items()}
    if not args.metrics:
        print(render(compare(reports), args.format))
        return 0
    metrics = list(dict.fromkeys(" ".join(args.metrics).replace(",", " ").split()))
    print(render(paper_table(reports, metrics, args.format), args.format, labels=1))
    if args.format != "csv":
        say(legend(reports, args.format))
    return 0


def _compare_audits(args: argparse.Namespace) -> int:
    from edu_dist.audit.cast import is_cast_audit, read_finished_cast
    from edu_dist.audit.comparison import compare
    from edu_dist.audit.records import read_finished
    from edu_dist.audit.report import page
    from edu_dist.audit.report_data import Side, View
    from edu_dist.evaluation.replies import system_names
    from edu_dist.evaluation.tables import render

    if args.metrics:
        raise UserError("--metrics is for evaluations.")
    folders = system_names(args.reports)
    if any(map(is_cast_audit, args.reports)):
        groups = _by_character({name: read_finished_cast(path) for name, path in folders.items()})
    else:
        groups = [{name: read_finished(path) for name, path in folders.items()}]

    views, table = [], []
    for audits in groups:
        first, *others = (Side(name, *each) for name, each in audits.items())
        views += [View([first, other]) for other in others]
        header, *rows = compare(audits)
        table += rows
    out = args.out or args.reports[-1] / "comparison.html"
    write_text(out, page(views))
    print(render([header, *table], args.format))
    say(f"side by side: {out}")
    return 0


def _by_character(casts: Mapping[str, Mapping[str, T]]) -> list[dict[str, T]]:
    """For each character that all the casts have, its audit in each."""
    labels = dict.fromkeys(label for cast in casts.values() for label in cast)
    shared = [label for label in labels if all(label in cast for cast in casts.values())]
    if not shared:
        raise UserError("these casts have no character in common.")
    if lacking := [label for label in labels if label not in shared]:
        warn(f"not in every cast, and so not compared: {', '.join(lacking)}.")
    return [{f"{label} in {name}": cast[label] for name, cast in casts.items()} for label in shared]
