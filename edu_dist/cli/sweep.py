"""Search a grid of settings with Ray Tune. Each trial is a DeepSpeed run, and the same command resumes.

example: edu-dist sweep --recipe bob-tiny --grid train.lr=3e-4,1e-3 --out runs/sweep data.shards=data/convai2
"""

import argparse
import shlex
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from edu_dist.cli.arguments import positive_int
from edu_dist.console import say, warn
from edu_dist.errors import UserError
from edu_dist.files import locked

if TYPE_CHECKING:
    from edu_dist.sweep.folder import SweepFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("settings", nargs="*", metavar="key=value", help="settings for all trials")
    add("--recipe", required=True, metavar="R", help="a shipped recipe's name, or a YAML file")
    add("--grid", action="append", default=[], metavar="key=a,b", help="an axis (default: the paper's two)")
    add("--out", required=True, type=Path, metavar="DIR", help="the sweep's folder")
    add("--ranks", type=positive_int, default=1, metavar="N", help="ranks in each trial (default: 1)")
    add("--gpus", type=float, metavar="N", help="GPUs for each trial (default: one a rank, if Ray has any)")
    add("--cpus-per-rank", type=positive_int, default=1, metavar="N", help="and so its threads (default: 1)")
    add("--asha", action="store_true", help="stop trials that fall behind")
    add("--address", help="join this Ray cluster, in place of starting a local one")


def run(args: argparse.Namespace) -> int:
    from edu_dist.sweep.grid import Base, points

    if args.gpus not in (None, 0, args.ranks) and not (args.ranks == 1 and 0 < args.gpus < 1):
        raise UserError("--gpus must be 0 or one for each rank. A trial of one rank may take a fraction of one.")
    base = Base(args.recipe, args.settings)
    grid = points(base, args.grid)

    from edu_dist.sweep.folder import SweepFolder
    from edu_dist.sweep.results import publish
    from edu_dist.training.placement import STOPPED_EXIT_CODE

    with locked(args.out):
        folder = SweepFolder(args.out, base)
        folder.add(grid, args.ranks)
        if waiting := sum(trial.status == "unfinished" for trial in folder.trials):
            say(f"{waiting} of {len(folder.trials)} trials to run. Curves: tensorboard --logdir {_quoted(args.out)}")
            _run_on_ray(args, folder)
        folder.refresh()
        folder.tidy()
        best = publish(folder)
    if any(trial.status == "unfinished" for trial in folder.trials):
        say("The sweep was stopped. The same command goes on from there.")
        return STOPPED_EXIT_CODE
    if not best:
        raise UserError("no trial finished. Each trial's folder has its logs.")
    return 0


def _run_on_ray(args: argparse.Namespace, folder: "SweepFolder") -> None:
    from edu_dist.sweep.cluster import connected
    from edu_dist.sweep.folder import RAY_FILES
    from edu_dist.training.placement import Placement
    from edu_dist.training.stopping import stop_requests

    # Ray sets a handler of its own as it starts, so ours comes second.
    with connected(args.address) as available, stop_requests(Placement()) as stop_requested:
        from edu_dist.sweep.trial import Share
        from edu_dist.sweep.tuning import run_trials

        gpus = args.ranks * ("GPU" in available) if args.gpus is None else args.gpus
        for kind, needed in (("CPU", args.ranks * args.cpus_per_rank), ("GPU", gpus)):
            if needed > available.get(kind, 0):
                shortage = f"a trial needs {needed:g} {kind}s, and Ray has {available.get(kind, 0):g}."
                if not args.address:
                    raise UserError(shortage)
                warn(f"{shortage} Trials wait until the cluster has grown.")
        try:
            run_trials(folder, Share(args.ranks, args.cpus_per_rank, gpus / args.ranks), args.asha, stop_requested)
        finally:
            shutil.rmtree(args.out / RAY_FILES, ignore_errors=True)


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))
