"""A run's `model/`: writing it, and writing it again if it has been lost. For the first rank alone.

A LoRA run keeps only its best adapter while it trains, and merges that when it ends.
"""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import torch
from pydantic import BaseModel
from torch import Tensor

from edu_dist.common.console import say, warn
from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.common.hub import stored_config
from edu_dist.config.metric import Metric
from edu_dist.export import adapter, bundle
from edu_dist.export.chat_folder import ADAPTER
from edu_dist.models.chat.model import Chat
from edu_dist.nn.precision import DTYPES
from edu_dist.training.checkpoints import Checkpoints
from edu_dist.training.fixed_weights import FixedWeights
from edu_dist.training.plan import Plan
from edu_dist.training.record import BEST_ADAPTER, METRICS, MODEL, read_metrics
from edu_dist.training.reporting.model_card import model_card


class Validated(BaseModel):
    """What goes with one step's weights."""

    step: int
    metrics: dict[str, float]
    fixed_checksum: int


class Exporter:
    def __init__(self, run: Path, plan: Plan) -> None:
        self.folder = run / MODEL
        self._run = run
        self._plan = plan
        self._best_adapter = run / BEST_ADAPTER

    @property
    def dtype(self) -> torch.dtype:
        name = self._plan.config.export.dtype
        return self._plan.meta_model.export_dtype if name == "auto" else DTYPES[name]

    def keep_best(self, validated: Validated, weights: Iterable[Tensor]) -> None:
        if self._plan.config.model.lora_rank:
            self._write_adapter(self._best_adapter, validated, weights)
        else:
            self._write_model(validated, weights)

    def merge(self) -> None:
        """If there is an adapter that the model does not have yet."""
        if not self.has_best_adapter():
            return
        say(f"Merging the best adapter into {self.folder}.")
        validated, weights = self._read_adapter(self._best_adapter)
        self._write_model(validated, weights)
        self._write_adapter(self.folder / ADAPTER, validated, weights)
        (self._best_adapter / adapter.WEIGHTS).unlink()
        shutil.rmtree(self._best_adapter)

    def amend_scores(self, step: int, metrics: Mapping[str, float]) -> None:
        """Those that were not measured again stay as training logged them."""
        metrics = {**dict(self._validations()).get(step, {}), **metrics}
        bundle.amend_provenance(self.folder, self._provenance(step, metrics))
        write_text(self.folder / bundle.CARD, model_card(self._plan, step, metrics))

    def fault(self) -> str | None:
        """What is wrong with the run's best model, if anything."""
        try:
            if self.has_best_adapter():
                adapter.read_metadata(self._best_adapter)
            else:
                bundle.check_whole(self.folder)
        except UserError as error:
            return str(error)
        return None

    def has_another_dtype(self) -> bool:
        """Than one that the user has asked for."""
        if self._plan.config.export.dtype == "auto" or self.has_best_adapter():
            return False
        return getattr(torch, stored_config(str(self.folder))["dtype"]) != self.dtype

    def change_dtype(self, checkpoints: Checkpoints) -> None:
        step = bundle.read_provenance(self.folder).step
        if not self._export_step(step, checkpoints):
            raise UserError(f"export.dtype has changed, but no checkpoint holds the best step, {step:,}. Undo that.")

    def export_again(self, checkpoints: Checkpoints, validated_step: int, fault: str) -> float | None:
        """From the best validated step that is still held. Returns its score, or None if there is no such step."""
        first_step = self._plan.phase(validated_step).first_step
        metric = Metric.of(self._plan.config)
        scores = {step: each[metric.name] for step, each in self._validations() if first_step <= step <= validated_step}
        best_first = sorted(scores, key=lambda step: metric.sort_key(scores[step]))
        for step in best_first:
            if source := self._export_step(step, checkpoints):
                lost = (
                    "" if step == best_first[0] else f" Step {best_first[0]:,} was better, but no checkpoint holds it."
                )
                warn(f"{fault} It has been written again, from the {source} of step {step:,}.{lost}")
                return scores[step]
        return None

    def _export_step(self, step: int, checkpoints: Checkpoints) -> str | None:
        """Returns what held it, if anything."""
        if state := checkpoints.sound_state(step):
            metrics = dict(self._validations())[step]
            validated = Validated(step=step, metrics=metrics, fixed_checksum=state.fixed_checksum)
            self.keep_best(validated, checkpoints.weights(step))
            return "checkpoint"
        with suppress(UserError):
            validated, weights = self._read_adapter(self.folder / ADAPTER)
            if validated.step == step:
                self.keep_best(validated, weights)
                return "adapter"
        return None

    def _validations(self) -> Iterator[tuple[int, dict[str, float]]]:
        for line in read_metrics(self._run / METRICS):
            if "valid_ppl" in line:
                yield line.pop("step"), line

    def _write_model(self, validated: Validated, weights: Iterable[Tensor]) -> None:
        plan, step, metrics = self._plan, validated.step, validated.metrics
        fixed = FixedWeights(plan, validated.fixed_checksum)
        provenance = self._provenance(step, metrics)
        bundle.write(self.folder, plan.meta_model, plan.tokenizer, provenance, weights, fixed, self.dtype)
        write_text(self.folder / bundle.CARD, model_card(plan, step, metrics))

    def _provenance(self, step: int, metrics: Mapping[str, float]) -> bundle.Provenance:
        phase = self._plan.phase(step)
        return bundle.Provenance(
            step=step, valid_ppl=metrics["valid_ppl"], replier=phase.replier, trained_decoders=list(phase.decoders)
        )

    def has_best_adapter(self) -> bool:
        return bool(self._plan.config.model.lora_rank) and (self._best_adapter / adapter.WEIGHTS).exists()

    def _write_adapter(self, folder: Path, validated: Validated, weights: Iterable[Tensor]) -> None:
        assert isinstance(self._plan.meta_model, Chat)
        adapter.write(folder, self._plan.meta_model, weights, {"validated": validated.model_dump_json()})

    def _read_adapter(self, folder: Path) -> tuple[Validated, list[Tensor]]:
        validated = Validated.model_validate_json(adapter.read_metadata(folder)["validated"])
        assert isinstance(self._plan.meta_model, Chat)
        return validated, adapter.read(folder, self._plan.meta_model)
