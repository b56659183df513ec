"""Dropout that is cheap on a CPU, where torch spends more on its random numbers than on the softmax and norms."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_LEVELS = 1 << 16


class Dropouts(NamedTuple):
    hidden: float = 0.0
    attention: float = 0.0


def dropout(x: Tensor, rate: float, residual: Tensor | None = None) -> Tensor:
    """`residual + dropout(x)`."""
    if rate == 0 or x.device.type != "cpu":
        x = F.dropout(x, rate) if rate else x
        return x if residual is None else residual + x
    # Sixteen random bits an element. The seed comes from torch, so its seeding and state saving govern these too.
    bits = np.random.SFC64(int(torch.randint(1 << 62, ()))).random_raw(-(-x.numel() // 4))
    threshold = min(round(rate * _LEVELS), _LEVELS - 1)
    kept = np.asarray(bits).view(np.uint16)[: x.numel()] >= threshold
    mask = torch.from_numpy(kept.view(np.uint8)).view(x.shape).to(x.dtype)
    scale = _LEVELS / (_LEVELS - threshold)
    return (x * mask).mul_(scale) if residual is None else torch.addcmul(residual, x, mask, value=scale)
