"""The KV cache of a server, whose rows join and leave at any step.

Each layer has one flat tensor of keys and one of values, in which every row has a span. So a layer writes and reads all
rows at once, and a short row takes no more memory beside a long one. The host keeps all lengths.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edu_dist.nn import flash, padded
from edu_dist.nn.buckets import similar_rows
from edu_dist.tokens.batch import Layout, to_device

SPARE_PLACES = 64  # after each row's tokens, whenever the cache is laid out
Past = Mapping[nn.Module, Sequence[Tensor]]  # each layer's keys and values, as (tokens, key heads, head width)


class Prefill(dict[nn.Module, Sequence[Tensor]]):
    """Collects the `Past` of one prompt as it is read."""

    def prefill(self, layer: nn.Module, keys: Tensor, values: Tensor, layout: Layout) -> None:
        # Copies, since a view would keep all of a fused projection alive.
        self[layer] = [x.clone(memory_format=torch.contiguous_format) for x in (keys, values)]


@dataclass(eq=False)
class CachedRow:
    length: int  # the tokens whose keys and values are known
    prompt: Past | None  # until the cache has taken it in
    start: int = 0  # of its span
    room: int = 0  # its span's places


class ServingCache:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._stored: dict[nn.Module, list[Tensor]] = {}  # (places, key heads, head width)
        self._places = 0
        self._rows: Sequence[CachedRow] = ()
        self._newest = torch.empty(0)  # the place of each row's latest token
        self._reads: dict[int | None, _Reads] = {}  # this step's, for each window

    def advance(self, rows: Sequence[CachedRow]) -> Tensor:
        """Begins a step of these rows, and returns their tokens' positions. A row that is left out is gone for good."""
        if any(row.length >= row.room for row in rows):  # it is new, or full
            self._lay_out(rows)
        positions = torch.tensor([row.length for row in rows])
        self._newest = to_device(positions + torch.tensor([row.start for row in rows]), self._device)
        for row in rows:
            row.length += 1
        self._rows = rows
        self._reads.clear()
        return to_device(positions, self._device)

    def attend(self, layer: nn.Module, q: Tensor, k: Tensor, v: Tensor, window: int | None) -> Tensor:
        """As `PromptCache.attend`."""
        keys, values = self._stored[layer]
        keys.index_copy_(0, self._newest, k)
        values.index_copy_(0, self._newest, v)
        if window not in self._reads:
            ends = np.array([row.start + row.length for row in self._rows])
            lengths = np.array([min(row.length, window or row.length) for row in self._rows])
            self._reads[window] = _Reads(ends - lengths, lengths, self._places, self._device)
        return self._reads[window].attend(q, keys, values)

    def _lay_out(self, rows: Sequence[CachedRow]) -> None:
        """Closes the gaps, and takes in the new rows. It copies a layer at a time, so it needs little more memory."""
        rooms = np.array([row.length + SPARE_PLACES for row in rows])
        starts = (rooms.cumsum() - rooms).tolist()
        self._places = int(rooms.sum())
        sources = np.zeros(self._places, np.int64)  # what a spare place holds is never read
        for row, start in zip(rows, starts, strict=True):
            if row.prompt is None:
                sources[start : start + row.length] = np.arange(row.start, row.start + row.length)
        on_device = to_device(torch.from_numpy(sources), self._device)
        for stored in self._stored.values():
            stored[:] = [x.index_select(0, on_device) for x in stored]

        for row, start, room in zip(rows, starts, rooms.tolist(), strict=True):
            row.start, row.room = start, room
            for layer, prompt in (row.prompt or {}).items():
                if layer not in self._stored:
                    self._stored[layer] = [x.new_zeros(self._places, *x.shape[1:]) for x in prompt]
                for flat, own in zip(self._stored[layer], prompt, strict=True):
                    flat[start : start + row.length] = own
            row.prompt = None


@dataclass
class _Reads:
    """The places that each row attends to in one step. What a kernel needs is built once, for all layers."""

    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]
    places: int
    device: torch.device

    def attend(self, q: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        if flash.reads_caches(q, values):
            return flash.attend_to_cache(q, keys, values, self._spans)
        if padded.suits_single_rows(q):
            return self._row_by_row(q, keys, values)
        attended = q.new_empty(*q.shape[:2], values.shape[2])
        for rows, places, allowed in self._buckets:
            attended.index_copy_(0, rows, padded.attend_to_cache(q[rows], keys[places], values[places], allowed))
        return attended

    def _row_by_row(self, q: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """In place. On a CPU, a call costs less than the copy onto a grid."""
        spans = map(slice, self.starts.tolist(), (self.starts + self.lengths).tolist())
        rows = zip(q.split(1), spans, strict=True)
        return torch.cat([padded.attend_to_cache(own, keys[None, span], values[None, span]) for own, span in rows])

    @cached_property
    def _spans(self) -> flash.Spans:
        offsets = np.append(self.starts, self.places)
        return flash.Spans(self._moved(offsets).int(), self._moved(self.lengths).int(), int(self.lengths.max()))

    @cached_property
    def _buckets(self) -> list[tuple[Tensor, Tensor, Tensor]]:
        """Each one's rows, their places as a grid, and which of those are real. Padding repeats a row's own token."""
        found = []
        for rows in map(np.array, similar_rows(self.lengths)):
            starts, lengths = self._moved(self.starts[rows, None]), self._moved(self.lengths[rows, None])
            columns = torch.arange(int(self.lengths[rows].max()), device=self.device)
            found.append((self._moved(rows), starts + torch.minimum(columns, lengths - 1), columns < lengths))
        return found

    def _moved(self, array: np.ndarray) -> Tensor:
        return to_device(torch.from_numpy(array), self.device)
