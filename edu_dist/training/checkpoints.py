"""Checkpoints that any number of ranks can load, under any ZeRO stage.

DeepSpeed's own are pickles tied to the rank count. These hold whole fp32 tensors under the model's names, as
safetensors, and the rest as JSON, so loading one runs no code.
"""

import json
import re
import shutil
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from safetensors import safe_open
from torch import Tensor

from edu_dist.common import tensorfile
from edu_dist.common.console import warn
from edu_dist.common.errors import UserError
from edu_dist.common.files import publish, write_text
from edu_dist.common.versioned import NewerFormatError, parse_versioned
from edu_dist.processes.ranks import Ranks
from edu_dist.training.engine import WEIGHTS, Counters, Engine

FORMAT_VERSION = 1
STATE = "state.json"
_NAME = re.compile(r"step-(\d+)")


class State(BaseModel):
    """Where a run stands. The data order and dropout follow from the step."""

    step: int = 0
    validated_step: int = 0
    best_phase: str | None = None
    best_score: float | None = None  # by `valid.metric`
    stale_validations: int = 0
    counters: Counters = Counters()
    log_sizes: dict[str, int] = {}  # bytes of each log file, so that a resume can drop what came later
    checksums: dict[str, int] = {}  # CRC-32 of each tensor file
    precision: str | None = None  # as `train.precision` was resolved; earlier checkpoints do not say
    fixed_checksum: int = 0  # CRC-32 of the weights that are not trained, and so not stored
    reference_checksum: int = 0  # of the model at step 0, where that is the reference for preferences


class Checkpoints:
    def __init__(self, folder: Path, shapes: Mapping[str, Sequence[int]], moments: Sequence[str], keep: int) -> None:
        self._folder = folder
        self._shapes = shapes
        self._kinds = (WEIGHTS, *moments)
        self._keep = keep

    def path(self, step: int) -> Path:
        return self._folder / f"step-{step:08d}"

    def steps(self) -> list[int]:
        names = (_NAME.fullmatch(path.name) for path in self._folder.glob("step-*"))
        return sorted(int(name[1]) for name in names if name)

    def latest_sound(self) -> State | None:
        """Reads every byte of it. Damaged later ones are reported and set aside. For the first rank alone."""
        damaged: list[Path] = []
        for step in reversed(self.steps()):
            try:
                state = self._verify(self.path(step))
            except NewerFormatError:
                raise
            except (UserError, OSError) as error:
                warn(f"skipping the checkpoint {self.path(step)}, which is damaged or incomplete: {error}")
                damaged.append(self.path(step))
                continue
            for path in damaged:
                shutil.rmtree(aside := path.with_name(f"damaged-{path.name}"), ignore_errors=True)
                path.rename(aside)
            return state
        if damaged:
            raise UserError(f"every checkpoint in {self._folder} is damaged. Restore one, or choose another run.dir.")
        return None

    def sound_state(self, step: int) -> State | None:
        try:
            return self._verify(self.path(step))
        except (UserError, OSError):
            return None

    def weights(self, step: int) -> Iterator[Tensor]:
        return self._tensors(self.path(step) / f"{WEIGHTS}.safetensors")

    def load(self, state: State, engine: Engine) -> None:
        folder = self.path(state.step)
        if not folder.is_dir():
            raise UserError(f"this node cannot see {folder}. run.dir must be on storage that all nodes share.")
        for kind in self._kinds:
            engine.fill(kind, self._tensors(folder / f"{kind}.safetensors"))

    def save(self, state: State, engine: Engine, ranks: Ranks) -> None:
        """Collective. The first rank writes aside and then renames; older checkpoints go only after that."""
        folder = self.path(state.step)
        staging = self._folder / ".partial"
        # A run that was stopped while validating has this step's tensors already.
        if ranks.on_first_rank(folder.is_dir):
            ranks.on_first_rank(lambda: _write_state(folder, state))
            return
        try:
            ranks.on_first_rank(lambda: self._start(staging))
            for kind in self._kinds:
                tensors = engine.gather(kind)
                write = partial(tensorfile.write, staging / f"{kind}.safetensors", self._shapes, tensors, {})
                state.checksums[kind] = ranks.on_first_rank(write, then=partial(drain, tensors))
            ranks.on_first_rank(lambda: self._finish(staging, state))
        except UserError as error:
            if ranks.rank == 0:
                shutil.rmtree(staging, ignore_errors=True)
            raise UserError(f"cannot write the checkpoint {folder}: {error}. Earlier ones are untouched.") from None

    def _start(self, staging: Path) -> None:
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)

    def _finish(self, staging: Path, state: State) -> None:
        _write_state(staging, state)
        publish(staging, self.path(state.step))
        for step in self.steps()[: -self._keep]:
            shutil.rmtree(self.path(step).rename(staging))  # never half a checkpoint under a checkpoint's name

    def _tensors(self, path: Path) -> Iterator[Tensor]:
        for name in self._shapes:
            # Opened anew for each tensor, so that the pages read so far do not stay mapped.
            with safe_open(path, "pt") as stored:
                yield stored.get_tensor(name)

    def _verify(self, folder: Path) -> State:
        state = parse_versioned((folder / STATE).read_bytes(), folder / STATE, FORMAT_VERSION, _checked_state)
        if self.path(state.step) != folder:
            raise UserError(f"it holds step {state.step}")
        for kind in self._kinds:
            if tensorfile.crc32(folder / f"{kind}.safetensors") != state.checksums.get(kind):
                raise UserError(f"{kind}.safetensors fails its checksum")
        return state


def drain(tensors: Iterable[Tensor]) -> None:
    """Take part in the rest of a gather whose tensors another rank writes, or has failed to write."""
    deque(tensors, maxlen=0)


def _checksum(state: object) -> int:
    return zlib.crc32(json.dumps(state, sort_keys=True).encode())


def _checked_state(stored: dict[str, Any]) -> State:
    if stored["crc32"] != _checksum(stored["state"]):
        raise UserError(f"{STATE} fails its checksum")
    return State.model_validate(stored["state"])


def _write_state(folder: Path, state: State) -> None:
    content = state.model_dump()
    stored = {"format_version": FORMAT_VERSION, "crc32": _checksum(content), "state": content}
    write_text(folder / STATE, json.dumps(stored, indent=2))
