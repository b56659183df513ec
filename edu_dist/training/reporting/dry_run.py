"""What a run would do, and the memory that it would need."""

from collections import Counter
from typing import NamedTuple

from edu_dist.common.console import warn
from edu_dist.processes import hardware
from edu_dist.processes.placement import Placement
from edu_dist.training.feed import Feed
from edu_dist.training.plan import Plan

GIB = 2**30
# Python, torch and DeepSpeed on a CPU; the CUDA context and its libraries on a GPU.
_LIBRARIES = 0.75 * GIB


class MemoryEstimate(NamedTuple):
    """Bytes on one rank."""

    weights: float
    gradients: float
    optimizer: float  # fp32 master weights and Adam's moments
    working: float  # activations, or the optimizer step's copies if those are larger
    libraries: float = _LIBRARIES


def estimate_memory(plan: Plan, precision: str) -> MemoryEstimate:
    stage = plan.zero["stage"]
    ranks = plan.ranks
    count = plan.parameters
    trained = plan.trained_parameters  # only these have gradients and moments
    compute_bytes = hardware.DTYPES[precision].itemsize
    half_precision_copy = 0 if precision == "fp32" else compute_bytes  # for each parameter
    activations = _activations(plan) * compute_bytes
    if stage == 0:  # it keeps fp32 weights, and casts them as it goes
        working = activations + half_precision_copy * count
        return MemoryEstimate(weights=4 * count, gradients=4 * trained, optimizer=8 * trained, working=working)

    # The optimizer works through flat copies of its gradients: one group at a time, or under stage 3 one sub-group.
    groups: Counter[str] = Counter()
    group_of = plan.meta_model.group_of_each_parameter()
    for name, shape in plan.shapes.items():
        groups[group_of[name]] += shape.numel()
    piece = min(max(groups.values()) / ranks, plan.zero.get("sub_group_size", count) if stage == 3 else count)
    copies = piece * (4 + half_precision_copy)
    bucket = min(plan.zero.get("reduce_bucket_size", trained), trained) * compute_bytes
    weights: float = compute_bytes * count
    if stage == 3:
        weights = weights / ranks + compute_bytes * min(plan.zero.get("stage3_max_live_parameters", count), count)
    gradients = compute_bytes * trained / (ranks if stage > 1 else 1)
    return MemoryEstimate(weights, gradients, 12 * trained / ranks, max(activations, copies) + 2 * bucket)


def _activations(plan: Plan) -> float:
    """Values kept for the backward pass of one micro-batch of the last phase."""
    batch = Feed(plan, 0, pin_memory=False).take(plan.phases[-1].first_step).micro_batches[0].inputs
    backbone = plan.meta_model.spec.backbone
    values = plan.meta_model.kept_values(batch)
    return values * (1 / 12 + 1 / backbone.layers) if plan.config.train.activation_checkpointing else values


def print_plan(plan: Plan) -> None:
    config = plan.config
    device = hardware.device_for(Placement())
    precision = hardware.resolve_precision(config.train.precision, device)
    memory = estimate_memory(plan, precision)
    parts = ", ".join(f"{name} {size / GIB:.1f}" for name, size in memory._asdict().items())
    questions = f", and {plan.question_rows} of questions" if plan.question_rows else ""
    share = f"{plan.micro_batches} × {plan.micro_batch_size}"
    facts = {
        "parameters": f"{plan.parameters:,}",
        "trained parameters": f"{plan.trained_parameters:,}",
        f"training {plan.unit}": f"{plan.rows:,}",
        "caps": plan.meta_model.framing.describe_caps(),
        "cut": "; ".join(plan.cuts()) or "nothing",
        "steps per epoch": f"{plan.steps_per_epoch:,}",
        "steps": f"{plan.steps:,}",
        "phases": ", ".join(f"{phase.name} from step {phase.first_step:,}" for phase in plan.phases),
        "ranks": f"{plan.ranks} ({device.type}), ZeRO stage {plan.zero['stage']}, {precision}",
        "batch": f"{config.train.batch_size} {plan.unit}{questions}; each rank takes {share}",
        "estimated memory per rank": f"{sum(memory) / GIB:.1f} GiB ({parts})",
        "checkpoint": f"{12 * plan.trained_parameters / GIB:.2f} GiB each, {config.checkpoint.keep} kept",
        "run folder": config.run.dir,
    }
    if device.type != "cpu" and plan.zero.get("offload_optimizer"):
        offloaded = memory.optimizer + memory.gradients
        facts["of that, on the host"] = f"{offloaded / GIB:.1f} GiB"
    for name, fact in facts.items():
        print(f"{name}: {fact}")
    for warning in plan.warnings():
        warn(warning)
