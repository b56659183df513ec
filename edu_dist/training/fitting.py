"""Choosing the size of a micro-batch, and activation checkpointing, by what fits the device."""

from dataclasses import replace

import torch

from edu_dist.common.wording import counted
from edu_dist.nn.precision import DTYPES
from edu_dist.processes.hardware import LARGE_MODEL
from edu_dist.training.memory import GIB, estimate_memory, micro_batch_range, on_host, with_activations
from edu_dist.training.plan import Fit, Plan

# Of the device's memory. The rest is for fragments, the estimate's error, and on a CPU other programs.
_USABLE = {"cpu": 0.75, "cuda": 0.9}
# For the activations of a run that is quantized to save memory, or of a large model on a CPU, which gains no speed
# from a large micro-batch.
FRUGAL = 2 * GIB
_FOR_LAST_LAYERS = 6 * GIB  # a run that adapts only those is after speed, which recomputing would take back


def fitted(plan: Plan, precision: str, device: torch.device, memory: float) -> Plan:
    """With what the user has left unset. Smaller micro-batches cost less time than recomputing, so they come first."""
    cost = plan.meta_model.token_cost(DTYPES[precision], device)
    if not cost:
        return plan
    train = plan.config.train
    rest = with_activations(plan, precision, cost.constant)
    room = _USABLE[device.type] * memory - sum(rest) + on_host(plan, rest, device)
    if plan.config.model.quantize or (device.type == "cpu" and plan.parameters > LARGE_MODEL):
        room = min(room, _FOR_LAST_LAYERS if plan.config.model.lora_layers else FRUGAL)

    least, most = micro_batch_range(plan)
    needed = min(most, max(train.micro_batch_tokens or 0, least))
    recomputes = needed * cost.kept > room if train.activation_checkpointing is None else train.activation_checkpointing
    tokens = train.micro_batch_tokens or max(int(room / (cost.recomputed if recomputes else cost.kept)), least)
    return replace(plan, fit=Fit(tokens if tokens < most or train.micro_batch_tokens else None, recomputes))


def describe(fit: Fit) -> str:
    limit = f"micro-batches of up to {fit.tokens:,} tokens" if fit.tokens else ""
    return ", ".join(filter(None, [limit, "activation checkpointing" * fit.recomputes]))


def idle_ranks(plan: Plan) -> int:
    """Those that get no row in a step. Other splits' rows go to the last ranks, and dialogues to the first."""
    return max(plan.ranks - plan.step_rows - max(plan.phases[-1].extra_rows.values(), default=0), 0)


def idleness(plan: Plan) -> str | None:
    """A warning. The batch is not raised unasked, since any number of ranks must give the same update."""
    if not (idle := idle_ranks(plan)):
        return None
    return (
        f"{idle} of the {plan.ranks} ranks would be idle, since train.batch_size={plan.config.train.batch_size} counts "
        f"the {plan.unit} of all ranks together. Set train.batch_size={plan.ranks} or a multiple of it, or use "
        f"{counted(plan.ranks - idle, 'rank')}."
    )


def shortage(plan: Plan, precision: str, device: torch.device, memory: float) -> str | None:
    """A warning, since the estimate may be wrong."""
    estimate = estimate_memory(plan, precision, device)
    peak = sum(estimate) - on_host(plan, estimate, device)
    if peak <= memory:
        return None
    ways = plan.meta_model.ways_to_save_memory(plan.config)
    return f"this run needs about {peak / GIB:.1f} GiB a rank, and has {memory / GIB:.1f}. Try {', or '.join(ways)}."
