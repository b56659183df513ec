"""An LSTM on packed tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from edu_dist.nn.autocast import autocast_dtype, without_autocast
from edu_dist.nn.dropout import dropout
from edu_dist.tokens.batch import Layout, to_device

LSTMState = tuple[Tensor, Tensor]  # hidden and cell, each (layers × directions, rows, width)


class _Together(torch.autograd.Function):
    """Hands all the weights their gradients at once.

    Otherwise they arrive in an order that depends on the rows' lengths, and ZeRO-1 and -2, which expect one order on
    all ranks, silently add one weight's gradient to another's.
    """

    @staticmethod
    def forward(ctx: Any, *weights: Tensor) -> tuple[Tensor, ...]:
        return tuple(weight.clone() for weight in weights)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        return gradients


def together(weights: Sequence[Tensor]) -> Sequence[Tensor]:
    return _Together.apply(*weights) if torch.is_grad_enabled() else weights


@dataclass(frozen=True)
class _TimeMajor:
    """The order that `torch.lstm` reads: every row's first token, then every second one, with the longest rows first.

    torch's `pad_packed_sequence` would read this order back from the device, and so wait for it.
    """

    batch_sizes: list[int]  # how many rows reach each position
    rows: Tensor
    rows_back: Tensor
    tokens: Tensor
    tokens_back: Tensor

    @classmethod
    def of(cls, layout: Layout) -> "_TimeMajor":
        rows = np.argsort(-layout.lengths, kind="stable")
        starts = layout.lengths.cumsum() - layout.lengths
        positions = np.arange(layout.longest)[:, None]
        real = positions < layout.lengths[rows]  # (longest, rows)
        tokens = (starts[rows] + positions)[real]
        return cls(real.sum(1).tolist(), *map(torch.from_numpy, (rows, rows.argsort(), tokens, tokens.argsort())))


class Recurrent(nn.LSTM):
    """With dropout on each layer's input."""

    def __init__(self, inputs: int, width: int, layers: int, rate: float, bidirectional: bool = False) -> None:
        super().__init__(inputs, width, layers, bidirectional=bidirectional)
        self.rate = rate

    def forward(self, x: Tensor, layout: Layout, state: LSTMState | None = None) -> tuple[Tensor, LSTMState]:  # type: ignore[override]
        rate = self.rate if self.training else 0.0
        weights = list(together(list(self.parameters())))
        # Left to bf16 autocast, cuDNN gets fp16, where gradients without loss scaling underflow; and oneDNN gets bf16
        # even on a CPU that lacks it. So the casts are made here, and autocast is off for the call.
        if dtype := autocast_dtype(x.device):
            x = x.to(dtype)
            weights = [weight.to(dtype) for weight in weights]
        order = to_device(_TimeMajor.of(layout), x.device)
        inputs = dropout(x, rate).index_select(0, order.tokens)
        directions = 2 if self.bidirectional else 1
        zeros = x.new_zeros(self.num_layers * directions, len(order.rows), self.hidden_size)
        first = [part.index_select(1, order.rows).to(x.dtype).contiguous() for part in state or (zeros, zeros)]
        options = True, self.num_layers, rate, self.training or torch.is_grad_enabled(), self.bidirectional
        with without_autocast(x.device):
            output, hidden, cell = torch.lstm(inputs, torch.tensor(order.batch_sizes), first, weights, *options)
        last = hidden.index_select(1, order.rows_back), cell.index_select(1, order.rows_back)
        return output.index_select(0, order.tokens_back), last

    def flops(self, tokens: int) -> int:
        return 2 * tokens * sum(weight.numel() for weight in self.parameters() if weight.dim() == 2)
