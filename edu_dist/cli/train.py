"""Train a model, or go on with an interrupted run.

example: edu-dist train --ranks 2 --recipe bob-tiny data.shards=data/convai2 train.lr=5e-4
"""

import argparse
import os

from edu_dist.cli.arguments import positive_int
from edu_dist.common.errors import UserError
from edu_dist.processes.failure import reporting_failure


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--recipe", required=True, metavar="R", help="a shipped recipe's name, or a YAML file")
    parser.add_argument("settings", nargs="*", metavar="key=value", help="settings that override the recipe's")
    parser.add_argument("--ranks", type=positive_int, metavar="N", help="processes to start (default: one a GPU, or 1)")
    parser.add_argument("--dry-run", action="store_true", help="print the plan, and neither train nor write")
    parser.add_argument("--local_rank", "--local-rank", help=argparse.SUPPRESS)  # launchers add it


def run(args: argparse.Namespace) -> int:
    with reporting_failure():
        return start(args.recipe, args.settings, args.ranks, args.dry_run)


def start(recipe: str, settings: list[str], asked_ranks: int | None, dry_run: bool = False) -> int:
    from edu_dist.config import zero_settings
    from edu_dist.processes.launch import default_ranks, launch
    from edu_dist.processes.placement import Placement
    from edu_dist.training.resuming import settings_for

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

    plan = Plan.make(config, ranks, choices)
    if dry_run:
        from edu_dist.training.reporting.dry_run import print_plan

        if placement.rank == 0:
            print_plan(plan)
        return 0

    from edu_dist.training.run import train

    return train(plan, placement)
