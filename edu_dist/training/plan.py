"""Everything about a run that is known before the model is built. Building it makes every refusal that it can."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from edu_dist.common.errors import UserError
from edu_dist.common.hub import cached_revision
from edu_dist.common.wording import counted
from edu_dist.config import Config, zero_settings
from edu_dist.config.kinds import FROM_SCRATCH
from edu_dist.config.loading import Choices
from edu_dist.config.metric import PERPLEXITY
from edu_dist.corpora.records import QUESTIONS
from edu_dist.export import bundle
from edu_dist.models import DIALOGUES, Model, Phase, build
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.frozen import QUANTIZED
from edu_dist.shards.mixture import Mixture
from edu_dist.shards.store import ShardSet
from edu_dist.shards.stream import Batches, Stream
from edu_dist.tokens.batch import AnyRow
from edu_dist.tokens.tokenizer import Tokenizer
from edu_dist.training import start
from edu_dist.training.record import begun

if TYPE_CHECKING:
    from edu_dist.audit.during_training import StoredAudit

_SAMPLE_ROWS = 10_000


class Fit(NamedTuple):
    """How a step is computed within the memory. None of it changes the update."""

    tokens: int | None  # the most in one micro-batch
    recomputes: bool  # activation checkpointing


@dataclass(frozen=True)
class Plan:
    config: Config
    ranks: int
    zero: dict[str, Any]
    shards: Mixture
    tokenizer: Tokenizer
    meta_model: Model  # on the `meta` device: names, shapes and methods, without weights
    rows: int  # of the training split
    unit: str  # what a row is
    steps_per_epoch: int
    steps: int
    phases: list[Phase]
    began: date
    choices: Choices | None  # what `config` came from, for the run's record
    fit: Fit  # the user's settings, until `fitting` has seen the device
    audit: "StoredAudit | None"  # of `valid.probes`

    @classmethod
    def make(cls, config: Config, ranks: int, choices: Choices | None = None, reads_weights: bool = True) -> "Plan":
        zero = zero_settings(config.deepspeed, ranks)
        _check_quantizing(config, zero["stage"])
        shards = open_shards(config)
        _check_preferences(config, shards)
        _check_metric(config, shards)
        audit = _stored_audit(config)
        earlier = begun(Path(str(config.run.dir)))
        began = (earlier and earlier.began) or date.today()
        spec, tokenizer = start.model_for(config, shards, earlier, began, reads_weights)
        shards.lend(tokenizer)
        with torch.device("meta"):
            meta_model = build(spec)
        meta_model.loss_settings = config.loss
        if zero["stage"] > (highest := meta_model.highest_zero_stage):
            raise UserError(f"model.kind={spec.kind} needs its weights whole. Set deepspeed=zero{highest}, or lower.")
        if config.model.quantize and not meta_model.quantizable():
            raise UserError(
                f"{spec.backbone.name} has no linear layer that can be quantized. Leave model.quantize out."
            )
        for split in (DIALOGUES, "valid"):
            if not all(_set_stream(config, meta_model, each, split).examples for each in shards.sets):
                raise UserError(
                    f"{config.data.shards}: every response of the {split} split rests on a tool's result, which this "
                    "model does not read. Only a chat model whose template takes tools can learn those."
                )
        dialogues = _stream(config, meta_model, shards, DIALOGUES)
        steps_per_epoch = dialogues.steps_per_epoch(config.train.batch_size)
        steps = config.train.max_steps or config.train.epochs * steps_per_epoch
        phases = [phase.within(shards.splits) for phase in meta_model.phases(config, steps_per_epoch)]
        if missing := [split for phase in phases for split in phase.extra_rows if split not in shards.splits]:
            raise UserError(
                f"{config.data.shards} has no NLI rows labelled {' or '.join(missing)}. "
                "Prepare the shards with --nli FILE, or set loss.nli=false."
            )
        has_negatives = any(each.manifest.splits[DIALOGUES].with_negatives for each in shards.sets)
        if any(phase.needs_negatives for phase in phases) and not has_negatives:
            raise UserError(
                f"loss.l_d needs negative responses, and {config.data.shards} has none. Set loss.l_d=false, or run "
                f"`edu-dist prepare --train FILE --valid FILE --tokenizer {tokenizer.name} "
                "--negatives google-bert/bert-base-uncased --out DIR`."
            )
        rows, unit = dialogues.examples, dialogues.unit
        return cls(
            config,
            ranks,
            zero,
            shards,
            tokenizer,
            meta_model,
            rows,
            unit,
            steps_per_epoch,
            steps,
            phases,
            began,
            choices,
            Fit(config.train.micro_batch_tokens, bool(config.train.activation_checkpointing)),
            audit,
        )

    def stream(self, split: str) -> Batches:
        return _stream(self.config, self.meta_model, self.shards, split)

    @property
    def needs_reference(self) -> bool:
        """Whether it learns from rejected replies, or validates on some."""
        has_valid_pairs = self.meta_model.reads_rejected and self.shards.with_rejected("valid") > 0
        return self.config.loss.preference is not None or has_valid_pairs

    def validation_pairs(self, shards: ShardSet) -> Iterator[AnyRow]:
        if shards.manifest.splits["valid"].with_rejected:
            yield from islice(self.meta_model.preference_rows(shards, "valid"), self.config.valid.max_examples)

    @property
    def question_rows(self) -> int:
        """In each step, beside the dialogues."""
        share = self.config.data.question_share
        if not share or QUESTIONS not in self.shards.splits:
            return 0
        return max(1, round(self.config.train.batch_size * share / (1 - share)))

    @property
    def step_rows(self) -> int:
        return self.config.train.batch_size + self.question_rows

    @property
    def shapes(self) -> dict[str, torch.Size]:
        """Of the parameters that are trained."""
        return {name: parameter.shape for name, parameter in self.meta_model.trained_parameters().items()}

    @property
    def trained_parameters(self) -> int:
        return sum(shape.numel() for shape in self.shapes.values())

    @property
    def parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.meta_model.parameters())

    @property
    def micro_batches(self) -> int:
        """The forward passes of each rank in a step, unless its tokens ask for more."""
        rows_per_rank = math.ceil(self.step_rows / self.ranks)
        return math.ceil(rows_per_rank / (self.config.train.micro_batch_size or rows_per_rank))

    @property
    def micro_batch_size(self) -> int:
        return math.ceil(self.step_rows / (self.ranks * self.micro_batches))

    def longest_row(self, split: str) -> int:
        """In tokens; 0 if the model does not say."""
        model = self.meta_model
        sets = [each for each in self.shards.sets if split in each.manifest.splits]
        found = (model.longest_rows(each, split, _max_dialogues(self.config, each, split)) for each in sets)
        return max((model.batch_tokens([row]) for rows in found for row in rows), default=0)

    def phase(self, step: int) -> Phase:
        """As it runs at this step."""
        phase = next(phase for phase in reversed(self.phases) if phase.first_step <= step)
        share_done = (min(step, self.steps) - 1) / self.steps
        if share_done >= phase.extra_rows_until:
            return phase.without(phase.extra_rows)
        return phase

    @property
    def peak_rate(self) -> float:
        """At the full rate, a few conversations make a chat model forget the world, and answer all with their facts."""
        train = self.config.train
        return train.lr * self.rows / train.full_rate_rows if self.rows < train.full_rate_rows else train.lr

    def learning_rate(self, step: int) -> float:
        """Rises linearly to the peak. A schedule that then falls reaches zero one step after the last."""
        peak = self.peak_rate
        ramp_steps = min(self.config.train.ramp_steps, self.steps // 10)
        if step <= ramp_steps:
            return peak * step / ramp_steps
        if self.config.train.schedule == "constant":
            return peak
        if self.config.train.schedule == "cosine":
            return peak * (1 + math.cos(math.pi * (step - ramp_steps - 1) / (self.steps - ramp_steps))) / 2
        return peak * (self.steps - step + 1) / (self.steps - ramp_steps)

    def validates_at(self, step: int) -> bool:
        return step == self.steps or step % (self.config.valid.every_steps or self.steps_per_epoch) == 0

    @property
    def dropouts(self) -> Dropouts:
        hidden, attention = self.config.model.dropout, self.config.model.attention_dropout
        return Dropouts(hidden, hidden if attention is None else attention)

    def build_model(self) -> Model:
        model = build(self.meta_model.spec, self.dropouts)
        model.loss_settings = self.config.loss
        for layer in model.quantizable():
            QUANTIZED[str(self.config.model.quantize)].convert(layer)
        if self.fit.recomputes:
            model.checkpoint_activations()
        if self.config.train.compile:
            model.compile_layers()
        return model

    def origins(self) -> list[str]:
        """The export or the backbones that the model is built from."""
        model = self.config.model
        if model.init:
            return [model.init]
        return [] if model.kind in FROM_SCRATCH else list(filter(None, [model.backbone, model.decoder_backbone]))

    def backbone_revisions(self) -> dict[str, str]:
        """The Hub commit of each of those that comes from the Hub."""
        return {name: revision for name in self.origins() if (revision := cached_revision(name))}

    def initial_weights(self) -> Iterator[torch.Tensor]:
        config = self.config

        def sample() -> Iterator[AnyRow]:
            yield from self.stream(DIALOGUES).epoch_batch(1, _SAMPLE_ROWS)

        if folder := start.export_folder(config):
            return bundle.stored_weights(folder, self.shapes)
        return self.meta_model.initial_weights(self.tokenizer, config.train.seed, config.model.pretrained, sample())

    def cuts(self) -> list[str]:
        """What the maximum lengths take from the training dialogues."""
        shards, limit = self.shards, self.config.data.max_dialogues
        names = [f"{name}: " for name in shards.names] if len(shards.sets) > 1 else [""]
        found = (self.meta_model.describe_cuts(each, DIALOGUES, limit) for each in shards.sets)
        return [name + line for name, lines in zip(names, found, strict=True) for line in lines]

    def warnings(self) -> list[str]:
        found = [] if self.meta_model.reads_text else [each.tokenizer_warning() for each in self.shards.sets]
        if self.peak_rate < self.config.train.lr:
            found.append(
                f"with only {self.rows:,} {self.unit}, the learning rate is lowered to {self.peak_rate:.2g}, so that "
                "the model keeps what it knows. Set train.lr for another. `edu-dist teach --chats` does more with few."
            )
        if (last := self.phases[-1]).first_step > self.steps:
            found.append(
                f"the run ends at step {self.steps:,}, before the {last.name} phase starts at step "
                f"{last.first_step:,}. Lower train.warmup_epochs, or train for longer."
            )
        found.append(self._preference_warning())
        return [warning for warning in found if warning]

    def _preference_warning(self) -> str | None:
        config, rejected = self.config, self.shards.with_rejected(DIALOGUES)
        if rejected and not config.loss.preference:
            way = "Set" if self.meta_model.reads_rejected else "Train a chat model with"
            return (
                f"this run learns the chosen replies alone, and leaves out {counted(rejected, 'rejected one')}. "
                f"{way} loss.preference=dpo or loss.preference=unlikelihood to learn from those too."
            )
        has_a_choice = self.steps > (config.valid.every_steps or self.steps_per_epoch)
        if config.loss.preference and config.valid.metric == PERPLEXITY and has_a_choice:
            return (
                "valid_ppl picks this run's model and may stop it early, but often rises while preferences are "
                "learned. Set valid.metric=preference_accuracy to go by those."
            )
        return None


def _check_quantizing(config: Config, stage: int) -> None:
    if config.model.quantize and not config.model.lora_rank:
        raise UserError("quantized weights cannot be trained. Add model.lora_rank=16, or leave model.quantize out.")
    if config.model.lora_layers and not config.model.lora_rank:
        raise UserError("model.lora_layers says where the adapters go. Add model.lora_rank=16, or leave it out.")
    if config.model.quantize and stage == 3:
        raise UserError("ZeRO stage 3 cannot partition quantized weights. Set deepspeed=zero2, or a lower stage.")


def _check_preferences(config: Config, shards: Mixture) -> None:
    if config.loss.preference and not shards.with_rejected(DIALOGUES):
        is_old = any(each.manifest.format_version < 3 for each in shards.sets)
        way_out = "An earlier release dropped them: prepare it again" if is_old else "Prepare a file with `rejected`"
        raise UserError(
            f"loss.preference needs rejected replies, and {config.data.shards} has none. {way_out}, or leave "
            "loss.preference out."
        )


def _stored_audit(config: Config) -> "StoredAudit | None":
    if not config.valid.probes:
        return None
    from edu_dist.audit.during_training import StoredAudit  # most runs need none of what it imports

    return StoredAudit(Path(config.valid.probes).expanduser())


def _check_metric(config: Config, shards: Mixture) -> None:
    if config.valid.metric == "kept" and not config.valid.probes:
        raise UserError("valid.metric=kept needs probes. Add valid.probes=DIR, a folder that `edu-dist audit` wrote.")
    if config.valid.metric == "preference_accuracy":
        if config.model.kind != "chat":
            raise UserError("valid.metric=preference_accuracy is for chat models. Set another.")
        if not shards.with_rejected("valid"):
            raise UserError(
                f"valid.metric=preference_accuracy needs rejected replies for validation, and {config.data.shards} "
                "has none. Prepare the shards with --valid FILE, where FILE has `chosen` and `rejected`."
            )
    if config.valid.metric == "consistency_auc" and "valid_contradiction" not in shards.splits:
        raise UserError(
            f"valid.metric=consistency_auc needs NLI rows for validation, and {config.data.shards} has none. "
            "Prepare the shards with --nli-valid FILE."
        )


def open_shards(config: Config) -> Mixture:
    if not config.data.shards:
        raise UserError("data.shards is not set. Add data.shards=DIR, the folder that `edu-dist prepare` wrote.")
    return Mixture(config.data.shards)


def _stream(config: Config, model: Model, shards: Mixture, split: str) -> Batches:
    return shards.stream(split, lambda one_set: _set_stream(config, model, one_set, split))


def _set_stream(config: Config, model: Model, shards: ShardSet, split: str) -> Stream:
    return model.stream(shards, split, config.train.seed, _max_dialogues(config, shards, split))


def _max_dialogues(config: Config, shards: ShardSet, split: str) -> int | None:
    max_dialogues = config.data.max_dialogues if split in (DIALOGUES, QUESTIONS) else None
    if max_dialogues and split == QUESTIONS:  # they are stored in the order of the dialogues that they came from
        splits = shards.manifest.splits
        max_dialogues = math.ceil(max_dialogues * splits[QUESTIONS].dialogues / splits[DIALOGUES].dialogues)
    return max_dialogues
