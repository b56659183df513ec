"""Many training runs in one process, none of which slows the next."""

import gc

import torch

from edu_dist.training.plan import Plan
from edu_dist.training.record import settings_for

_PLAIN_LINEAR = torch.nn.functional.linear


def freeze_survivors():
    """DeepSpeed collects garbage for every engine, and a pass over the libraries takes a third of a second."""
    gc.collect()
    gc.freeze()


def train_here(ranks, recipe, settings):
    """Gives the exit status."""
    from edu_dist.training.run import train_on  # DeepSpeed picks its device as it is imported

    freeze_survivors()
    config, choices = settings_for(recipe, settings)
    try:
        return train_on(Plan.make(config, ranks.size, choices), ranks)
    finally:
        torch.nn.functional.linear = _PLAIN_LINEAR  # ZeRO-3 puts a slower one in its place, for the whole process
