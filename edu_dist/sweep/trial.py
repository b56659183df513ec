"""A trial as Tune sees it: it starts its ranks, and reports each validation that they log."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from edu_dist.common.locks import locked
from edu_dist.processes.failure import Failure, ended_by_signal
from edu_dist.processes.placement import STOPPED_EXIT_CODE
from edu_dist.sweep.rank import Rank, environments
from edu_dist.sweep.reaper import SECONDS_TO_SAVE
from edu_dist.training.record import logged

_REPORT_SECONDS = 2.0  # Tune can stop a trial only between two reports
_POLL_SECONDS = 0.5
_SECONDS_AFTER_FAILURE = 20


@dataclass(frozen=True)
class TrialResources:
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
    resources: TrialResources

    def log(self, rank: int) -> Path:
        return self.metrics.with_name(f"rank{rank}.log")


class Training(tune.Trainable):
    def setup(self, config: dict[str, Any]) -> None:
        self._job: Job = config["job"]
        self._ranks: list[Any] = []
        self._reported = self._size = 0
        self._waiting: list[dict[str, Any]] = []

    def _start(self) -> None:
        job, resources = self._job, self._job.resources
        with locked(job.metrics.parent, wait_seconds=SECONDS_TO_SAVE):  # a killed sweep's ranks may be saving
            pass

        group = ray.util.get_current_placement_group()
        actor_class = ray.remote(num_cpus=resources.cpus_per_rank, num_gpus=resources.gpus_per_rank)(Rank)
        strategies = [PlacementGroupSchedulingStrategy(group, bundle) for bundle in range(resources.ranks)]
        actors = [actor_class.options(scheduling_strategy=strategy).remote() for strategy in strategies]

        # Ranks are numbered so that those of one node are consecutive.
        locations = ray.get([actor.location.remote() for actor in actors])
        order = sorted(range(len(actors)), key=lambda index: locations[index])
        self._ranks = [actors[index] for index in order]
        port = ray.get(self._ranks[0].free_port.remote())
        variables = environments([locations[index] for index in order], port, resources.cpus_per_rank)
        starting = [
            actor.start.remote(job.arguments, variables[rank], job.directory, job.log(rank))
            for rank, actor in enumerate(self._ranks)
        ]
        ray.get(starting)

    def step(self) -> dict[str, Any]:
        if not self._ranks:
            self._start()
        deadline = time.monotonic() + _REPORT_SECONDS
        while True:
            codes = ray.get([rank.wait.remote(0 if self._waiting else _POLL_SECONDS) for rank in self._ranks])
            if validation := self._next_validation():
                return validation
            failed = [(code, rank) for rank, code in enumerate(codes) if code not in (None, 0, STOPPED_EXIT_CODE)]
            if failed:
                self._end(_SECONDS_AFTER_FAILURE)
                code, rank = min(failed)  # a rank that a signal ended has a negative code, and is the likelier cause
                return {"done": True, **self._failure(rank, code)._asdict()}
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

    def _failure(self, rank: int, code: int) -> Failure:
        if code < 0:
            return Failure(ended_by_signal(rank, -code))
        return ray.get(self._ranks[rank].failure.remote()) or Failure(f"rank {rank} exited with {code}")
