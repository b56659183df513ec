"""Attention between packed sequences: the one place where padding exists."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edu_dist.batch import Layout
from edu_dist.nn.basic import Linear
from edu_dist.nn.dropout import dropout

# With more than this in the mean row, as whole histories have, a CPU is faster with one call for each row.
_MOST_PADDED_SCORES = 128**2


class Memory(NamedTuple):
    """States that a layer attends to. Under `causal`, a query at position t sees positions up to t."""

    states: Tensor  # (tokens, width)
    layout: Layout
    causal: bool


@dataclass
class Past:
    """One attention block's keys and values while decoding, on a padded grid."""

    keys: Tensor | None = None  # (rows, heads, length, head width)
    values: Tensor | None = None
    real: Tensor | None = None  # (rows, length) bool
    fixed: bool = False  # a memory that never grows: one row of it serves all the beams of its context

    def keep(self, rows: Tensor, contexts: Tensor | None) -> None:
        chosen = contexts if self.fixed else rows
        if chosen is not None and self.keys is not None and self.values is not None and self.real is not None:
            self.keys, self.values, self.real = (x.index_select(0, chosen) for x in (self.keys, self.values, self.real))

    def extend(self, keys: Tensor, values: Tensor, layout: Layout) -> None:
        keys, values, real = _to_grid(keys, layout), _to_grid(values, layout), layout.real
        if self.keys is not None and self.values is not None and self.real is not None:
            keys, values = torch.cat([self.keys, keys], 2), torch.cat([self.values, values], 2)
            real = torch.cat([self.real, real], 1)
        self.keys, self.values, self.real = keys, values, real

    def attend(self, queries: Tensor) -> Tensor:
        """One new token for each row, `(rows, heads, head width)`, sees all that is stored."""
        assert self.keys is not None and self.values is not None and self.real is not None
        queries = queries.unflatten(0, (len(self.keys), -1)).transpose(1, 2)  # (stored rows, heads, beams, head width)
        attended = F.scaled_dot_product_attention(queries, self.keys, self.values, self.real[:, None, None, :])
        return attended.transpose(1, 2).flatten(0, 1)


class Cache(defaultdict[object, Past]):
    """Keys and values kept between decoding steps. One cache serves all the stacks of a model."""

    def __init__(self) -> None:
        super().__init__(Past)

    def keep(self, rows: Tensor, contexts: Tensor | None) -> None:
        for past in self.values():
            past.keep(rows, contexts)


class _Pad(torch.autograd.Function):
    """Padding never reaches an output, so its gradient is zero, and the backward pass is a gather too."""

    @staticmethod
    def forward(ctx: Any, packed: Tensor, layout: Layout) -> Tensor:
        ctx.slots = layout.slots
        return packed.index_select(0, layout.sources)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient.index_select(0, ctx.slots), None


def _to_grid(packed: Tensor, layout: Layout) -> Tensor:
    """(tokens, heads, head width) -> (rows, heads, longest, head width)"""
    grid: Tensor = _Pad.apply(packed, layout)
    return grid.unflatten(0, layout.real.shape).transpose(1, 2)


def attend(q: Tensor, k: Tensor, v: Tensor, queries: Layout, keys: Layout, causal: bool, rate: float) -> Tensor:
    """Each row's queries attend to that row's keys. All tensors are `(tokens, heads, head width)`.

    Under `causal` the two layouts have the same lengths. `rate` is the dropout on the probabilities.
    """
    if rate == 0 and keys.prefix is None and _has_flash_kernel(q):
        from torch.nn.attention.varlen import varlen_attn

        window = (-1, 0) if causal else (-1, -1)
        out = varlen_attn(q, k, v, queries.offsets, keys.offsets, queries.longest, keys.longest, window_size=window)
        assert isinstance(out, Tensor)
        return out

    padding = queries.longest * keys.longest - (queries.lengths * keys.lengths).mean()
    if q.is_cpu and keys.prefix is None and padding > _MOST_PADDED_SCORES:
        parts = q.split(queries.lengths.tolist()), k.split(keys.lengths.tolist()), v.split(keys.lengths.tolist())
        rows = ([x.transpose(0, 1)[None] for x in row] for row in zip(*parts, strict=True))
        return torch.cat([_on_grid(q, k, v, None, causal, rate)[0].transpose(0, 1) for q, k, v in rows])

    # Padding lies after a row's tokens, so a causal mask alone hides it from every real query.
    allowed = None if causal else keys.real[:, None, None, :]
    if causal and keys.prefix is not None:
        allowed, causal = _earlier(keys.longest, q.device) | keys.prefix[:, None, None, :], False
    grid = _on_grid(_to_grid(q, queries), _to_grid(k, keys), _to_grid(v, keys), allowed, causal, rate)
    return grid.transpose(1, 2).flatten(0, 1).index_select(0, queries.slots)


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


def _has_flash_kernel(q: Tensor) -> bool:
    fits = q.is_cuda and q.dtype != torch.float32 and q.shape[-1] % 8 == 0 and q.shape[-1] <= 256
    return fits and torch.cuda.get_device_capability(q.device) >= (8, 0)


class Attention(nn.Module):
    """Self-attention, or with `memory_width` attention over other states. Projections of one input are fused."""

    def __init__(self, width: int, heads: int, rate: float, memory_width: int | None = None) -> None:
        super().__init__()
        self.heads, self.head_width, self.rate = heads, width // heads, rate
        self.cross = memory_width is not None
        if memory_width is None:
            self.qkv = Linear(width, 3 * width)
        else:
            self.q, self.kv = Linear(width, width), Linear(memory_width, 2 * width)
        self.out = Linear(width, width)

    def forward(self, x: Tensor, layout: Layout, memory: Memory, past: Past | None = None) -> Tensor:
        """`x` is `(tokens, width)`. Once `past` is filled, `x` is one new token for each row."""
        decoding = past is not None and past.keys is not None
        if not self.cross:
            q, k, v = self._split(self.qkv(x))
        else:
            (q,) = self._split(self.q(x))
            if past is not None and past.fixed:
                return self.out(past.attend(q).flatten(1))
            k, v = self._split(self.kv(memory.states))
        if past is not None:
            past.extend(k, v, memory.layout)
            past.fixed = self.cross and not memory.causal
            if decoding:
                return self.out(past.attend(q).flatten(1))
        rate = self.rate if self.training else 0.0
        return self.out(attend(q, k, v, layout, memory.layout, memory.causal, rate).flatten(1))

    def _split(self, projected: Tensor) -> tuple[Tensor, ...]:
        return projected.unflatten(1, (-1, self.heads, self.head_width)).unbind(1)
