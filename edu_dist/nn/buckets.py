"""Causal attention on a GPU without the flash kernel: rows of similar length are padded together.

On one grid, every row would be as long as the longest, which is often the one that brings a shared persona. In buckets
the padding stays within `MOST_PADDED`, so a micro-batch's memory follows from its tokens, as the plan assumes.
"""

from dataclasses import dataclass, field

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from edu_dist.nn import padded
from edu_dist.tokens.batch import Layout, join, to_device

MOST_PADDED = 1.25  # places on a bucket's grid, for each real token
_FREE_PLACES = 128  # so much more padding costs less than another bucket's kernels
_ALIGNMENT = 16  # SDPA copies a mask whose rows do not start at multiples of this


def similar_rows(*lengths: NDArray[np.int64]) -> list[list[int]]:
    """The rows of each bucket. Each of `lengths`, such as the queries' and the keys', is padded by itself."""
    table = np.stack(lengths, 1)

    def pad_well(rows: list[int]) -> bool:
        places = len(rows) * table[rows].max(0)
        return bool((places <= MOST_PADDED * table[rows].sum(0) + _FREE_PLACES).all())

    buckets: list[list[int]] = []
    for row in np.argsort(-table[:, 0], kind="stable").tolist():
        if bucket := next((each for each in reversed(buckets) if pad_well([*each, row])), None):
            bucket.append(row)
        else:
            buckets.append([row])
    return buckets


@dataclass
class _Bucket:
    queries: Layout
    keys: Layout
    _masks: dict[tuple[int | None, torch.dtype], Tensor] = field(default_factory=dict)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, rate: float, window: int | None) -> Tensor:
        has_prefix = len(k) > len(q)
        mask = self._mask(window, q.dtype) if has_prefix or (window and window < self.keys.longest) else None
        grids = padded.pad(q, self.queries), padded.pad(k, self.keys), padded.pad(v, self.keys)
        attended = F.scaled_dot_product_attention(*grids, mask, dropout_p=rate, is_causal=mask is None)
        return padded.unpad(attended, self.queries)

    def _mask(self, window: int | None, dtype: torch.dtype) -> Tensor:
        """One for all layers, in the form that SDPA adds to its scores. Of a boolean one, each would keep a copy."""
        if (window, dtype) not in self._masks:
            allowed = padded.visible_at_end(self.queries, self.keys, window)
            keys = self.keys.longest
            aligned = allowed.new_zeros(*allowed.shape[:-1], keys + -keys % _ALIGNMENT, dtype=dtype)
            self._masks[window, dtype] = aligned[..., :keys].masked_fill_(~allowed, -torch.inf)
        return self._masks[window, dtype]


class Buckets:
    """Of one batch, for all its layers. They are chosen on the host, so the device never has to report a length."""

    def __init__(self, queries: Layout, keys: Layout, device: torch.device) -> None:
        buckets = similar_rows(queries.lengths, keys.lengths)
        self._buckets = []
        for rows in buckets:
            own_queries = to_device(Layout.of(queries.lengths[rows]), device)
            own_keys = to_device(Layout.of(keys.lengths[rows]), device)
            self._buckets.append(_Bucket(own_queries, own_keys))
        order = [row for rows in buckets for row in rows]
        query_order = _tokens_of(order, queries)
        self._query_order = to_device(query_order, device)
        self._key_order = to_device(_tokens_of(order, keys), device)
        self._original_order = to_device(query_order.argsort(), device)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, rate: float, window: int | None) -> Tensor:
        """As `padded.attend_at_end`."""
        query_counts = [len(bucket.queries.slots) for bucket in self._buckets]
        key_counts = [len(bucket.keys.slots) for bucket in self._buckets]
        queries = q.index_select(0, self._query_order).split(query_counts)
        keys = k.index_select(0, self._key_order).split(key_counts)
        values = v.index_select(0, self._key_order).split(key_counts)
        parts = zip(self._buckets, queries, keys, values, strict=True)
        attended = torch.cat([bucket.attend(q, k, v, rate, window) for bucket, q, k, v in parts])
        return attended.index_select(0, self._original_order)


def _tokens_of(rows: list[int], layout: Layout) -> Tensor:
    """Their places among the packed tokens, row after row."""
    ends = layout.lengths.cumsum()
    return join([np.arange(ends[row] - layout.lengths[row], ends[row]) for row in rows])
