"""Weights & Biases and MLflow. Each works on a thread of its own, so one that fails or hangs never stops training."""

import netrc
import os
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any, Literal, NamedTuple, Protocol
from urllib.parse import urlsplit

from edu_dist.common.console import warn
from edu_dist.common.errors import UserError, first_line

PROJECT = "edu-dist"
_SECONDS_TO_FINISH = 60
_NO_TELEMETRY = {"WANDB_ERROR_REPORTING": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
Ending = Literal["FINISHED", "KILLED", "FAILED"]  # as MLflow names them; a run that is killed can resume


class TrackedRun(NamedTuple):
    folder: Path
    settings: Mapping[str, Any]
    ids: Mapping[str, str]  # under which each tracker knows it, from earlier launches
    remember: Callable[[str, str], None]  # stores a tracker's name and its id


class Tracker(Protocol):
    id: str

    def log(self, step: int, scalars: Mapping[str, float]) -> None: ...

    def finish(self, ending: Ending) -> None: ...


class _WandB:
    def __init__(self, run: TrackedRun, known_id: str | None) -> None:
        import wandb

        self.id = known_id or secrets.token_hex(6)
        # Its probes of the machine include cloud providers' metadata addresses.
        quiet = {"x_disable_stats": True, "x_disable_meta": True, "x_disable_machine_info": True}
        settings = wandb.Settings(console="off", silent=True, sagemaker_disable=True, disable_git=True, **quiet)
        _check_login(wandb.setup(settings).settings)
        project = os.environ.get("WANDB_PROJECT", PROJECT)
        name = os.environ.get("WANDB_NAME", run.folder.name)
        identity: dict[str, Any] = {"project": project, "id": self.id, "name": name, "resume": "allow"}
        self._run = wandb.init(**identity, dir=run.folder, config=dict(run.settings), settings=settings)
        # Its own step may never go back, and a resumed run repeats the steps after its checkpoint.
        self._run.define_metric("*", step_metric="step")

    def log(self, step: int, scalars: Mapping[str, float]) -> None:
        self._run.log({"step": step, **scalars})

    def finish(self, ending: Ending) -> None:
        if ending == "KILLED":
            self._run.mark_preempting()
        self._run.finish(exit_code=int(ending != "FINISHED"))


def _check_login(settings: Any) -> None:
    """Otherwise wandb would ask for a key, from this thread, under the progress bar."""
    if settings.mode in ("offline", "dryrun", "disabled") or settings.api_key or settings.identity_token_file:
        return
    with suppress(OSError):
        if netrc.netrc(os.environ.get("NETRC")).authenticators(urlsplit(settings.base_url).netloc):
            return
    raise UserError("it is not logged in. Run `wandb login`, or set WANDB_API_KEY or WANDB_MODE=offline")


class _MLflow:
    def __init__(self, run: TrackedRun, known_id: str | None) -> None:
        import mlflow

        self._client = client = mlflow.MlflowClient()
        if known_id:
            self.id = known_id
            client.update_run(known_id, status="RUNNING")
            return
        if experiment_id := os.environ.get("MLFLOW_EXPERIMENT_ID"):
            experiment = client.get_experiment(experiment_id)
        else:
            experiment = mlflow.set_experiment(os.environ.get("MLFLOW_EXPERIMENT_NAME", PROJECT))
        self.id = client.create_run(experiment.experiment_id, run_name=run.folder.name).info.run_id
        client.log_batch(self.id, params=[mlflow.entities.Param(key, str(to)) for key, to in run.settings.items()])

    def log(self, step: int, scalars: Mapping[str, float]) -> None:
        from mlflow.entities import Metric
        from mlflow.utils.time import get_current_time_millis

        now = get_current_time_millis()
        self._client.log_batch(self.id, [Metric(name, value, now, step) for name, value in scalars.items()])

    def finish(self, ending: Ending) -> None:
        self._client.set_terminated(self.id, ending)


_TRACKERS: dict[str, Callable[[TrackedRun, str | None], Tracker]] = {"wandb": _WandB, "mlflow": _MLflow}


class _Reporter(Thread):
    """Passes scalars on to one tracker, until its first error."""

    def __init__(self, name: str, tracked: TrackedRun) -> None:
        super().__init__(name=name, daemon=True)
        self._tracked = tracked
        self._waiting: SimpleQueue[tuple[int, Mapping[str, float]] | None] = SimpleQueue()
        self._ending: Ending = "FAILED"

    def log(self, step: int, scalars: Mapping[str, float]) -> None:
        if self.is_alive():
            self._waiting.put((step, scalars))

    def close(self, ending: Ending) -> None:
        self._ending = ending
        self._waiting.put(None)
        self.join(_SECONDS_TO_FINISH)
        if self.is_alive():
            warn(f"{self.name} has not answered for {_SECONDS_TO_FINISH} s, and may lack this run's last figures.")

    def run(self) -> None:
        try:
            tracker = _TRACKERS[self.name](self._tracked, self._tracked.ids.get(self.name))
            self._tracked.remember(self.name, tracker.id)
            while entry := self._waiting.get():
                tracker.log(*entry)
            tracker.finish(self._ending)
        except ImportError as error:
            warn(f"run.report_to={self.name} needs `pip install 'edu-dist[{self.name}]'` ({error}). Training goes on.")
        except Exception as error:
            warn(f"{self.name} failed, and gets no more figures: {first_line(error).rstrip('.')}. Training goes on.")


class Trackers:
    def __init__(self, reporters: list[_Reporter]) -> None:
        self._reporters = reporters
        self.was_stopped = False

    def log(self, step: int, scalars: Mapping[str, float]) -> None:
        for reporter in self._reporters:
            reporter.log(step, scalars)


@contextmanager
def tracking(names: str | None, run: TrackedRun) -> Iterator[Trackers]:
    """`names` is `run.report_to`."""
    reporters = [_Reporter(name, run) for name in names.split(",")] if names else []
    for reporter in reporters:
        for variable, value in _NO_TELEMETRY.items():
            os.environ.setdefault(variable, value)
        reporter.start()

    trackers = Trackers(reporters)
    ending: Ending = "FAILED"
    try:
        yield trackers
        ending = "KILLED" if trackers.was_stopped else "FINISHED"
    finally:
        for reporter in reporters:
            reporter.close(ending)
