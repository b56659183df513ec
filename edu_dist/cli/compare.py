"""Put evaluations in one table, with paired tests of each against the first.

example: edu-dist compare baseline.json edu.json --format markdown
"""

import argparse
from pathlib import Path

from edu_dist.common.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reports", nargs="+", type=Path, metavar="FILE", help="what `edu-dist evaluate --out` stored")
    parser.add_argument(
        "--format", type=str.lower, default="terminal", choices=["terminal", "markdown", "latex", "csv"]
    )


def run(args: argparse.Namespace) -> int:
    from edu_dist.evaluation.comparison import compare, render
    from edu_dist.evaluation.replies import system_names
    from edu_dist.evaluation.report import Report

    if len(args.reports) < 2:
        raise UserError("give at least two evaluations.")
    print(render(compare({name: Report.read(path) for name, path in system_names(args.reports).items()}), args.format))
    return 0
