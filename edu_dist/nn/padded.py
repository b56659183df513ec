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
_MOST_KEPT_SCORES = 768**2  # of a row and a head. Plain products keep them for the backward pass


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


def unpad(grid: Tensor, layout: Layout) -> Tensor:
    """The reverse of `pad`."""
    return grid.transpose(1, 2).flatten(0, 1).index_select(0, layout.slots)


def suits_single_rows(q: Tensor) -> bool:
    """Whether a call for each row can beat one for many. A GPU would spend its time waiting for the host."""
    return q.is_cpu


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
    return unpad(grid, queries)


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
            allowed = None if is_plain else visible(positions, length, window)
            attended.append(_on_grid(row_q, row_k, row_v, allowed, is_plain, rate)[0].transpose(0, 1))
        return torch.cat(attended)

    allowed = visible_at_end(queries, keys, window)
    return unpad(_on_grid(pad(q, queries), pad(k, keys), pad(v, keys), allowed, False, rate), queries)


def suits_plain_products(q: Tensor, queries: Layout, keys: Layout) -> bool:
    """In bf16 a CPU's fused kernel takes twice as long as those, above all in the backward pass."""
    is_small = queries.longest * keys.longest <= _MOST_KEPT_SCORES
    return q.is_cpu and q.dtype == torch.bfloat16 and q.requires_grad and is_small


def attend_by_plain_products(
    q: Tensor, k: Tensor, v: Tensor, queries: Layout, keys: Layout, window: int | None
) -> Tensor:
    """As `attend_at_end`, without dropout. Keys and values may have fewer heads."""
    attended = []
    for row_q, row_k, row_v in _single_rows(q * q.shape[-1] ** -0.5, k, v, queries, keys):
        _, heads, count, width = row_q.shape
        _, key_heads, length, _ = row_k.shape
        hidden = ~visible(torch.arange(length - count, length), length, window)
        grouped = row_q.reshape(key_heads, -1, width)  # heads that share a key head stand as its queries
        scores = (grouped @ row_k[0].mT).view(heads, count, length)
        weights = (scores + q.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)).softmax(-1)
        attended.append((weights.view(key_heads, -1, length) @ row_v[0]).view(heads, count, -1).transpose(0, 1))
    return torch.cat(attended)


def attend_to_cache(q: Tensor, keys: Tensor, values: Tensor, allowed: Tensor | None = None) -> Tensor:
    """One query for each row, `(rows, heads, head width)`, sees the places that `allowed`, `(rows, places)`, marks.

    Keys and values are `(rows, places, key heads, head width)`.
    """
    grouped = q.unflatten(1, (keys.shape[2], -1))  # heads that share a key head stand as its queries
    mask = None if allowed is None else allowed[:, None, None, :]
    return F.scaled_dot_product_attention(grouped, keys.transpose(1, 2), values.transpose(1, 2), mask).flatten(1, 2)


def visible_at_end(queries: Layout, keys: Layout, window: int | None) -> Tensor:
    """The mask of `attend_at_end`: `(rows, 1, queries, keys)`."""
    key_lengths = keys.offsets.diff()[:, None]
    columns = torch.arange(queries.longest, device=key_lengths.device)
    positions = key_lengths - queries.offsets.diff()[:, None] + columns
    positions = torch.minimum(positions, key_lengths - 1)  # so that padding sees something too, and gives no NaN
    return visible(positions, keys.longest, window)[:, None]


def visible(positions: Tensor, keys: int, window: int | None) -> Tensor:
    """The keys that queries at these positions see: `(..., queries, keys)`."""
    places, latest = torch.arange(keys, device=positions.device), positions[..., None]
    return places <= latest if window is None else (places <= latest) & (places > latest - window)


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
