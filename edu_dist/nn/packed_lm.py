"""Our packed attention inside transformers' own language models, through its `AttentionInterface`.

The model is given one long row, `(1, tokens)`. transformers builds no mask for an attention function that it does not
know, and passes extra keyword arguments on to it: `packing` says where each sequence lies.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from edu_dist.nn import flash, padded
from edu_dist.nn.attention import attend
from edu_dist.tokens.batch import Layout
from edu_dist.tokens.prefixes import Branches

ATTENTION = "edu_dist"
# What some families ask of attention and ours lacks: a cap on the scores, attention sinks, a bias by position.
_NOT_SUPPORTED = ("softcap", "s_aux", "position_bias", "alibi")
_GROWTH = 32  # places added to a full cache
# With more keys than this for each token, as with a sequence for each reply, they are gathered again in the backward
# pass. Kept, they would take more memory than all the other activations.
_MOST_KEYS_KEPT = 6
Past = Mapping[nn.Module, Sequence[Tensor]]  # each layer's keys and values, as (tokens, key heads, head width)


class PromptCache:
    """Every layer's keys and values while decoding. Each row has a slot, filled on from its own prompt's end."""

    def __init__(self, sequences: Tensor, lengths: Tensor, longest: int) -> None:
        """Row i's prompt is the first `lengths[i]` tokens of the prefill's sequence `sequences[i]`."""
        self._sequences = sequences
        self._stored: dict[nn.Module, list[Tensor]] = {}  # (slots, key heads, room, head width)
        self._longest = longest  # of the rows, known on the host
        self._slot_count = len(lengths)
        self._slots = torch.arange(len(lengths), device=lengths.device)  # each row's
        self._masks: dict[int | None, Tensor] = {}  # this step's, for each window
        self.positions = lengths - 1  # of each row's latest token

    def prefill(self, layer: nn.Module, keys: Tensor, values: Tensor, layout: Layout) -> None:
        grids = (F.pad(padded.pad(x, layout), (0, 0, 0, _GROWTH)) for x in (keys, values))
        self._stored[layer] = [grid.index_select(0, self._sequences) for grid in grids]

    def of_first_row(self, tokens: int) -> Past:
        """A copy of its first keys and values."""
        return {
            layer: [x[0, :, :tokens].transpose(0, 1).clone() for x in stored] for layer, stored in self._stored.items()
        }

    def advance(self) -> None:
        self.positions = self.positions + 1
        self._longest += 1
        self._masks.clear()

    def attend(self, layer: nn.Module, q: Tensor, k: Tensor, v: Tensor, window: int | None) -> Tensor:
        """One new token for each row. All are `(rows, heads, head width)`; keys and values may have fewer heads."""
        stored = self._stored[layer]
        if stored[0].shape[2] < self._longest:
            stored[:] = [F.pad(x, (0, 0, 0, _GROWTH)) for x in stored]
        for past, new in zip(stored, (k, v), strict=True):
            past[self._slots, :, self.positions] = new
        keys, values = (x[:, :, : self._longest] for x in stored)
        grouped = self._by_slot(q).unflatten(1, (k.shape[1], -1))  # heads that share a key head stand as its queries
        attended = F.scaled_dot_product_attention(grouped, keys, values, self._mask(window))
        return attended.flatten(1, 2).index_select(0, self._slots)

    def _mask(self, window: int | None) -> Tensor:
        if window not in self._masks:
            distances = self._by_slot(self.positions)[:, None] - torch.arange(self._longest, device=self._slots.device)
            allowed = distances >= 0 if window is None else (distances >= 0) & (distances < window)
            self._masks[window] = allowed[:, None, None, :]
        return self._masks[window]

    def _by_slot(self, by_row: Tensor) -> Tensor:
        return by_row.new_zeros(self._slot_count, *by_row.shape[1:]).index_copy_(0, self._slots, by_row)

    def reorder(self, rows: Tensor, distinct: bool) -> None:
        """If the rows are `distinct`, they may keep their slots: copying the cache costs more than a few idle ones."""
        self.positions = self.positions[rows]
        self._slots = self._slots[rows]
        if distinct and len(rows) > self._slot_count // 2:
            return
        for stored in self._stored.values():
            stored[:] = [x.index_select(0, self._slots) for x in stored]
        self._slot_count = len(rows)
        self._slots = torch.arange(len(rows), device=rows.device)


@dataclass
class JointCache:
    """Several caches in one step. Each keeps its own room, so rows join and leave without a copy of the others."""

    caches: Sequence[PromptCache]

    def attend(self, layer: nn.Module, q: Tensor, k: Tensor, v: Tensor, window: int | None) -> Tensor:
        sizes = [len(cache.positions) for cache in self.caches]
        parts = zip(self.caches, q.split(sizes), k.split(sizes), v.split(sizes), strict=True)
        return torch.cat([cache.attend(layer, own_q, own_k, own_v, window) for cache, own_q, own_k, own_v in parts])


@dataclass
class Packing:
    text: Branches | None  # None in a step of decoding, where each row has one token
    cache: PromptCache | JointCache | None = None
    past: Past | None = None  # of the tokens before those of `text`, which is then one sequence
    # What the layers asked for, by which a model is judged fit for packing.
    windows: dict[nn.Module, int | None] = field(default_factory=dict)
    unsupported: set[str] = field(default_factory=set)


def register() -> None:
    from transformers import AttentionInterface

    AttentionInterface.register(ATTENTION, _attention)


def _attention(
    layer: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    packing: Packing,
    dropout: float = 0.0,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    """From `(1, heads, tokens, head width)` to `(1, tokens, heads, head width)`."""
    packing.windows[layer] = sliding_window
    packing.unsupported.update(name for name in _NOT_SUPPORTED if options.get(name) is not None)
    if attention_mask is not None:
        packing.unsupported.add("attention_mask")

    # Under autocast, rotary embeddings leave queries and keys in fp32.
    q, k, v = (x[0].transpose(0, 1).to(value.dtype) for x in (query, key, value))
    usual_scaling = q.shape[-1] ** -0.5
    if scaling is not None and scaling != usual_scaling:
        q = q * (scaling / usual_scaling)

    text, cache = packing.text, packing.cache
    if text is None:
        assert cache is not None
        return cache.attend(layer, q, k, v, sliding_window)[None], None
    if packing.past:
        k, v = (torch.cat([earlier, own]) for earlier, own in zip(packing.past[layer], (k, v), strict=True))
    if isinstance(cache, PromptCache):
        cache.prefill(layer, text.gathered(k), text.gathered(v), text.whole)
    attention = partial(_attend_in_rows, text=text, window=sliding_window, rate=dropout)
    if torch.is_grad_enabled() and len(text.whole.slots) > _MOST_KEYS_KEPT * len(text):
        attention = partial(checkpoint, attention, use_reentrant=False)
    return attention(q, k, v)[None], None


def _attend_in_rows(q: Tensor, k: Tensor, v: Tensor, text: Branches, window: int | None, rate: float) -> Tensor:
    """Each row's own tokens attend to its prefix, and causally to one another."""
    k, v = text.gathered(k), text.gathered(v)
    if (group := q.shape[1] // k.shape[1]) > 1:  # grouped-query attention
        k, v = (x[:, :, None].expand(-1, -1, group, -1).flatten(1, 2) for x in (k, v))
    if window is not None and text.whole.longest > window:
        return padded.attend_at_end(q, k, v, text.own, text.whole, rate, window)
    if text.sources is not None and not flash.is_enabled(q):
        return padded.attend_at_end(q, k, v, text.own, text.whole, rate)
    return attend(q, k, v, text.own, text.whole, causal=True, rate=rate)
