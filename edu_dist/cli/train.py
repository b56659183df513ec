"""Train a model, or resume an interrupted run.

example: edu-dist train --ranks 2 --recipe bob-tiny data.shards=data/convai2 train.lr=5e-4
"""

import argparse
import os
import re
from typing import NamedTuple

from edu_dist.cli.arguments import positive_int
from edu_dist.common.errors import UserError
from edu_dist.processes.failure import reporting_failure


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--recipe", required=True, metavar="R", help="a shipped recipe's name, or a YAML file")
    parser.add_argument("settings", nargs="*", metavar="key=value", help="settings that override the recipe's")
    parser.add_argument("--ranks", type=positive_int, metavar="N", help="processes to start (default: one a GPU, or 1)")
    parser.add_argument("--dry-run", action="store_true", help="print the plan, and neither train nor write")
    parser.add_argument("--memory", type=_gibibytes, metavar="GIB", help="with --dry-run: plan for a GPU of this size")
    parser.add_argument("--json", action="store_true", help="with --dry-run: print the plan as one JSON object")
    parser.add_argument("--local_rank", "--local-rank", help=argparse.SUPPRESS)  # launchers add it


class DryRun(NamedTuple):
    gpu_gib: float | None
    as_json: bool


def _gibibytes(text: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:g|gb|gib)?", text.strip().lower())
    if not match or not float(match[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size in GiB, such as 24")
    return float(match[1])


def run(args: argparse.Namespace) -> int:
    if (args.memory or args.json) and not args.dry_run:
        raise UserError("--memory and --json are for --dry-run. A run fits itself to the device that it finds.")
    with reporting_failure():
        return start(args.recipe, args.settings, args.ranks, DryRun(args.memory, args.json) if args.dry_run else None)


def start(recipe: str, settings: list[str], asked_ranks: int | None, dry_run: DryRun | None = None) -> int:
    from edu_dist.config import zero_settings
    from edu_dist.processes.launch import default_ranks, launch
    from edu_dist.processes.placement import Placement
    from edu_dist.training.record import settings_for

    placement = Placement.from_environment()
    os.environ["LOCAL_RANK"] = str(placement.local_rank)
    config, choices = settings_for(recipe, settings)
    zero_settings(config.deepspeed)
    launched = placement != Placement()
    if launched and asked_ranks not in (None, placement.size):
        conflict = f"--ranks {asked_ranks}, but the launcher has started {placement.size}. Leave --ranks out."
        raise UserError(f"{conflict} {placement.explain()}")
    ranks = placement.size if launched else asked_ranks or default_ranks()

    if ranks > placement.size and not dry_run:
        return launch(ranks, ["-m", "edu_dist", "train", f"--recipe={recipe}", *settings])

    from edu_dist.training.plan import Plan

    plan = Plan.make(config, ranks, choices, reads_weights=not dry_run)
    if dry_run:
        from edu_dist.training.reporting.dry_run import print_plan

        if placement.rank == 0:
            print_plan(plan, dry_run.gpu_gib, dry_run.as_json)
        return 0

    from edu_dist.training.run import train

    return train(plan, placement)
