"""CMAML's rows. An episode is one persona's support dialogues, to fit to, and a query dialogue, to be scored on."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edu_dist.common.errors import UserError
from edu_dist.corpora.examples import Example
from edu_dist.corpora.support import support_for
from edu_dist.models.base import DIALOGUES
from edu_dist.models.truncation import Truncation
from edu_dist.shards.store import ShardSet
from edu_dist.shards.stream import Stream
from edu_dist.tokens.batch import NO_IDS, Ids, Row
from edu_dist.tokens.tokenizer import Tokenizer

MOST_PAIRS = 1_000_000  # of a split, all of which is held in memory to find each persona's dialogues


class Episode(NamedTuple):
    support: Sequence[Row]
    query: Sequence[Row]
    seed: int = 0
    is_question: bool = False

    def draw(self, purpose: str) -> np.random.RandomState:
        return self.query[0]._replace(seed=self.seed).draw(purpose)


@dataclass(frozen=True)
class EpisodeTruncation(Truncation):
    """The persona's text is never read: it only says which dialogues belong together."""

    @property
    def of_pairs(self) -> Truncation:
        return Truncation(**vars(self))

    def rows(self, tokenizer: Tokenizer, examples: Sequence[Example]) -> list[Episode]:
        def encoded(some: Sequence[Example]) -> list[Row]:
            return [row._replace(persona=NO_IDS) for row in self.of_pairs.rows(tokenizer, some)] if some else []

        supports = {id(example.support): example.support for example in examples}  # a dialogue's examples share theirs
        rows = {key: encoded(support) for key, support in supports.items()}
        return [Episode(rows[id(each.support)], [row]) for each, row in zip(examples, encoded(examples), strict=True)]

    def filler(self, row: Episode) -> Episode:
        return Episode([], [self.of_pairs.filler(row.query[0])])

    def shown(self, row: Episode, tokenizer: Tokenizer) -> dict[str, str]:
        return self.of_pairs.shown(row.query[0], tokenizer)

    def context_ids(self, row: Episode) -> Ids:
        return self.of_pairs.context_ids(row.query[0])

    def targets(self, row: Episode) -> Ids:
        return np.concatenate(list(map(self.of_pairs.targets, row.query)))

    def target_count(self, row: Episode) -> int:
        return sum(map(self.of_pairs.target_count, row.query))

    def scores_whole_response(self, row: Episode) -> bool:
        return all(map(self.of_pairs.scores_whole_response, row.query))

    def length(self, row: Episode) -> int:
        return sum(map(self.of_pairs.length, [*row.support, *row.query]))

    def is_cut(self, row: Episode) -> bool:
        return any(map(self.of_pairs.is_cut, row.query))


class _Side(NamedTuple):
    """One persona's pairs in one dialogue."""

    pairs: list[Row]
    of_persona: list[list[Row]]  # all such of that persona
    place: int  # among those


class EpisodeStream(Stream):
    unit = "episodes"

    def __init__(self, shards: ShardSet, split: str, seed: int, max_dialogues: int | None) -> None:
        self._sides = _sides(shards, split, max_dialogues)
        super().__init__(shards, split, seed, max_dialogues)

    def _block_size(self, index: int) -> int:
        return len(self._sides[index])

    def _read(self, index: int) -> Callable[[int], Episode]:
        def episode(place: int) -> Episode:
            pairs, all_own, own_place = self._sides[index][place]
            following = (all_own[(own_place + step) % len(all_own)] for step in range(1, len(all_own)))
            return Episode(support_for(pairs, following, _exchange), pairs)

        return episode


def _exchange(row: Row) -> Hashable:
    return row.query.tobytes(), row.response.tobytes()


@lru_cache(maxsize=8)
def _sides(shards: ShardSet, split: str, max_dialogues: int | None) -> list[list[_Side]]:
    """For each block. Only real dialogues support one another: NLI rows and made questions stand alone."""
    addresses = shards.addresses(split, max_dialogues)
    if sum(address.entry.examples for address in addresses) > MOST_PAIRS:
        raise UserError(f"CMAML takes up to {MOST_PAIRS:,} pairs, which it holds in memory. Set data.max_dialogues.")
    by_persona: dict[frozenset[bytes], list[list[Row]]] = defaultdict(list)
    blocks = []
    for address in addresses:
        block = shards.pairs(address)
        found: dict[tuple[int, frozenset[bytes]], list[Row]] = defaultdict(list)
        for index, (dialogue, start, stop, *_) in enumerate(block.examples.tolist()):
            if max_dialogues is None or dialogue < max_dialogues:
                sentences = (block.tokens[block.offsets[text] : block.offsets[text + 1]] for text in range(start, stop))
                persona = frozenset(each.tobytes() for each in sentences)
                found[dialogue, persona].append(block.row(index)._replace(persona=NO_IDS))
        sides = []
        for (_, persona), pairs in found.items():
            of_persona = by_persona[persona] if persona and split in (DIALOGUES, "valid") else []
            sides.append(_Side(pairs, of_persona, len(of_persona)))
            of_persona.append(pairs)
        blocks.append(sides)
    return blocks
