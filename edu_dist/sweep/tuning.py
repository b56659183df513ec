"""Running a sweep's unfinished trials on Tune."""

import io
import logging
import os
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ray import tune
from ray.tune.schedulers import ASHAScheduler

from edu_dist.common.console import say
from edu_dist.common.errors import first_line
from edu_dist.sweep.folder import SweepFolder, Trial
from edu_dist.sweep.trial import Job, Training, TrialResources
from edu_dist.training.record import METRICS

REDUCTION = 3  # ASHA's rungs lie 1, 3, 9... epochs into the last phase, and the best third goes on from each


class Asha(ASHAScheduler):
    """Judges only validations of the last phase, and remembers the trials of earlier launches."""

    def __init__(self, folder: SweepFolder) -> None:
        longest = max(trial.steps / trial.steps_per_epoch for trial in folder.trials)
        mode = "max" if folder.metric.higher_is_better else "min"
        super().__init__("epochs", folder.metric.name, mode, max(longest, 1), 1, REDUCTION, stop_last_trials=False)
        self._folder = folder
        self._trials = {trial.name: trial for trial in folder.trials}
        for trial in folder.trials:
            if trial.status in ("finished", "stopped"):
                past = SimpleNamespace(trial_id=trial.name)
                self.on_trial_add(None, past)
                for line in folder.validations(trial):
                    super().on_trial_result(None, past, _with_epochs(trial, line))

    def on_trial_result(self, controller: Any, tuned: Any, result: dict[str, Any]) -> str:
        trial = self._trials[tuned.config["job"].name]
        decision: str = super().on_trial_result(controller, tuned, _with_epochs(trial, result))
        if decision == self.STOP:
            self._folder.mark(trial, "stopped", f"by ASHA, after step {result['step']:,}")
            say(f"{trial.name}: stopped {trial.cause}")
        return decision


def _with_epochs(trial: Trial, result: dict[str, Any]) -> dict[str, Any]:
    if not trial.judged_from <= result.get("step", 0) < trial.steps:
        return result
    return result | {"epochs": (result["step"] - trial.judged_from + 1) / trial.steps_per_epoch}


class _Recorder(tune.Callback):
    def __init__(self, trials: dict[str, tuple[SweepFolder, Trial]]) -> None:
        self._trials = trials

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any) -> None:
        name = trial.config["job"].name
        folder, ours = self._trials[name]
        if (metric := folder.metric.name) in result:
            say(f"{name}: step {result['step']:,}/{ours.steps:,}  {metric} {result[metric]:.5g}")
        elif result["done"]:
            self._ended(name, result.get("cause"), diverged=result.get("diverged", False))
        folder.tidy()

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        error = trial.get_error()
        cause = first_line(getattr(error, "cause", None) or error) if error else "Ray lost it"
        self._ended(trial.config["job"].name, cause)

    def _ended(self, name: str, cause: str | None, diverged: bool = False) -> None:
        folder, trial = self._trials[name]
        if folder.has_result(trial):
            folder.mark(trial, "finished")
        elif cause:
            folder.mark(trial, "diverged" if diverged else "failed", cause)
        say(f"{name}: {trial.status}{f': {trial.cause}' if trial.cause else ''}")


class _OnRequest(tune.Stopper):
    def __init__(self, requested: Callable[[], bool]) -> None:
        self._requested = requested

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._requested()

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its settings, for a way of resuming that is not used here


def run_trials(
    folders: Sequence[SweepFolder],
    resources: TrialResources,
    asha: bool,
    scratch: Path,
    stop_requested: Callable[[], bool],
) -> None:
    """The trials of all the folders wait in one queue. ASHA judges those of a single folder."""
    assert len(folders) == 1 or not asha
    waiting = [(folder, trial) for folder in folders for trial in folder.trials if trial.status == "unfinished"]
    if asha:  # it can stop only a trial that is worse than earlier ones, and high rates lead in the first epochs
        waiting.sort(key=lambda each: -each[0].base.config(each[1].overrides).train.lr)
    named = {}
    for folder, trial in waiting:
        name = trial.name if len(folders) == 1 else f"{folder.path.name}/{trial.name}"
        named[name] = folder, trial
    jobs = []
    for name, (folder, trial) in named.items():
        arguments = folder.base.arguments(trial.overrides | {"run.dir": folder.run_dir(trial)})
        arguments = [f"--recipe={folder.base.recipe}", *arguments]
        jobs.append(Job(name, arguments, os.getcwd(), folder.run_dir(trial) / METRICS, resources))

    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # failures are recorded with their causes
    tuner = tune.Tuner(
        tune.with_resources(Training, tune.PlacementGroupFactory([{}, *resources.bundles()], strategy="PACK")),
        param_space={"job": tune.grid_search(jobs)},
        tune_config=tune.TuneConfig(
            scheduler=Asha(folders[0]) if asha else None, trial_dirname_creator=lambda trial: trial.trial_id
        ),
        run_config=tune.RunConfig(
            storage_path=str(scratch.parent.absolute()),
            name=scratch.name,
            stop=_OnRequest(stop_requested),
            callbacks=[_Recorder(named)],
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        ),
    )
    with redirect_stdout(io.StringIO()):  # Tune's banners point to a folder that holds no results
        tuner.fit()
