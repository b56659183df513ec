"""When a run's device has no more memory: saving what can be saved, and saying which key to change."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import torch

from edu_dist.common.errors import UserError, describe_out_of_memory, is_out_of_memory
from edu_dist.nn.device_memory import release_unused
from edu_dist.training.memory import micro_batch_range
from edu_dist.training.plan import Plan
from edu_dist.training.record import MAY_CHANGE

_ACTIVATION_KEYS = ("train.micro_batch_size", "train.activation_checkpointing")


@contextmanager
def while_loading(plan: Plan) -> Iterator[None]:
    """Around building the model and filling it. No batch has been seen yet, so a smaller one would not help."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise UserError(f"{describe_out_of_memory(error)}, as the model was loaded. Try {_other_ways(plan)}.") from None


@contextmanager
def while_training(plan: Plan, save: Callable[[], None], saved_step: Callable[[], int]) -> Iterator[None]:
    """`save` writes a checkpoint of the last whole step, if that is possible. `saved_step` is the latest one's."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        traceback.clear_frames(error.__traceback__)  # they hold the failed pass's activations
        release_unused()
        with suppress(torch.OutOfMemoryError):  # the earlier checkpoints are untouched
            save()
        saved = f" The run is saved at step {saved_step():,}, and resumes from there." if saved_step() else ""
        raise UserError(f"{describe_out_of_memory(error)}.{saved} {_advice(plan)}") from None


def _advice(plan: Plan) -> str:
    if settings := _smaller_passes(plan):
        return f"Add {' '.join(settings)}, which leaves the update as it is. If that fails, try {_other_ways(plan)}."
    return f"Its micro-batches are as small as they can be. Try {_other_ways(plan)}."


def _smaller_passes(plan: Plan) -> list[str]:
    """Settings that halve a micro-batch, and recompute its activations. Empty if neither would change anything."""
    least, most = micro_batch_range(plan)
    tokens = min(plan.fit.tokens or most, most)
    settings = []
    if tokens > least > 0:
        settings.append(f"train.micro_batch_tokens={max(tokens // 2, least)}")
    elif not least and plan.micro_batch_size > 1:  # a model that does not count its tokens
        settings.append(f"train.micro_batch_size={plan.micro_batch_size // 2}")
    # Even if the run has turned it on by itself: it would turn it off again for the smaller micro-batch.
    if not plan.config.train.activation_checkpointing and (settings or not plan.fit.recomputes):
        settings.append("train.activation_checkpointing=true")
    return settings


def _other_ways(plan: Plan) -> str:
    ways = plan.meta_model.ways_to_save_memory(plan.config)
    ways = [way for way in ways if not any(key in way for key in _ACTIVATION_KEYS)]
    marked = (way if any(key in way for key in MAY_CHANGE) else f"{way} with another run.dir" for way in ways)
    return ", or ".join([*marked, "ending other programs that use the memory"])
