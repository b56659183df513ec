"""The memory that a run needs on one rank."""

import math
from collections import Counter
from typing import NamedTuple

import torch

from edu_dist.corpora.records import QUESTIONS
from edu_dist.models import DIALOGUES
from edu_dist.nn.frozen import QUANTIZED_BYTES
from edu_dist.nn.precision import DTYPES
from edu_dist.training.feed import Feed
from edu_dist.training.plan import Plan

GIB = 2**30
# Python, torch and DeepSpeed on a CPU; the CUDA context and its libraries on a GPU.
_LIBRARIES = 0.75 * GIB


class MemoryEstimate(NamedTuple):
    """Bytes."""

    weights: float
    gradients: float
    optimizer: float  # fp32 master weights and Adam's moments
    working: float  # activations, or the optimizer step's copies if those are larger
    libraries: float = _LIBRARIES


def estimate_memory(plan: Plan, precision: str, device: torch.device) -> MemoryEstimate:
    return with_activations(plan, precision, _activations(plan, DTYPES[precision], device))


def on_host(plan: Plan, estimate: MemoryEstimate, device: torch.device) -> float:
    """The part of the estimate that is offloaded from a GPU."""
    is_offloaded = device.type != "cpu" and plan.zero.get("offload_optimizer")
    return estimate.optimizer + estimate.gradients if is_offloaded else 0.0


def with_activations(plan: Plan, precision: str, activations: float) -> MemoryEstimate:
    stage = plan.zero["stage"]
    ranks = plan.ranks
    count = plan.parameters
    trained = plan.trained_parameters  # only these have gradients and moments
    compute_bytes = DTYPES[precision].itemsize
    half_precision_copy = 0 if precision == "fp32" else compute_bytes  # for each parameter
    weights = _weights(plan, DTYPES[precision])
    if stage == 0:  # it keeps the trained weights in fp32, and casts them as it goes
        working = activations + half_precision_copy * trained
        return MemoryEstimate(weights, gradients=4 * trained, optimizer=8 * trained, working=working)

    # The optimizer works through flat copies of its gradients: one group at a time, or under stage 3 one sub-group.
    groups: Counter[str] = Counter()
    group_of = plan.meta_model.group_of_each_parameter()
    for name, shape in plan.shapes.items():
        groups[group_of[name]] += shape.numel()
    piece = min(max(groups.values()) / ranks, plan.zero.get("sub_group_size", count) if stage == 3 else count)
    copies = piece * (4 + half_precision_copy)
    bucket = min(plan.zero.get("reduce_bucket_size", trained), trained) * compute_bytes
    if stage == 3:
        live_share = min(plan.zero.get("stage3_max_live_parameters", count), count) / count
        weights = weights / ranks + weights * live_share
    gradients = compute_bytes * trained / (ranks if stage > 1 else 1)
    return MemoryEstimate(weights, gradients, 12 * trained / ranks, max(activations, copies) + 2 * bucket)


def _weights(plan: Plan, compute: torch.dtype) -> float:
    model = plan.meta_model
    narrow = model.narrow_dtypes(compute)
    usual = compute if plan.zero["stage"] else torch.float32
    quantized = {layer.weight: QUANTIZED_BYTES[str(plan.config.model.quantize)] for layer in model.quantizable()}
    return sum(
        weight.numel() * quantized.get(weight, narrow.get(name, usual).itemsize)
        for name, weight in model.named_parameters()
    )


def _activations(plan: Plan, compute: torch.dtype, device: torch.device) -> float:
    model = plan.meta_model
    if cost := model.token_cost(compute, device):
        least, most = micro_batch_range(plan)
        tokens = min(most, max(plan.fit.tokens or most, least))
        return cost.constant + tokens * (cost.recomputed if plan.fit.recomputes else cost.kept)
    # Once truncated, the papers' models have batches of much the same size. One of the last phase stands for all.
    batch = Feed(plan, 0, pin_memory=False).take(plan.phases[-1].first_step).micro_batches[0].inputs
    kept = model.kept_values(batch) * compute.itemsize
    return kept * (1 / 12 + 1 / model.spec.backbone.layers) if plan.fit.recomputes else kept


def micro_batch_range(plan: Plan) -> tuple[int, int]:
    """The tokens of the longest micro-batch that cannot be split, and of the longest that could be drawn."""
    counts = {DIALOGUES: plan.config.train.batch_size, QUESTIONS: plan.question_rows, **plan.phases[-1].extra_rows}
    longest = {split: plan.longest_row(split) for split, count in counts.items() if count}
    parts = plan.ranks * plan.micro_batches
    most = sum(math.ceil(counts[split] / parts) * tokens for split, tokens in longest.items())
    dialogue = max(longest.pop(split, 0) for split in (DIALOGUES, QUESTIONS))
    return dialogue + sum(longest.values()), most
