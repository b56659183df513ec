"""An LSTM on packed tokens."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from edu_dist.batch import Layout, from_grid, to_grid
from edu_dist.nn.dropout import dropout

State = tuple[Tensor, Tensor]  # hidden and cell, each (layers × directions, rows, width)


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


class Recurrent(nn.LSTM):
    """With dropout on each layer's input."""

    def __init__(self, inputs: int, width: int, layers: int, rate: float, bidirectional: bool = False) -> None:
        super().__init__(inputs, width, layers, bidirectional=bidirectional)
        self.rate = rate

    def forward(self, x: Tensor, layout: Layout, state: State | None = None) -> tuple[Tensor, State]:  # type: ignore[override]
        rate, weights = self.rate if self.training else 0.0, list[Tensor](self.parameters())
        weights = _Together.apply(*weights) if torch.is_grad_enabled() else weights
        if torch.is_autocast_enabled(x.device.type):  # left to autocast, oneDNN gets bf16 even on a CPU that lacks it
            x = x.to(torch.get_autocast_dtype(x.device.type))
            weights = [weight.to(x.dtype) for weight in weights]
        grid = to_grid(dropout(x, rate), layout)
        packed = pack_padded_sequence(grid, torch.from_numpy(layout.lengths), batch_first=True, enforce_sorted=False)
        zeros = x.new_zeros(self.num_layers * (1 + self.bidirectional), len(grid), self.hidden_size)
        first = [part[:, packed.sorted_indices].to(x.dtype) for part in state or (zeros, zeros)]
        options = True, self.num_layers, rate, self.training, self.bidirectional
        output, hidden, cell = torch.lstm(packed.data, packed.batch_sizes, first, weights, *options)
        grid, _ = pad_packed_sequence(packed._replace(data=output), batch_first=True)
        return from_grid(grid, layout), (hidden[:, packed.unsorted_indices], cell[:, packed.unsorted_indices])

    def flops(self, tokens: int) -> int:
        return 2 * tokens * sum(weight.numel() for weight in self.parameters() if weight.dim() == 2)
