"""One optimizer step, from drawing its rows to its figures. The loop and the benchmark both run this."""

import math
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import torch

from edu_dist.common.errors import UserError
from edu_dist.processes.ranks import Ranks
from edu_dist.training.engine import Engine
from edu_dist.training.feed import Feed
from edu_dist.training.plan import Plan

# fp16 lowers its loss scale and tries again, but a gradient that overflows this far down is not finite at any scale.
_LOWEST_LOSS_SCALE = 2.0


@dataclass(frozen=True)
class StepReport:
    metrics: dict[str, float]  # the same on every run of the same command
    tokens: float
    flops: float
    seconds: float
    waiting_seconds: float
    stop: bool  # whether any rank was told to stop


class Stepper:
    def __init__(self, plan: Plan, ranks: Ranks, engine: Engine, stop_requested: Callable[[], bool]) -> None:
        self._plan, self._ranks, self._engine, self._stop_requested = plan, ranks, engine, stop_requested
        self._feed = Feed(plan, ranks.rank, pin_memory=ranks.device.type == "cuda")

    def __call__(self, step: int) -> StepReport:
        plan, ranks, engine = self._plan, self._ranks, self._engine
        started = time.perf_counter()
        share = self._feed.take(step)
        waiting = time.perf_counter() - started

        terms, lr = share.coefficients, plan.learning_rate(step)
        # Each term is a mean over the global batch, however that is split: never a mean of micro-batch means.
        weights = {name: coefficient / share.counts[name] for name, coefficient in terms.items()}
        tokens, flops = map(sum, zip(*map(plan.outline.work, share.micro_batches), strict=True))
        while True:
            # Dropout depends on these three alone, so a checkpoint needs no generator state.
            torch.manual_seed(zlib.crc32(f"{plan.config.train.seed} {step} {ranks.rank}".encode()))
            local, grad_norm = engine.step(share.micro_batches, weights, lr, share.phase.frozen)
            *sums, all_tokens, all_flops, stops = ranks.sum([*local.values(), tokens, flops, self._stop_requested()])
            means = {name: total / share.counts[name] for name, total in zip(local, sums, strict=True)}
            for name, mean in means.items():
                if not math.isfinite(mean):
                    raise diverged(step, f"the loss term {name} is {mean}")
            if math.isfinite(grad_norm):
                break
            if (engine.loss_scale or 0) <= _LOWEST_LOSS_SCALE:
                raise diverged(step, f"the gradient norm of {' + '.join(terms)} is not finite")

        loss = sum(terms[name] * mean for name, mean in means.items())
        metrics = {"loss": loss, **means, "lr": lr, "grad_norm": grad_norm}
        if loss_scale := engine.loss_scale:
            metrics["loss_scale"] = loss_scale
        return StepReport(metrics, all_tokens, all_flops, time.perf_counter() - started, waiting, stops > 0)


def diverged(step: int, what: str) -> UserError:
    return UserError(
        f"training diverged at step {step}: {what}. Nothing from this step was saved. "
        "Try a lower train.lr, or bf16 or fp32 in place of fp16."
    )
