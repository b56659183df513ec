"""One optimizer step, from drawing its rows to its figures. The loop and the benchmark both run this."""

import math
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import torch

from edu_dist.common.errors import DivergedError
from edu_dist.models import DIALOGUES
from edu_dist.processes.ranks import Ranks
from edu_dist.training.engine import Engine
from edu_dist.training.feed import Feed, LocalBatch, MicroBatch
from edu_dist.training.plan import Plan
from edu_dist.training.reference import Reference

# fp16 lowers its loss scale and tries again, but a gradient that overflows this far down is not finite at any scale.
_LOWEST_LOSS_SCALE = 2.0


@dataclass(frozen=True)
class StepReport:
    metrics: dict[str, float]  # the same on every run of the same command
    tokens: float
    flops: float
    seconds: float
    waiting_seconds: float  # for data
    stop: bool  # whether any rank was told to stop


class Stepper:
    def __init__(
        self,
        plan: Plan,
        ranks: Ranks,
        engine: Engine,
        stop_requested: Callable[[], bool],
        reference: Reference | None = None,
    ) -> None:
        self._plan = plan
        self._ranks = ranks
        self._engine = engine
        self._stop_requested = stop_requested
        self._feed = Feed(plan, ranks.rank, pin_memory=ranks.device.type == "cuda", reference=reference)

    def __call__(self, step: int) -> StepReport:
        plan = self._plan
        ranks = self._ranks
        engine = self._engine
        started = time.perf_counter()

        batch = ranks.read_together(lambda: self._feed.take(step))
        waiting_seconds = time.perf_counter() - started
        coefficients = _coefficients(batch, step)
        work = [plan.meta_model.work(micro_batch.inputs) for micro_batch in batch.micro_batches]
        local_tokens = sum(part.tokens for part in work)
        local_flops = sum(part.flops for part in work)
        lr = plan.learning_rate(step)

        while True:  # more than once only if fp16 overflows
            # Dropout depends on these three numbers alone, so a checkpoint needs no generator state.
            torch.manual_seed(zlib.crc32(f"{plan.config.train.seed} {step} {ranks.rank}".encode()))
            local_sums = self._accumulate_and_update(batch, coefficients, lr)
            grad_norm = engine.finish_step()

            # This all-reduce carries the losses, the work, and whether any rank was told to stop.
            *sums, tokens, flops, stops = ranks.sum([*local_sums, local_tokens, local_flops, self._stop_requested()])
            means = {term: total / batch.counts[term] for term, total in zip(coefficients, sums, strict=True)}
            for term, mean in means.items():
                if not math.isfinite(mean):
                    raise DivergedError(step, f"the loss term {term} is {mean}")
            if math.isfinite(grad_norm):
                break
            if engine.loss_scale is None or engine.loss_scale <= _LOWEST_LOSS_SCALE:
                raise DivergedError(step, f"the gradient norm of {' + '.join(coefficients)} is not finite")

        loss = sum(coefficients[term] * mean for term, mean in means.items())
        metrics = {"loss": loss, **means, "lr": lr, "grad_norm": grad_norm}
        if engine.loss_scale is not None:
            metrics["loss_scale"] = engine.loss_scale
        return StepReport(metrics, tokens, flops, time.perf_counter() - started, waiting_seconds, stop=stops > 0)

    def _accumulate_and_update(self, batch: LocalBatch, coefficients: dict[str, float], lr: float) -> list[float]:
        """Gradient accumulation over the micro-batches, then the update. Returns this rank's sum of each term."""
        engine = self._engine
        engine.begin_step(lr, frozen_groups=batch.phase.frozen)
        sums = {term: torch.zeros((), device=self._ranks.device) for term in coefficients}
        for micro_batch in batch.micro_batches:
            counted = [term for term in coefficients if _counts_in(micro_batch, batch.phase.terms[term].split)]
            weights = dict.fromkeys(coefficients, 0.0)
            for term in counted:
                # Each term is a mean over the global batch, however that is split: never a mean of means.
                weights[term] = coefficients[term] / batch.counts[term]
                weights[term] *= self._ranks.size  # DeepSpeed will take the mean over the ranks

            engine.begin_micro_batch(is_last=micro_batch is batch.micro_batches[-1])
            output = engine.forward(micro_batch.inputs, weights)
            engine.backward(output.total)
            engine.update_if_last_micro_batch()

            for term in counted:
                sums[term] += output.losses[term].sum()
        return torch.stack(list(sums.values())).tolist()


def _coefficients(batch: LocalBatch, step: int) -> dict[str, float]:
    """The loss is the sum of coefficient × mean, over the terms that have entries in this step's global batch."""
    coefficients = {}
    for name, count in batch.counts.items():
        term = batch.phase.terms[name]
        coefficient = term.coefficient
        if step < term.ramp_steps:
            coefficient *= step / term.ramp_steps
        if term.normalised_by:
            coefficient *= count / batch.counts[term.normalised_by]
        coefficients[name] = coefficient
    return coefficients


def _counts_in(micro_batch: MicroBatch, split: str) -> bool:
    """A filler dialogue adds nothing to the loss. Other splits' rows beside it are real."""
    return split != DIALOGUES or not micro_batch.has_filler
