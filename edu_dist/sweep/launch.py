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


class ResourceRequest(NamedTuple):
    """What the user asks for each trial, and of which Ray."""

    ranks: int
    cpus_per_rank: int
    gpus: float | None
    address: str | None


def run_on_ray(folders: Sequence["SweepFolder"], asked: ResourceRequest, out: Path, asha: bool = False) -> None:
    from edu_dist.processes.placement import Placement
    from edu_dist.processes.stopping import stop_requests
    from edu_dist.sweep.cluster import connected

    # Ray sets a handler of its own as it starts, so ours comes second.
    with connected(asked.address) as available, stop_requests(Placement()) as stop_requested:
        from edu_dist.sweep.trial import TrialResources
        from edu_dist.sweep.tuning import run_trials

        default_gpus = asked.ranks if "GPU" in available else 0
        gpus = default_gpus if asked.gpus is None else asked.gpus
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
        resources = TrialResources(asked.ranks, asked.cpus_per_rank, gpus / asked.ranks)
        try:
            run_trials(folders, resources, asha, out / _RAY_FILES, stop_requested)
        finally:
            shutil.rmtree(out / _RAY_FILES, ignore_errors=True)
