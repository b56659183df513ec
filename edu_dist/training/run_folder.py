"""The run folder's own records, and the decision whether a command may resume the run that it finds there."""

import shutil
from pathlib import Path
from threading import Lock

from pydantic import BaseModel

from edu_dist.common.errors import UserError
from edu_dist.common.files import publish, write_text
from edu_dist.common.versioned import parse_versioned
from edu_dist.config import dump, flatten
from edu_dist.export import bundle
from edu_dist.training.plan import Plan
from edu_dist.training.record import (
    BEST_ADAPTER,
    CHECKPOINTS,
    CONFIG,
    MAY_CHANGE,
    METRICS,
    MODEL,
    RECORD,
    REFERENCE,
    RESULT,
    START,
    TENSORBOARD,
    RunRecord,
    begun,
    read_metrics,
)

_RESULT_VERSION = 1


class Result(BaseModel):
    """Present only once a run has ended well. A launcher's exit code is no proof of that."""

    format_version: int = _RESULT_VERSION
    steps: int
    stopped_early: bool
    best_step: int
    valid_ppl: float


class RunFolder:
    """For the first rank alone, which holds the folder's lock."""

    def __init__(self, path: Path, plan: Plan) -> None:
        self.path, self._plan = path, plan
        self._record = RunRecord(
            settings=flatten(plan.config),
            recipe=plan.choices.recipe if plan.choices else None,
            given=sorted(plan.choices.given) if plan.choices else None,
            shards_fingerprint=plan.shards.fingerprint(),
            steps=plan.steps,
            began=plan.began,
        )
        ours = CONFIG, RESULT, METRICS, CHECKPOINTS, MODEL, BEST_ADAPTER, START, TENSORBOARD, REFERENCE
        found = [name for name in ours if (path / name).exists()]
        if found and not (path / RECORD).exists():
            raise UserError(f"{path} holds {found[0]}, but is not a run folder. Set another run.dir.")
        self.earlier = begun(path)
        self._writing = Lock()  # trackers report their ids from their own threads

    def check(self) -> None:
        """Refuse to resume a run that these settings would not have produced."""
        if not self.earlier:
            return
        differences = self.earlier.differences(self._plan.config, ignored=MAY_CHANGE)
        if self.earlier.shards_fingerprint != self._record.shards_fingerprint:
            differences.append(f"data.shards ({self._plan.config.data.shards}) holds other data than it was trained on")
        if not differences and self._record.steps < self.earlier.steps:
            lengths = f"from {self.earlier.steps:,} steps to {self._record.steps:,}"
            differences.append(f"train.epochs or train.max_steps would shorten it {lengths}")
        if differences:
            raise UserError(f"cannot resume {self.path}: {'; '.join(differences)}. Undo that, or set another run.dir.")

    def result(self) -> Result | None:
        """The result, if the run is finished under these settings."""
        if not self.earlier or not (self.path / RESULT).exists():
            return None
        path = self.path / RESULT
        result = parse_versioned(path.read_bytes(), path, _RESULT_VERSION, Result.model_validate)
        if result.stopped_early:
            before, now = (record.settings["train.patience"] for record in (self.earlier, self._record))
            return None if now is None or now > before else result
        return result if self._record.steps == self.earlier.steps else None

    def begin(self, resuming: bool) -> None:
        if not resuming and self._has_saved():
            raise UserError(
                f"{self.path} has no checkpoint left to resume from, and starting again would overwrite its model and "
                f"its log. Put {CHECKPOINTS}/ back, or set another run.dir; model.init={self.path / MODEL} would start "
                "that run from this one's best model."
            )
        (self.path / RESULT).unlink(missing_ok=True)
        self._record.format_version = (self.earlier or self._record).format_version
        self._record.backbone_revisions = (
            self.earlier.backbone_revisions if resuming and self.earlier else self._plan.backbone_revisions()
        )
        self._record.has_saved = resuming
        self._record.tracker_ids = dict(self.earlier.tracker_ids) if self.earlier else {}
        self._write_record()
        write_text(self.path / CONFIG, dump(self._plan.config))
        if not resuming or not (self.path / START).exists():
            self._store_start()

    def note_checkpoint(self) -> None:
        if not self._record.has_saved:
            self._record.has_saved = True
            self._write_record()

    @property
    def tracker_ids(self) -> dict[str, str]:
        return self._record.tracker_ids

    def note_tracker(self, name: str, run_id: str) -> None:
        with self._writing:
            self._record.tracker_ids[name] = run_id
        self._write_record()

    def _has_saved(self) -> bool:
        """A run that was killed before its first checkpoint starts again, and repeats what it had done."""
        if not self.earlier:
            return False
        last_step = max((line["step"] for line in read_metrics(self.path / METRICS)), default=0)
        # Records of version 1 do not say, but the log shows whether a checkpoint was due.
        was_due = last_step > self.earlier.settings["checkpoint.every_steps"]
        return self.earlier.has_saved or was_due or (self.path / RESULT).exists()

    def _write_record(self) -> None:
        with self._writing:
            write_text(self.path / RECORD, self._record.model_dump_json(indent=2))

    def _store_start(self) -> None:
        """A resume builds its model from this, whatever has become of the backbone's files."""
        staging = self.path / ".partial"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        bundle.write_descriptions(staging, self._plan.meta_model, self._plan.tokenizer)
        shutil.rmtree(self.path / START, ignore_errors=True)
        publish(staging, self.path / START)

    def finish(self, result: Result) -> None:
        write_text(self.path / RESULT, result.model_dump_json(indent=2))
