"""Finding the dialogues that are copies or parts of one conversation, among millions, from hashes of their turns."""

from array import array
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

_GAP = 0  # stands between dialogues, and is no turn's hash
_MOST_COPIES = 200  # that are looked at, of an exchange that many dialogues have
_MOST_SINGLE_LINKS = 3  # a turn that begins or ends more dialogues than this is a stock phrase, and links none


class Outline(NamedTuple):
    """Of a dialogue's turns."""

    hashes: bytes  # 32 bits for each, and never 0
    learned: bytes  # a flag for each

    @property
    def key(self) -> int:
        return int.from_bytes(blake2b(self.hashes, digest_size=8).digest())


class Overlaps:
    """Every turn's hash, end to end, with a gap around each dialogue. It takes about 30 bytes for each turn."""

    def __init__(self, outlines: Iterable[Outline]) -> None:
        hashes, learned, keys = bytearray(4), bytearray(1), array("Q")
        for each in outlines:
            hashes += each.hashes + bytes(4)
            learned += each.learned + bytes(1)
            keys.append(each.key)
        self.keys = np.frombuffer(keys, np.uint64)
        self.learned = np.frombuffer(learned, bool)
        turns = np.frombuffer(hashes, np.uint32)
        self._turns = turns.data  # a memoryview gives plain ints
        self._gaps = np.flatnonzero(turns == _GAP)
        self._exchanges = turns[:-1].astype(np.uint64)  # each turn with the next one, as one number
        self._exchanges <<= np.uint64(32)
        self._exchanges |= turns[1:]
        self._places = np.argsort(self._exchanges, kind="stable")
        self._exchanges.sort()
        self.by_key = np.argsort(self.keys, kind="stable")

    def key(self, dialogue: int) -> int:
        return int(self.keys[dialogue])

    def conversation(self, seed: int) -> set[int]:
        """The dialogues that overlap with this one, directly or through others.

        One that lies inside another comes along with it, but brings no more, so that a bare opening does not tie all
        that begin with it. For such a seed, the result is empty.
        """
        if any(self._is_inside(seed, other, length) for other, length in self._overlaps(seed)):
            return set()
        found = set(self._copies(seed))
        waiting = [seed]
        followed = {self.key(seed)}
        while waiting:
            dialogue = waiting.pop()
            for other, length in self._overlaps(dialogue):
                if other not in found:
                    found.update(self._copies(other))
                if self.key(other) not in followed and not self._is_inside(other, dialogue, length):
                    followed.add(self.key(other))
                    waiting.append(other)
        return found

    def scored(self, dialogues: Iterable[int], held: set[int]) -> int:
        """How many of their replies training does not have."""
        replies = 0
        for dialogue in dialogues:
            start, stop = self._span(dialogue)
            replies += int(self.learned[start:stop].sum()) - len(self.shared_replies(dialogue, held))
        return replies

    def shared_replies(self, dialogue: int, held: set[int]) -> list[int]:
        """The learned turns that a training dialogue has too, after the same turns, as far back as both go."""
        start, stop = self._span(dialogue)

        def is_shared(place: int) -> bool:
            matches = self._matches(self._turns[place - 1], self._turns[place])
            copies = (match for match in matches if match != place and self._run(place, match, -1) is not None)
            return any(self._dialogue_at(match) not in held for match in copies)

        return [place - start for place in range(start, stop) if self.learned[place] and is_shared(place)]

    def _overlaps(self, dialogue: int) -> Iterator[tuple[int, int]]:
        """Others that agree with it wherever both have turns, each with the number of those turns."""
        turns = self._turns
        start, stop = self._span(dialogue)
        tried = set()
        for place in range(start + 1, stop):
            for match in self._matches(turns[place - 1], turns[place]):
                if match != place and match - place not in tried:
                    tried.add(match - place)
                    before, after = self._run(place, match, -1), self._run(place, match, 1)
                    if before is not None and after is not None:
                        yield self._dialogue_at(match), before + 1 + after
        if stop - start > 1:
            # One's last turn is the other's first.
            for turn, its_last in ((turns[stop - 1], True), (turns[start], False)):
                beginnings, ends = self._matches(_GAP, turn), self._matches(turn, _GAP)
                if max(len(beginnings), len(ends)) <= _MOST_SINGLE_LINKS:
                    places = beginnings if its_last else [end - 1 for end in ends]
                    yield from ((self._dialogue_at(place), 1) for place in places)

    def _run(self, place: int, match: int, direction: int) -> int | None:
        """How many more turns agree until either dialogue ends. None if they part before that."""
        turns = self._turns
        steps = 0
        while True:
            place += direction
            match += direction
            if turns[place] == _GAP or turns[match] == _GAP:
                return steps
            if turns[place] != turns[match]:
                return None
            steps += 1

    def _matches(self, first: int, second: int) -> list[int]:
        """The places of `second` where it follows `first`."""
        exchange = np.uint64(first << 32 | second)
        start = self._exchanges.searchsorted(exchange, "left")
        stop = self._exchanges.searchsorted(exchange, "right")
        return list((self._places[start : min(stop, start + _MOST_COPIES)] + 1).tolist())

    def _copies(self, dialogue: int) -> list[int]:
        key = self.keys[dialogue]
        start = self.keys.searchsorted(key, "left", self.by_key)
        stop = self.keys.searchsorted(key, "right", self.by_key)
        return list(self.by_key[start:stop].tolist())

    def _is_inside(self, dialogue: int, other: int, shared_turns: int) -> bool:
        (start, stop), (other_start, other_stop) = self._span(dialogue), self._span(other)
        return shared_turns == stop - start < other_stop - other_start

    def _span(self, dialogue: int) -> tuple[int, int]:
        return int(self._gaps[dialogue]) + 1, int(self._gaps[dialogue + 1])

    def _dialogue_at(self, place: int) -> int:
        return int(self._gaps.searchsorted(place)) - 1
