"""The KV cache of a batch of prompts that start together, as in `generate`. Beams may copy its rows."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edu_dist.nn import flash, padded
from edu_dist.tokens.batch import Layout

_GROWTH = 32  # places added to a full cache


class PromptCache:
    """Every layer's keys and values while decoding. Each row has a slot, filled on from its own prompt's end."""

    def __init__(self, sequences: Tensor, lengths: Tensor, longest: int) -> None:
        """Row i's prompt is the first `lengths[i]` tokens of the prefill's sequence `sequences[i]`."""
        self._sequences = sequences
        self._stored: dict[nn.Module, list[Tensor]] = {}  # (slots, room, key heads, head width)
        self._longest = longest  # of the rows, known on the host
        self._slot_count = len(lengths)
        self._slots = torch.arange(len(lengths), device=lengths.device)  # each row's
        # This step's, for each window.
        self._masks: dict[int | None, Tensor] = {}
        self._spans: dict[int | None, flash.Spans] = {}
        self.positions = lengths - 1  # of each row's latest token

    def prefill(self, layer: nn.Module, keys: Tensor, values: Tensor, layout: Layout) -> None:
        grids = (padded.pad(x, layout).transpose(1, 2) for x in (keys, values))
        self._stored[layer] = [_grown(grid).index_select(0, self._sequences) for grid in grids]

    def advance(self) -> None:
        self.positions = self.positions + 1
        self._longest += 1
        self._masks.clear()
        self._spans.clear()

    def attend(self, layer: nn.Module, q: Tensor, k: Tensor, v: Tensor, window: int | None) -> Tensor:
        """One new token for each row. All are `(rows, heads, head width)`; keys and values may have fewer heads."""
        stored = self._stored[layer]
        if stored[0].shape[1] < self._longest:
            stored[:] = map(_grown, stored)
        for past, new in zip(stored, (k, v), strict=True):
            past[self._slots, self.positions] = new
        keys, values = stored
        if flash.reads_caches(q, v):
            spans = self._spans_within(window, room=keys.shape[1])
            return flash.attend_to_cache(q, keys.flatten(0, 1), values.flatten(0, 1), spans)
        filled = keys[:, : self._longest], values[:, : self._longest]
        return padded.attend_to_cache(self._by_slot(q), *filled, self._mask(window)).index_select(0, self._slots)

    def _spans_within(self, window: int | None, room: int) -> flash.Spans:
        if window not in self._spans:
            ends = self.positions + 1
            lengths = ends if window is None else ends.clamp(max=window)
            offsets = F.pad(self._slots * room + ends - lengths, (0, 1), value=self._slot_count * room)
            self._spans[window] = flash.Spans(offsets.int(), lengths.int(), min(self._longest, window or self._longest))
        return self._spans[window]

    def _mask(self, window: int | None) -> Tensor:
        if window not in self._masks:
            self._masks[window] = padded.visible(self._by_slot(self.positions), self._longest, window)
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


def _grown(grid: Tensor) -> Tensor:
    return F.pad(grid, (0, 0, 0, 0, 0, _GROWTH))
