"""Giving the unfinished trials of some sweep folders to Ray."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from edu_dist.common.console import warn
from edu_dist.common.errors import UserError

if TYPE_CHECKING:
    from edu_dist.sweep.folder import SweepFolder

_RAY_FILES = ".ray"


class Resources(NamedTuple):
    """What the user asks for each trial, and of which Ray."""

    ranks: int
    cpus_per_rank: int
    gpus: float | None
    address: str | None


def run_on_ray(folders: Sequence["SweepFolder"], asked: Resources, out: Path, asha: bool = False) -> None:
    from edu_dist.processes.placement import Placement
    from edu_dist.processes.stopping import stop_requests
    from edu_dist.sweep.cluster import connected

    # Ray sets a handler of its own as it starts, so ours comes second.
    with connected(asked.address) as available, stop_requests(Placement()) as stop_requested:
        from edu_dist.sweep.trial import Share
        from edu_dist.sweep.tuning import run_trials

        gpus = asked.ranks * ("GPU" in available) if asked.gpus is None else asked.gpus
        if asked.address and asked.gpus is None and not gpus:
            warn(
                "the cluster shows no GPU, so every trial will run on CPUs. If GPU workers have yet to join, stop and "
                f"add --gpus {asked.ranks}, which waits for them. --gpus 0 says that CPUs are meant."
            )
        for kind, needed in (("CPU", asked.ranks * asked.cpus_per_rank), ("GPU", gpus)):
            if needed > available.get(kind, 0):
                shortage = f"a trial needs {needed:g} {kind}s, and Ray has {available.get(kind, 0):g}."
                if not asked.address:
                    raise UserError(shortage)
                warn(f"{shortage} Trials wait until the cluster has grown.")
        share = Share(asked.ranks, asked.cpus_per_rank, gpus / asked.ranks)
        try:
            run_trials(folders, share, asha, out / _RAY_FILES, stop_requested)
        finally:
            shutil.rmtree(out / _RAY_FILES, ignore_errors=True)
