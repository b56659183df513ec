"""Rows and packed sequences: all that the data and the models share."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Ids = NDArray[np.integer[Any]]
NO_IDS: Ids = np.zeros(0, np.int64)
T = TypeVar("T")

# What a model's stream gives: a `Row`, or a chat model's own kind. Only the model and its truncation look inside.
AnyRow: TypeAlias = Any


class Row(NamedTuple):
    """One tokenized example, uncut and without markers. An NLI row is a persona and a response with no history."""

    persona: Ids
    history: Sequence[Ids]
    response: Ids
    speakers: Ids = NO_IDS  # of the history's turns and of the response; if empty, two speakers take turns
    negatives: Sequence[Ids] = ()
    seed: int = 0
    is_question: bool = False  # whether `prepare --questions` made it

    def draw(self, purpose: str) -> np.random.RandomState:
        """Random numbers that follow from the row's context and seed, never from its batch or its rank."""
        return draw_for(self.seed, purpose, np.concatenate([self.persona, *self.history], dtype=np.int64))

    @property
    def query(self) -> Ids:
        return self.history[-1] if self.history else NO_IDS


def draw_for(seed: int, purpose: str, context: Ids) -> np.random.RandomState:
    return np.random.RandomState([seed, zlib.crc32(purpose.encode()), zlib.crc32(context.data)])


@dataclass(frozen=True)
class Layout:
    """Where each sequence lies in a tensor of real tokens, and in the padded grid that attention may use.

    It is built on the host, so that the device never has to report a length.
    """

    lengths: NDArray[np.int64]  # (rows,), on the host
    offsets: Tensor  # (rows + 1,) int32: where each sequence starts
    slots: Tensor  # (tokens,): each token's place in the flattened grid
    sources: Tensor  # (rows * longest,): the token in each place; padding repeats token 0
    real: Tensor  # (rows, longest) bool
    prefix: Tensor | None = None  # (rows, longest) bool: places that a causal mask does not hide

    @classmethod
    def of(cls, lengths: NDArray[np.int64]) -> "Layout":
        longest = int(lengths.max())
        real = np.arange(longest) < lengths[:, None]
        slots = np.flatnonzero(real)
        sources = np.zeros(real.size, np.int64)
        sources[slots] = np.arange(len(slots))
        offsets = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
        return cls(lengths, *map(torch.from_numpy, (offsets, slots, sources, real)))

    @property
    def longest(self) -> int:
        return self.real.shape[1]


@dataclass(frozen=True)
class Sequences:
    """Non-empty token sequences laid end to end."""

    ids: Tensor  # (tokens,)
    positions: Tensor  # (tokens,)
    types: Tensor  # (tokens,)
    layout: Layout

    @classmethod
    def pack(cls, sequences: Sequence[Ids], second_type_from: Sequence[int] | None = None) -> "Sequences":
        """Tokens have type 0, or type 1 from the given position of each sequence on."""
        lengths = np.array([len(sequence) for sequence in sequences], np.int64)
        layout = Layout.of(lengths)
        positions = layout.slots.numpy() % layout.longest
        types = positions >= np.repeat(lengths if second_type_from is None else second_type_from, lengths)
        return cls(join(sequences), torch.from_numpy(positions), torch.from_numpy(types.astype(np.int64)), layout)

    @classmethod
    def single(cls, ids: Tensor, positions: Tensor, token_type: int = 0) -> "Sequences":
        """One token for each row, while decoding."""
        layout = to_device(Layout.of(np.ones(len(ids), np.int64)), ids.device)
        return cls(ids, positions, torch.full_like(ids, token_type), layout)

    def __len__(self) -> int:
        return len(self.ids)


def to_grid(packed: Tensor, layout: Layout) -> Tensor:
    """`(tokens, ...)` -> `(rows, longest, ...)`. What stands in the padding means nothing."""
    return packed[layout.sources].unflatten(0, layout.real.shape)


def from_grid(grid: Tensor, layout: Layout) -> Tensor:
    return grid.flatten(0, 1)[layout.slots]


def join(sequences: Sequence[Ids]) -> Tensor:
    return torch.from_numpy(np.concatenate(sequences, dtype=np.int64))


def map_tensors(batch: T, function: Callable[[Tensor], Tensor]) -> T:
    """A copy of nested dataclasses with every tensor transformed: pinned, say, or moved to a device."""
    if isinstance(batch, Tensor):
        return function(batch)  # type: ignore[return-value]
    if is_dataclass(batch) and not isinstance(batch, type):
        return replace(batch, **{f.name: map_tensors(getattr(batch, f.name), function) for f in fields(batch)})
    if isinstance(batch, list) and batch and is_dataclass(batch[0]):
        return [map_tensors(each, function) for each in batch]  # type: ignore[return-value]
    return batch


def to_device(batch: T, device: torch.device) -> T:
    return batch if device.type == "cpu" else map_tensors(batch, lambda tensor: tensor.to(device, non_blocking=True))
