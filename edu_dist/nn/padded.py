"""Attention on a padded grid: the path that works on every device, in every precision."""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from edu_dist.nn.dropout import dropout
from edu_dist.tokens.batch import Layout

# With more than this in the mean row, as whole histories have, a CPU is faster with one call for each row.
_MOST_PADDED_SCORES = 128**2


class _Pad(torch.autograd.Function):
    """Padding never reaches an output, so its gradient is zero, and the backward pass is a gather too."""

    @staticmethod
    def forward(ctx: Any, packed: Tensor, sources: Tensor, slots: Tensor) -> Tensor:
        ctx.save_for_backward(slots)
        return packed.index_select(0, sources)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (slots,) = ctx.saved_tensors
        return gradient.index_select(0, slots), None, None


def pad(packed: Tensor, layout: Layout) -> Tensor:
    """(tokens, heads, head width) -> (rows, heads, longest, head width)"""
    grid: Tensor = _Pad.apply(packed, layout.sources, layout.slots)
    return grid.unflatten(0, layout.real.shape).transpose(1, 2)


def attend(q: Tensor, k: Tensor, v: Tensor, queries: Layout, keys: Layout, causal: bool, rate: float) -> Tensor:
    """As `attention.attend`."""
    if q.is_cpu and keys.prefix is None and _mostly_padding(queries, keys):
        rows = _single_rows(q, k, v, queries, keys)
        return torch.cat([_on_grid(q, k, v, None, causal, rate)[0].transpose(0, 1) for q, k, v in rows])

    # Padding lies after a row's tokens, so a causal mask alone hides it from every real query.
    allowed = None if causal else keys.real[:, None, None, :]
    if causal and keys.prefix is not None:
        allowed = _earlier(keys.longest, q.device) | keys.prefix[:, None, None, :]
        causal = False
    grid = _on_grid(pad(q, queries), pad(k, keys), pad(v, keys), allowed, causal, rate)
    return grid.transpose(1, 2).flatten(0, 1).index_select(0, queries.slots)


def attend_at_end(
    q: Tensor, k: Tensor, v: Tensor, queries: Layout, keys: Layout, rate: float, window: int | None = None
) -> Tensor:
    """Causal attention in which a row's queries are its last tokens. With `window`, each sees only that many."""
    if q.is_cpu and _mostly_padding(queries, keys):
        attended = []
        for row_q, row_k, row_v in _single_rows(q, k, v, queries, keys):
            length = row_k.shape[2]
            positions = torch.arange(length - row_q.shape[2], length)
            is_plain = len(positions) == length and window is None
            allowed = None if is_plain else _visible(positions, length, window)
            attended.append(_on_grid(row_q, row_k, row_v, allowed, is_plain, rate)[0].transpose(0, 1))
        return torch.cat(attended)

    key_lengths = keys.offsets.diff()[:, None]
    positions = key_lengths - queries.offsets.diff()[:, None] + torch.arange(queries.longest, device=q.device)
    positions = torch.minimum(positions, key_lengths - 1)  # so that padding sees something too, and gives no NaN
    allowed = _visible(positions, keys.longest, window)[:, None]
    grid = _on_grid(pad(q, queries), pad(k, keys), pad(v, keys), allowed, False, rate)
    return grid.transpose(1, 2).flatten(0, 1).index_select(0, queries.slots)


def _visible(positions: Tensor, keys: int, window: int | None) -> Tensor:
    """For queries at these positions, `(..., queries, keys)`."""
    distances = positions[..., None] - torch.arange(keys, device=positions.device)
    return distances >= 0 if window is None else (distances >= 0) & (distances < window)


def _single_rows(q: Tensor, k: Tensor, v: Tensor, queries: Layout, keys: Layout) -> Iterator[list[Tensor]]:
    """Each row's queries, keys and values, as a grid of one row."""
    parts = q.split(queries.lengths.tolist()), k.split(keys.lengths.tolist()), v.split(keys.lengths.tolist())
    return ([x.transpose(0, 1)[None] for x in row] for row in zip(*parts, strict=True))


def _mostly_padding(queries: Layout, keys: Layout) -> bool:
    if torch.compiler.is_compiling():  # a compiled layer cannot branch on its rows' lengths
        return False
    padding = queries.longest * keys.longest - (queries.lengths * keys.lengths).mean()
    return bool(padding > _MOST_PADDED_SCORES)


def _on_grid(q: Tensor, k: Tensor, v: Tensor, allowed: Tensor | None, causal: bool, rate: float) -> Tensor:
    """All are `(rows, heads, length, head width)`. There is either a mask or `causal`, or neither."""
    if not (rate and q.is_cpu):  # there SDPA has no fused kernel with dropout
        return F.scaled_dot_product_attention(q, k, v, allowed, dropout_p=rate, is_causal=causal)
    allowed = _earlier(k.shape[2], q.device) if causal else allowed
    bias = q.new_zeros(()) if allowed is None else q.new_zeros(allowed.shape).masked_fill_(~allowed, -torch.inf)
    scores = torch.add(bias, q @ k.mT, alpha=q.shape[-1] ** -0.5)  # (rows, heads, queries, keys)
    return dropout(scores.softmax(-1), rate) @ v


def _earlier(length: int, device: torch.device) -> Tensor:
    return torch.ones(length, length, dtype=torch.bool, device=device).tril()
