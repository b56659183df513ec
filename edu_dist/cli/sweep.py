"""Search a grid of settings with Ray Tune. Each trial is a DeepSpeed run, and the same command resumes.

example: edu-dist sweep --recipe bob-tiny --grid train.lr=3e-4,1e-3 --out runs/sweep data.shards=data/convai2
"""

import argparse
import shlex
from pathlib import Path

from edu_dist.cli.arguments import add_trial_resources, trial_resources
from edu_dist.common.console import say
from edu_dist.common.errors import UserError
from edu_dist.common.locks import locked


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("settings", nargs="*", metavar="key=value", help="settings for all trials")
    add("--recipe", required=True, metavar="R", help="a shipped recipe's name, or a YAML file")
    add(
        "--grid",
        action="append",
        default=[],
        metavar="key=a,b",
        help="an axis (default: batch size and rate, around the recipe's)",
    )
    add("--out", required=True, type=Path, metavar="DIR", help="the sweep's folder")
    add("--asha", action="store_true", help="stop trials that fall behind")
    add_trial_resources(parser)


def run(args: argparse.Namespace) -> int:
    from edu_dist.sweep.grid import Base, points
    from edu_dist.sweep.launch import run_on_ray

    resources = trial_resources(args)
    base = Base(args.recipe, args.settings)
    grid = points(base, args.grid)

    from edu_dist.processes.placement import STOPPED_EXIT_CODE
    from edu_dist.sweep.folder import SweepFolder
    from edu_dist.sweep.results import publish

    with locked(args.out):
        folder = SweepFolder(args.out, base)
        folder.add([] if folder.trials and not args.grid else grid, args.ranks)  # one that has begun keeps its grid
        if waiting := sum(trial.status == "unfinished" for trial in folder.trials):
            say(f"{waiting} of {len(folder.trials)} trials to run. Curves: tensorboard --logdir {_quoted(args.out)}")
            run_on_ray([folder], resources, args.out, args.asha)
        folder.refresh()
        folder.tidy()
        best = publish(folder)
    if any(trial.status == "unfinished" for trial in folder.trials):
        say("The sweep was stopped. The same command resumes it.")
        return STOPPED_EXIT_CODE
    if not best:
        raise UserError("no trial finished. Each trial's folder has its logs.")
    return 0


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))
