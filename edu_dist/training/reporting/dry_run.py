"""What a run would do, and the memory that it would need."""

import torch

from edu_dist.common.console import print_json, warn
from edu_dist.processes import hardware
from edu_dist.processes.placement import Placement
from edu_dist.training import fitting
from edu_dist.training.memory import GIB, estimate_memory, on_host
from edu_dist.training.plan import Plan


def print_plan(plan: Plan, gpu_gib: float | None, as_json: bool) -> None:
    """For this machine, or for a GPU of that size which computes bf16."""
    config = plan.config
    if gpu_gib:
        device, available = torch.device("cuda"), gpu_gib * GIB
        precision: str = "bf16" if config.train.precision == "auto" else config.train.precision
    else:
        device = hardware.device_for(Placement())
        available = hardware.memory_for_rank(device, plan.ranks)
        precision = hardware.resolve_precision(config.train.precision, device)
    plan = fitting.fitted(plan, precision, device, available)
    memory = estimate_memory(plan, precision, device)
    offloaded = on_host(plan, memory, device)
    shortage = fitting.shortage(plan, precision, device, available)

    figures = {
        "parameters": plan.parameters,
        "trained_parameters": plan.trained_parameters,
        "steps": plan.steps,
        "precision": precision,
        "idle_ranks": fitting.idle_ranks(plan),
        "micro_batch_tokens": plan.fit.tokens,
        "activation_checkpointing": plan.fit.recomputes,
        "peak_gib": round((sum(memory) - offloaded) / GIB, 2),
        "parts_gib": {name: round(size / GIB, 2) for name, size in memory._asdict().items()},
        "fits": shortage is None,
    }
    parts = ", ".join(f"{name} {size / GIB:.1f}" for name, size in memory._asdict().items())
    questions = f", and {plan.question_rows} of questions" if plan.question_rows else ""
    share = f"{plan.micro_batches} × {plan.micro_batch_size}"
    facts = {
        "parameters": f"{plan.parameters:,}",
        "trained parameters": f"{plan.trained_parameters:,}",
        f"training {plan.unit}": f"{plan.rows:,}",
        "max lengths": plan.meta_model.truncation.describe_limits(),
        "cut": "; ".join(plan.cuts()) or "nothing",
        "steps per epoch": f"{plan.steps_per_epoch:,}",
        "steps": f"{plan.steps:,}",
        "phases": ", ".join(f"{phase.name} from step {phase.first_step:,}" for phase in plan.phases),
        "ranks": f"{plan.ranks} ({device.type}), ZeRO stage {plan.zero['stage']}, {precision}",
        "batch": f"{config.train.batch_size} {plan.unit}{questions}; each rank takes {share}",
        "idle ranks": fitting.idle_ranks(plan),
        "to save memory": fitting.describe(plan.fit),
        "estimated memory per rank": f"{sum(memory) / GIB:.1f} GiB ({parts})",
        "of that, on the host": offloaded and f"{offloaded / GIB:.1f} GiB",
        "checkpoint": f"{12 * plan.trained_parameters / GIB:.2f} GiB each, {config.checkpoint.keep} kept",
        "run folder": config.run.dir,
    }
    if as_json:
        print_json(figures)
    else:
        print(*(f"{name}: {fact}" for name, fact in facts.items() if fact), sep="\n")
    for warning in filter(None, [*plan.warnings(), fitting.idleness(plan), shortage]):
        warn(warning)
