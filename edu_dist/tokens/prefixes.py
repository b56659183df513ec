"""Packing sequences so that what they begin with alike is there once.

A causal model gives a prefix the same states in every sequence that begins with it. So each sequence brings only the
tokens after the prefix that it shares, and attends to the keys of the whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from torch import Tensor

from edu_dist.tokens.batch import Ids, Layout, join

# Every conversation begins with a few tokens of the template. Sharing those saves less than gathering the keys costs.
SHORTEST_SHARED = 16


@dataclass(frozen=True)
class Branches:
    """A row for each sequence that is not wholly inside another."""

    ids: Tensor  # (tokens,)
    positions: Tensor  # (tokens,)
    own: Layout  # of the tokens that each row brings, which are its last ones
    whole: Layout  # of each row's prefix and own tokens
    sources: Tensor | None  # for each token of `whole`, its place in `ids`; None where nothing is shared

    def __len__(self) -> int:
        return len(self.ids)

    def gathered(self, packed: Tensor) -> Tensor:
        """From a value for each token to one for each place in `whole`."""
        return packed if self.sources is None else packed.index_select(0, self.sources)

    def own_places(self) -> Tensor:
        """Where each token lies in the flattened grid of `whole`."""
        return self.own.slots // self.own.longest * self.whole.longest + self.positions


@dataclass(frozen=True)
class Packed:
    branches: Branches
    rows: list[int]  # for each sequence, a row that begins with it
    places: list[Ids]  # for each sequence, where its tokens lie in `branches.ids`


def pack(sequences: Sequence[Ids]) -> Packed:
    # In this order each sequence has its longest match just before it, and one that is inside another comes after it.
    order = sorted(range(len(sequences)), key=lambda index: sequences[index].astype(">u4").tobytes(), reverse=True)
    shared = [0] * len(sequences)
    for earlier, index in pairwise(order):
        common = common_length(sequences[earlier], sequences[index])
        if common >= SHORTEST_SHARED or common == len(sequences[index]):
            shared[index] = common
    own_lengths = np.array([len(ids) for ids in sequences]) - shared
    starts = own_lengths.cumsum() - own_lengths
    kept = np.flatnonzero(own_lengths).tolist()

    places = [np.arange(start, start + length) for start, length in zip(starts, own_lengths, strict=True)]
    rows = ((own_lengths > 0).cumsum() - 1).tolist()
    for earlier, index in pairwise(order):
        places[index] = np.concatenate([places[earlier][: shared[index]], places[index]])
        if own_lengths[index] == 0:
            rows[index] = rows[earlier]

    ids = join([sequences[index][shared[index] :] for index in kept])
    positions = join([np.arange(shared[index], len(sequences[index])) for index in kept])
    own = Layout.of(own_lengths[kept])
    if not any(shared[index] for index in kept):
        return Packed(Branches(ids, positions, own, own, None), rows, places)
    whole = Layout.of(np.array([len(sequences[index]) for index in kept]))
    return Packed(Branches(ids, positions, own, whole, join([places[index] for index in kept])), rows, places)


def continuing(ids: Ids, known: int) -> Branches:
    """One sequence, whose first `known` tokens have been computed before. Their keys go in front of its own."""
    own, whole = (Layout.of(np.array([length])) for length in (len(ids) - known, len(ids)))
    places = join([np.arange(len(ids))])
    return Branches(join([ids[known:]]), places[known:], own, whole, places if known else None)


def common_length(first: Ids, second: Ids) -> int:
    length = min(len(first), len(second))
    differences = np.flatnonzero(first[:length] != second[:length])
    return int(differences[0]) if len(differences) else length
