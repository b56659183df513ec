"""What a run folder holds, and its record of how the run began."""

import json
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

from pydantic import Field

from edu_dist.common.versioned import parse_versioned
from edu_dist.config import Config
from edu_dist.config.loading import Choices
from edu_dist.config.metric import PERPLEXITY
from edu_dist.config.resume import Beginning

# A run keeps the number that it began with: under 1, its truncation and tied heads, and under 2, its template's form.
FORMAT_VERSION = 3
RECORD, CONFIG, RESULT, METRICS = "run.json", "config.yaml", "result.json", "metrics.jsonl"
CHECKPOINTS, MODEL, TENSORBOARD = "checkpoints", "model", "tensorboard"
BEST_ADAPTER = "adapter"  # of a LoRA run, until it ends and merges that into its model
REFERENCE = "reference.json"  # of a run whose shards have rejected replies
START = "start"  # the model as the run found it, without weights

# These change how a run is computed or watched, but not what is computed. Its length is checked apart.
LENGTH = {"train.epochs", "train.max_steps", "train.patience"}
MAY_CHANGE = {
    *(
        "run.dir",
        "run.profile_steps",
        "run.report_to",
        "data.shards",
        "deepspeed",
        "valid.every_steps",
        "valid.samples",
    ),
    *("checkpoint.every_steps", "checkpoint.every_minutes", "checkpoint.keep"),
    *("train.micro_batch_size", "train.micro_batch_tokens", "train.activation_checkpointing", "train.compile"),
    "export.dtype",
    *LENGTH,
}


class RunRecord(Beginning):
    format_version: int = FORMAT_VERSION
    shards_fingerprint: str
    steps: int
    began: date | None = None  # for a chat template that writes the date
    backbone_revisions: dict[str, str] = Field(default={})  # the Hub commits that the run started from
    tracker_ids: dict[str, str] = Field(default={})  # under which wandb and mlflow know the run
    has_saved: bool = False  # whether it has ever written a checkpoint


def begun(path: Path) -> RunRecord | None:
    """A run that failed before its first step has nothing to lose, and counts as not begun."""
    if not (path / RECORD).exists():
        return None
    record = parse_versioned((path / RECORD).read_bytes(), path / RECORD, FORMAT_VERSION, RunRecord.model_validate)
    if record.given is None:  # it does not say which keys were the user's, and the user may now leave these out
        record.given = sorted(MAY_CHANGE - LENGTH)
    if any((path / name).exists() for name in (CHECKPOINTS, MODEL)):
        return record
    return record if any(line["step"] > 0 for line in read_metrics(path / METRICS)) else None


def logged_lines(content: bytes) -> dict[bytes, dict[str, Any]]:
    """The whole lines of `metrics.jsonl`, each with what it says. A crash or a full disk may have left half a line."""
    found = {}
    for line in content.split(b"\n")[:-1]:
        try:
            found[line] = dict(json.loads(line))
        except (TypeError, ValueError):
            continue
    return found


def read_metrics(path: Path) -> list[dict[str, Any]]:
    return list(logged_lines(path.read_bytes()).values()) if path.exists() else []


def score_at(path: Path, step: int, metric: str) -> float | None:
    """What a run logged when it validated at this step, if it did."""
    validations = logged(path / METRICS, PERPLEXITY)
    return next((line[metric] for line in validations if line["step"] == step), None)


def score_before_training(path: Path, metric: str = PERPLEXITY) -> float | None:
    """None for a run that began before runs validated at step 0."""
    return score_at(path, 0, metric)


def logged(path: Path, marker: str) -> list[dict[str, Any]]:
    """The complete lines that have this key."""
    return [line for line in read_metrics(path) if marker in line]


def settings_for(recipe: str, overrides: Sequence[str]) -> tuple[Config, Choices]:
    choices = Choices.read(recipe, overrides)
    earlier = begun(Path(str(choices.unchecked().run.dir)))
    return choices.config(earlier.overrides(choices) if earlier else ()), choices
