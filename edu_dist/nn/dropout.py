"""Dropout that is cheap on a CPU, where torch spends more on its random numbers than on the softmax and norms."""

import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_LEVELS = 1 << 16
_LOW_32_BITS = (1 << 32) - 1
_HASH_MULTIPLIER = 0x45D9F3B


class Dropouts(NamedTuple):
    hidden: float = 0.0
    attention: float = 0.0


def dropout(x: Tensor, rate: float, residual: Tensor | None = None) -> Tensor:
    """`residual + dropout(x)`."""
    if rate == 0 or not x.is_cpu:
        x = F.dropout(x, rate) if rate else x
        return x if residual is None else residual + x
    # The seed comes from torch, so its seeding and state saving govern the mask too.
    seed = torch.randint(1 << 62, ())
    threshold = min(round(rate * _LEVELS), _LEVELS - 1)
    draw = _hashed_mask if torch.compiler.is_compiling() else _drawn_mask
    mask = draw(seed, x.numel(), threshold).view(x.shape).to(x.dtype)
    scale = _LEVELS / (_LEVELS - threshold)
    return (x * mask).mul_(scale) if residual is None else torch.addcmul(residual, x, mask, value=scale)


def _drawn_mask(seed: Tensor, size: int, threshold: int) -> Tensor:
    """1 for each element that is kept, from sixteen random bits an element."""
    bits = np.random.SFC64(int(seed)).random_raw(math.ceil(size / 4))
    kept = np.asarray(bits).view(np.uint16)[:size] >= threshold
    return torch.from_numpy(kept.view(np.uint8))


def _hashed_mask(seed: Tensor, size: int, threshold: int) -> Tensor:
    """The same for `torch.compile`, which cannot trace numpy's generator, and does not vectorise its own on a CPU.

    The bits are a 32-bit xorshift-multiply hash of each element's index, offset by the seed.
    """
    bits = (torch.arange(size) + seed) & _LOW_32_BITS
    for _ in range(2):
        bits = ((bits ^ (bits >> 16)) * _HASH_MULTIPLIER) & _LOW_32_BITS
    return (bits >> 16) >= threshold
