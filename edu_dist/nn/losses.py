"""Likelihood and unlikelihood over a vocabulary, in chunks, without keeping the logits.

Both come from the margin m = (the target's logit) − logsumexp(all other logits), which is the log odds of the target:

    −log p = softplus(−m)        −log(1 − p) = softplus(m)

Nothing is subtracted from 1, so the losses and their gradients are finite however sure the model is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

# Logits in one chunk. On a CPU the chunk should stay near the cache; a GPU wants large products.
_CHUNK_LOGITS = {"cpu": 1 << 23}
_DEVICE_CHUNK_LOGITS = 1 << 27
# Gradients are summed with weights of at most 1/16, to stay within fp16's range, and scaled back afterwards.
_HEADROOM = 16


class Part(NamedTuple):
    """A run of tokens that belong to one loss term."""

    tokens: int
    weight: float
    unlikely: bool = False


@dataclass(frozen=True)
class Targets:
    ids: Tensor  # (tokens,)
    parts: Sequence[Part]


class Boosts(NamedTuple):
    """What is added to a few logits of each token. Both are `(tokens, few)`; an id that repeats gets the sum."""

    ids: Tensor
    values: Tensor

    def add_to(self, logits: Tensor, rows: slice = slice(None)) -> Tensor:
        return logits.scatter_add_(1, self.ids[rows], self.values[rows].to(logits.dtype))


def vocabulary_loss(
    states: Tensor, table: Tensor, bias: Tensor | None, targets: Targets, boosts: Boosts | None = None
) -> tuple[Tensor, Tensor]:
    """The weighted sum of the tokens' losses, which has gradients, and each token's loss, which has none."""
    ids, values = boosts or (None, None)
    total, losses = _VocabularyLoss.apply(states, table, bias, values, ids, targets, torch.is_grad_enabled())
    return total, losses.detach()


class _VocabularyLoss(torch.autograd.Function):
    """The gradients are computed in the forward pass, while a chunk's logits exist; `backward` only scales them."""

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        table: Tensor,
        bias: Tensor | None,
        boost_values: Tensor | None,
        boost_ids: Tensor | None,
        targets: Targets,
        training: bool,
    ) -> tuple[Tensor, Tensor]:
        device = states.device.type
        boosts = None if boost_ids is None or boost_values is None else Boosts(boost_ids, boost_values)
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else table.dtype
        ctx.dtypes = states.dtype, table.dtype, table.dtype, boosts and boosts.values.dtype
        ctx.unit = _HEADROOM * max(part.weight for part in targets.parts) or 1.0
        states, table, bias = states.to(dtype), table.to(dtype), None if bias is None else bias.to(dtype)

        def each_token(values: list[float]) -> Tensor:
            runs = zip(targets.parts, values, strict=True)
            return torch.cat([torch.full((part.tokens,), value, device=states.device) for part, value in runs])

        weights = each_token([float(part.weight) for part in targets.parts])
        signs = each_token([1.0 if part.unlikely else -1.0 for part in targets.parts])
        losses = torch.empty_like(weights)
        if training:
            d_states, d_table = torch.empty_like(states), torch.empty_like(table)
            d_bias = None if bias is None else torch.empty_like(bias)
            d_boosts = torch.empty_like(boosts.values, dtype=dtype) if boosts else None
            ctx.gradients = d_states, d_table, d_bias, d_boosts

        chunks = -(-len(states) * len(table) // _CHUNK_LOGITS.get(device, _DEVICE_CHUNK_LOGITS))
        size = -(-len(states) // chunks)
        with torch.autocast(device, enabled=False):
            for start in range(0, len(states), size):
                rows = slice(start, start + size)
                ids = targets.ids[rows, None]
                logits = F.linear(states[rows], table, bias)
                margins, log_others = _margins(boosts.add_to(logits, rows) if boosts else logits, ids)
                losses[rows] = F.softplus(signs[rows] * margins)
                if training:
                    # ∂loss/∂logits = slope × (softmax over the others, with −1 at the target). The slope is one
                    # number a token, so it multiplies the narrow matrices and never the wide one.
                    slopes = -signs[rows] * torch.sigmoid(signs[rows] * margins) * weights[rows] / ctx.unit
                    slopes = slopes.to(dtype)[:, None]
                    wide = log_others.exp_().to(dtype).scatter_(1, ids, -1.0)  # (chunk, vocabulary)
                    torch.mul(wide @ table, slopes, out=d_states[rows])
                    d_table.addmm_(wide.T, states[rows] * slopes, beta=int(start > 0))
                    if d_bias is not None:
                        d_bias[None].addmm_(slopes.T, wide, beta=int(start > 0))
                    if boosts and d_boosts is not None:
                        torch.mul(wide.gather(1, boosts.ids[rows]), slopes, out=d_boosts[rows])
            return losses @ weights, losses

    @staticmethod
    def backward(ctx: Any, d_total: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None
        scale = d_total * ctx.unit
        pairs = zip(gradients, ctx.dtypes, strict=True)
        scaled = [None if gradient is None else gradient.to(dtype).mul_(scale) for gradient, dtype in pairs]
        return *scaled, None, None, None


def _margins(logits: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
    """Each target's margin, and the fp32 log-softmax over the other tokens. Overwrites the targets' logits."""
    target = logits.gather(1, ids).float()
    log_others = logits.scatter_(1, ids, -torch.inf).log_softmax(1, dtype=torch.float32)
    # The fused kernel does not return its logsumexp, but any other token's logit and log-probability give it.
    other = (ids == 0).long()
    logsumexp = logits.gather(1, other).float() - log_others.gather(1, other)
    return (target - logsumexp)[:, 0], log_others
