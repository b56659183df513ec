"""Likelihood and unlikelihood over a vocabulary, in chunks, without keeping the logits.

Both come from the margin m = (the target's logit) − logsumexp(all other logits), which is the log odds of the target:

    −log p = softplus(−m)        −log(1 − p) = softplus(m)

Nothing is subtracted from 1, so the losses and their gradients are finite however sure the model is.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from edu_dist.nn.autocast import autocast_dtype, without_autocast
from edu_dist.nn.tiles import PartialSoftmax, tiles_of

# Logits in one chunk of tokens.
_CPU_CHUNK_LOGITS = 1 << 24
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
    # A further loss that is no weighted sum of the tokens' losses, but any function of them, as DPO's is.
    joint_loss: Callable[[Tensor], Tensor] | None = None


class Boosts(NamedTuple):
    """What is added to a few logits of each token. Both are `(tokens, few)`; an id that repeats gets the sum."""

    ids: Tensor
    values: Tensor

    def add_to(self, logits: Tensor) -> Tensor:
        return logits.scatter_add_(1, self.ids, self.values.to(logits.dtype))


def chunk_logits(device: torch.device) -> int:
    return _CPU_CHUNK_LOGITS if device.type == "cpu" else _DEVICE_CHUNK_LOGITS


def vocabulary_loss(
    states: Tensor, table: Tensor, bias: Tensor | None, targets: Targets, boosts: Boosts | None = None
) -> tuple[Tensor, Tensor]:
    """The weighted sum of the tokens' losses, which has gradients, and each token's loss, which has none."""
    ids, values = boosts or (None, None)
    inputs = states, table, bias, values, ids, targets
    if targets.joint_loss is None:
        total, losses = _VocabularyLoss.apply(*inputs, None, torch.is_grad_enabled())
        return total, losses.detach()

    # Gradients are made while a chunk's logits exist, when later tokens' losses are not known yet. So a first pass
    # finds the joint loss's slope at each token, and the second takes that as a further weight.
    with torch.no_grad():
        _, losses = _VocabularyLoss.apply(*inputs, None, False)
    with torch.enable_grad():
        joint = targets.joint_loss(losses.requires_grad_())
        (slopes,) = torch.autograd.grad(joint, losses)
    total, losses = _VocabularyLoss.apply(*inputs, slopes, torch.is_grad_enabled())
    return total + (joint - (slopes * losses).sum()).detach(), losses.detach()


def losses_from_logits(logits: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
    """The same, for a model that makes its own logits."""
    logits = logits.float()
    ids = targets.ids[:, None]
    margins = logits.gather(1, ids)[:, 0] - logits.scatter(1, ids, -torch.inf).logsumexp(1)
    runs = zip(targets.parts, margins.split([part.tokens for part in targets.parts]), strict=True)
    losses = [F.softplus(own if part.unlikely else -own) for part, own in runs]
    total = torch.stack([part.weight * own.sum() for part, own in zip(targets.parts, losses, strict=True)]).sum()
    if targets.joint_loss:
        total = total + targets.joint_loss(torch.cat(losses))
    return total, torch.cat(losses).detach()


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
        further_weights: Tensor | None,
        training: bool,
    ) -> tuple[Tensor, Tensor]:
        boosts = None if boost_ids is None or boost_values is None else Boosts(boost_ids, boost_values)
        is_frozen = not ctx.needs_input_grad[1]
        dtype = autocast_dtype(states.device) or (states if is_frozen else table).dtype
        ctx.dtypes = states.dtype, table.dtype, table.dtype, boosts and boosts.values.dtype
        ctx.unit = _HEADROOM * max(part.weight for part in targets.parts) or 1.0
        states = states.to(dtype)
        table = table if is_frozen else table.to(dtype)  # a frozen one may be narrower, and is widened tile by tile
        bias = None if bias is None else bias.to(dtype)

        def each_token(values: list[float]) -> Tensor:
            runs = zip(targets.parts, values, strict=True)
            return torch.cat([torch.full((part.tokens,), value, device=states.device) for part, value in runs])

        weights = each_token([float(part.weight) for part in targets.parts])
        if further_weights is not None:
            weights += further_weights
            largest = weights.abs().max()
            ctx.unit = torch.where(largest > 0, _HEADROOM * largest, 1.0)
        signs = each_token([1.0 if part.unlikely else -1.0 for part in targets.parts])
        losses = torch.empty_like(weights)
        gradients = _Gradients(states, table, bias, boosts, is_frozen) if training else None
        ctx.gradients = gradients

        chunks = math.ceil(len(states) * len(table) / chunk_logits(states.device))
        size = math.ceil(len(states) / chunks)
        with without_autocast(states.device):
            for start in range(0, len(states), size):
                rows = slice(start, start + size)
                own_boosts = boosts and Boosts(boosts.ids[rows], boosts.values[rows])
                chunk = _Chunk(states[rows], table, bias, targets.ids[rows, None], own_boosts)
                signed_margins = signs[rows] * chunk.margins
                losses[rows] = F.softplus(signed_margins)
                if gradients:
                    slopes = -signs[rows] * torch.sigmoid(signed_margins) * weights[rows] / ctx.unit
                    chunk.add_gradients(slopes.to(dtype)[:, None], gradients, rows)
            return losses @ weights, losses

    @staticmethod
    def backward(ctx: Any, d_total: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None
        scale = d_total * ctx.unit
        pairs = zip((gradients.states, gradients.table, gradients.bias, gradients.boosts), ctx.dtypes, strict=True)
        scaled = [None if gradient is None else gradient.to(dtype).mul_(scale) for gradient, dtype in pairs]
        return *scaled, None, None, None, None


class _Gradients:
    def __init__(self, states: Tensor, table: Tensor, bias: Tensor | None, boosts: Boosts | None, frozen: bool) -> None:
        """A frozen table gets none, and nor does its bias."""
        self.states = torch.zeros_like(states, dtype=torch.float32)
        self.table = None if frozen else torch.empty_like(table)  # the first chunk overwrites this and the bias
        self.bias = None if frozen or bias is None else torch.empty_like(bias)
        self.boosts = None if boosts is None else torch.zeros_like(boosts.values, dtype=states.dtype)


class _Chunk:
    """Some tokens' margins, and their softmax over all words but the target. `ids` is `(tokens, 1)`."""

    def __init__(self, states: Tensor, table: Tensor, bias: Tensor | None, ids: Tensor, boosts: Boosts | None) -> None:
        self._states = states
        self._table = table
        self._ids = ids
        self._boosts = boosts
        self._others = {}
        target_logits = torch.zeros_like(ids, dtype=torch.float32)
        for tile in tiles_of(table):
            logits = F.linear(states, table[tile.words].to(states.dtype), None if bias is None else bias[tile.words])
            if boosts:
                tile.add(logits, boosts.ids, boosts.values)
            target_logits += tile.read(logits, ids)
            tile.add(logits, ids, -torch.inf)
            self._others[tile] = PartialSoftmax(logits)
        self._logsumexp = torch.stack([part.logsumexp for part in self._others.values()]).logsumexp(0)
        self.margins = (target_logits - self._logsumexp)[:, 0]

    def add_gradients(self, slopes: Tensor, gradients: _Gradients, rows: slice) -> None:
        """∂loss/∂logits = slope × (softmax over the others, with −1 at the target).

        The slope is one number a token, so it multiplies the narrow matrices and never the wide one.
        """
        keep_earlier = int(rows.start > 0)
        sloped_states = self._states * slopes
        for tile, part in self._others.items():
            wide = part.normalise(self._logsumexp).to(self._states.dtype)  # (tokens, words)
            tile.add(wide, self._ids, -1.0)
            gradients.states[rows].addcmul_(wide @ self._table[tile.words].to(wide.dtype), slopes)
            if gradients.table is not None:
                gradients.table[tile.words].addmm_(wide.T, sloped_states, beta=keep_earlier)
            if gradients.bias is not None:
                gradients.bias[None, tile.words].addmm_(slopes.T, wide, beta=keep_earlier)
            if self._boosts and gradients.boosts is not None:
                gradients.boosts[rows].addcmul_(tile.read(wide, self._boosts.ids), slopes)
