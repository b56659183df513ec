"""A trial as Tune sees it: it starts its ranks, and reports each validation that they log."""

import signal
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from edu_dist.common.locks import locked
from edu_dist.processes.placement import STOPPED_EXIT_CODE
from edu_dist.sweep.metrics import logged
from edu_dist.sweep.rank import Rank, environments
from edu_dist.sweep.reaper import SECONDS_TO_SAVE

_REPORT_SECONDS = 2.0  # Tune can stop a trial only between two reports
_POLL_SECONDS = 0.5
_SECONDS_AFTER_FAILURE = 20


@dataclass(frozen=True)
class Share:
    """What each trial gets."""

    ranks: int
    cpus_per_rank: int
    gpus_per_rank: float

    def bundles(self) -> list[dict[str, float]]:
        return [{"CPU": self.cpus_per_rank, "GPU": self.gpus_per_rank} for _ in range(self.ranks)]


@dataclass(frozen=True)
class Job:
    name: str
    arguments: list[str]
    directory: str  # that relative paths start from
    metrics: Path
    share: Share

    def log(self, rank: int) -> Path:
        return self.metrics.with_name(f"rank{rank}.log")


class Training(tune.Trainable):
    def setup(self, config: dict[str, Any]) -> None:
        self._job: Job = config["job"]
        self._ranks: list[Any] = []
        self._reported = self._size = 0
        self._waiting: list[dict[str, Any]] = []

    def _start(self) -> None:
        job, share, group = self._job, self._job.share, ray.util.get_current_placement_group()
        with locked(job.metrics.parent, wait_seconds=SECONDS_TO_SAVE):  # a killed sweep's ranks may be saving
            pass
        actor = ray.remote(num_cpus=share.cpus_per_rank, num_gpus=share.gpus_per_rank)(Rank)
        places = [PlacementGroupSchedulingStrategy(group, bundle) for bundle in range(share.ranks)]
        ranks = [actor.options(scheduling_strategy=place).remote() for place in places]
        seated = sorted(zip(ray.get([rank.seat.remote() for rank in ranks]), ranks, strict=True), key=lambda s: s[0])
        self._ranks = [rank for _, rank in seated]
        port = ray.get(self._ranks[0].free_port.remote())
        self._log_sizes = [job.log(n).stat().st_size if job.log(n).exists() else 0 for n in range(share.ranks)]
        variables = environments([seat for seat, _ in seated], port, share.cpus_per_rank)
        starts = enumerate(self._ranks)
        ray.get([rank.start.remote(job.arguments, variables[n], job.directory, job.log(n)) for n, rank in starts])

    def step(self) -> dict[str, Any]:
        if not self._ranks:
            self._start()
        deadline = time.monotonic() + _REPORT_SECONDS
        while True:
            codes = ray.get([rank.wait.remote(0 if self._waiting else _POLL_SECONDS) for rank in self._ranks])
            if validation := self._next_validation():
                return validation
            if failed := [(rank, code) for rank, code in enumerate(codes) if code and code != STOPPED_EXIT_CODE]:
                self._end(_SECONDS_AFTER_FAILURE)
                return {"done": True, "cause": self._cause(*min(failed, key=lambda each: each[1]))}
            if None not in codes:
                return {"done": True}
            if time.monotonic() > deadline:
                return {"alive": True}

    def cleanup(self) -> None:
        self._end(SECONDS_TO_SAVE)

    def _end(self, seconds: float) -> None:
        ray.get([rank.end.remote(seconds) for rank in self._ranks])

    def _next_validation(self) -> dict[str, Any] | None:
        """A resumed run may log a validation again, with the same result."""
        metrics = self._job.metrics
        if not self._waiting and metrics.exists() and (size := metrics.stat().st_size) != self._size:
            self._size = size
            self._waiting = [line for line in logged(metrics, "valid_ppl") if line["step"] > self._reported]
        if not self._waiting:
            return None
        self._reported = self._waiting[0]["step"]
        return self._waiting.pop(0)

    def _cause(self, rank: int, code: int) -> str:
        if code < 0:
            hint = " (out of memory?)" if code == -signal.SIGKILL else ""
            return f"rank {rank} was ended by {signal.Signals(-code).name}{hint}"
        lines = self._job.log(rank).read_bytes()[self._log_sizes[rank] :].decode(errors="replace").splitlines()
        errors = [line for line in lines if line.startswith("error: ") or "Error: " in line]
        return (errors or [f"rank {rank} exited with {code}"])[-1].removeprefix("error: ")[:300]
