"""Layers that start at zero.

A model is built empty and then filled one tensor at a time, from a backbone, a checkpoint or a seed. That way ZeRO can
partition it before any weight is read, and no time goes into random numbers that would be overwritten.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_FEW_ROWS = 192


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """A decoding step has few rows. On a CPU their product is up to 1.6 times faster with the weight on the left."""
    if torch.is_grad_enabled() or not x.is_cpu or x.dtype != torch.float32 or not 1 < x.shape[:-1].numel() <= _FEW_ROWS:
        return F.linear(x, weight, bias)
    columns = x.flatten(0, -2).T
    product = weight @ columns if bias is None else torch.addmm(bias[:, None], weight, columns)
    return product.T.contiguous().view(*x.shape[:-1], -1)


def replace_weight(layer: nn.Linear, codes: Tensor, scales: Tensor) -> None:
    """In place, with the buffers of a quantized layer."""
    del layer.weight
    layer.register_buffer("weight", torch.empty(0), persistent=False)  # some models ask for its dtype
    layer.register_buffer("codes", codes)
    layer.register_buffer("scales", scales)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            nn.init.zeros_(parameter)


class Embedding(nn.Embedding):
    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)
