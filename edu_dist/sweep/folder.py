"""A sweep's folder. It, not Ray, knows which trials there are and how they stand, so that any restart finds them."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.common.locks import locked
from edu_dist.common.versioned import parse_versioned
from edu_dist.config import flatten
from edu_dist.config.loading import Choices
from edu_dist.config.metric import PERPLEXITY, Metric
from edu_dist.config.resume import Beginning
from edu_dist.sweep.grid import Base
from edu_dist.training.plan import Plan
from edu_dist.training.record import CHECKPOINTS, METRICS, RESULT, logged

FORMAT_VERSION = 2
RECORD, TRIALS = "sweep.json", "trials"
Status = Literal["unfinished", "finished", "stopped", "diverged", "failed"]  # ASHA is what stops a trial


class Trial(BaseModel):
    name: str
    overrides: dict[str, Any]
    shards_fingerprint: str
    steps: int
    steps_per_epoch: int
    judged_from: int  # the first step of the last phase that it reaches; earlier scores are another decoder's
    status: Status = "unfinished"
    cause: str | None = None


class SweepRecord(Beginning):
    format_version: int = FORMAT_VERSION
    trials: list[Trial] = Field(default=[])


class SweepFolder:
    """For the holder of the folder's lock."""

    def __init__(self, path: Path, base: Base, has_winner: bool = True) -> None:
        self.path = path
        self._has_winner = has_winner
        choices = Choices.read(base.recipe, base.settings)
        self._record = self._read() or SweepRecord(
            settings=flatten(base.config({"run.dir": TRIALS})), recipe=choices.recipe, given=sorted(choices.given)
        )
        self.base = Base(base.recipe, [*base.settings, *self._record.overrides(choices)])
        if changed := self._record.differences(self.base.config({"run.dir": TRIALS})):
            raise UserError(f"cannot resume {path}: {'; '.join(changed)}. Undo that, or choose another --out.")
        self.metric = Metric.of(self.base.config({}))
        self.trials = self._record.trials
        for trial in self.trials:
            if trial.status in ("failed", "finished"):  # memory may be free by now, or the folder removed
                trial.status, trial.cause = "unfinished", None
        self.refresh()

    def refresh(self) -> None:
        """A trial is finished if its run says so, even if the sweep was not there to see it."""
        for trial in filter(self.has_result, self.trials):
            trial.status, trial.cause = "finished", None

    def add(self, points: Sequence[dict[str, Any]], ranks: int) -> None:
        """Adds the new points, and checks every trial's settings as its first rank would."""
        known = [self.base.config(trial.overrides) for trial in self.trials]
        for trial in self.trials:
            if self._plan(trial.overrides, ranks).shards.fingerprint() != trial.shards_fingerprint:
                raise UserError(f"cannot resume {self.path}: data.shards holds other data now. Choose another --out.")
        for overrides in points:
            if (config := self.base.config(overrides)) not in known:
                known.append(config)
                self.trials.append(self._new_trial(overrides, self._plan(overrides, ranks)))
        self.save()

    def run_dir(self, trial: Trial) -> Path:
        return self.path.absolute() / TRIALS / trial.name

    def has_result(self, trial: Trial) -> bool:
        return (self.run_dir(trial) / RESULT).exists()

    def validations(self, trial: Trial) -> list[dict[str, Any]]:
        return logged(self.run_dir(trial) / METRICS, PERPLEXITY)

    def best_validation(self, trial: Trial) -> dict[str, Any] | None:
        """Of its last phase. It is that of the trial's model."""
        judged = [line for line in self.validations(trial) if line["step"] >= trial.judged_from]
        return min(judged, key=lambda line: self.metric.sort_key(line[self.metric.name]), default=None)

    def ranked(self, trials: Sequence[Trial]) -> list[Trial]:
        """The best first: the finished ones by their scores, then those that ASHA stopped, and then the rest."""

        def place(trial: Trial) -> tuple[bool, bool, float]:
            best = self.best_validation(trial) if trial.status in ("finished", "stopped") else None
            return trial.status != "finished", best is None, self.metric.sort_key(best[self.metric.name]) if best else 0

        return sorted(trials, key=place)

    def mark(self, trial: Trial, status: Status, cause: str | None = None) -> None:
        trial.status, trial.cause = status, cause
        self.save()

    def save(self) -> None:
        write_text(self.path / RECORD, self._record.model_dump_json(indent=2))

    def tidy(self) -> None:
        """Drop the checkpoints of trials that will not go on, once their ranks have left. The winner may go on."""
        finished = [trial for trial in self.trials if trial.status == "finished"]
        winner = self.ranked(finished)[0] if finished and self._has_winner else None
        for trial in (trial for trial in self.trials if trial is not winner):
            checkpoints = self.run_dir(trial) / CHECKPOINTS
            if trial.status in ("finished", "stopped", "diverged") and checkpoints.exists():
                try:
                    with locked(self.run_dir(trial), wait_seconds=0):
                        shutil.rmtree(checkpoints)
                except UserError:
                    continue

    def _plan(self, overrides: dict[str, Any], ranks: int) -> Plan:
        try:
            return Plan.make(self.base.config(overrides), ranks, reads_weights=False)
        except UserError as error:
            raise UserError(f"at {describe(overrides)}: {error}") from None

    def _new_trial(self, overrides: dict[str, Any], plan: Plan) -> Trial:
        label = ",".join(f"{key.rpartition('.')[2]}={value}" for key, value in overrides.items())
        return Trial(
            name=f"{len(self.trials):03d}-" + re.sub(r"[^\w.,=-]", "_", label)[:60],
            overrides=overrides,
            shards_fingerprint=plan.shards.fingerprint(),
            steps=plan.steps,
            steps_per_epoch=plan.steps_per_epoch,
            judged_from=plan.phase(plan.steps).first_step,
        )

    def _read(self) -> SweepRecord | None:
        path = self.path / RECORD
        if not path.exists():
            if found := [name for name in (TRIALS, "results.json", "best.yaml") if (self.path / name).exists()]:
                raise UserError(f"{self.path} holds {found[0]}, but is not a sweep's folder. Choose another --out.")
            return None
        return parse_versioned(path.read_bytes(), path, FORMAT_VERSION, SweepRecord.model_validate)


def describe(overrides: dict[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in overrides.items())
