"""Choosing validation conversations from the training files.

Files often hold one conversation several times: ConvAI2 from both sides, and others as sliding windows, or as a row
for each exchange. Dialogues that overlap so are held out together. Those that only begin alike, as after a scripted
greeting, are different conversations; the replies that they share with training are not scored.
"""

import string
import zlib
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from edu_dist.common.errors import UserError
from edu_dist.corpora.records import Dialogue
from edu_dist.corpora.splitting.overlaps import Outline, Overlaps

DEFAULT_PAIRS = 1000
DEFAULT_SHARE = 0.1
_IGNORED = (string.whitespace + string.punctuation).encode()  # ConvAI2 has "can't" on one side, and "cant" on the other
_MOST_TOO_LARGE = 50  # conversations that are passed over, before the smallest of them is taken
_MOST_FRUITLESS = 10_000  # dialogues in a row


@dataclass(frozen=True)
class Held:
    """The dialogues that are held out. It goes to a worker with every job, so it is compact."""

    keys: NDArray[np.uint64] = field(default_factory=lambda: np.zeros(0, np.uint64))  # sorted
    shared: Mapping[int, list[int]] = field(default_factory=dict)  # under a key, its replies that training has too

    def __contains__(self, key: int) -> bool:
        place = self.keys.searchsorted(np.uint64(key))
        return bool(place < len(self.keys) and self.keys[place] == key)


def outline(dialogue: Dialogue) -> Outline:
    said = [dialogue.messages[place] for place in _said(dialogue)]
    hashes = array("I", [zlib.crc32(each.text.lower().encode().translate(None, _IGNORED)) or 1 for each in said])
    return Outline(hashes.tobytes(), bytes([message.learned or bool(message.rejected) for message in said]))


def held_out(dialogue: Dialogue, held: Held) -> Dialogue | None:
    """As validation has it, which may be without any reply. None if it is for training."""
    if len(held.keys) == 0 or (key := outline(dialogue).key) not in held:
        return None
    messages = list(dialogue.messages)
    for turn, place in enumerate(_said(dialogue)):
        if turn in held.shared.get(key, ()):
            messages[place] = messages[place]._replace(learned=False, rejected="")
    return Dialogue(messages, dialogue.origin)


def choose(outlines: Iterable[Outline], pairs: int | None) -> Held:
    """Conversations in the order of their keys, so not in that of the input, until they have `pairs` replies."""
    corpus = Overlaps(outlines)
    total = int(corpus.learned.sum())
    if total == 0:
        return Held()
    wanted = pairs or max(1, min(DEFAULT_PAIRS, round(DEFAULT_SHARE * total)))
    if pairs and pairs >= total:
        raise UserError(f"--holdout {pairs} leaves none of the {total:,} pairs for training.")
    chosen = _choose(corpus, wanted)
    if not chosen:
        raise UserError(
            f"no conversation can be held out: that leaves none of the {total:,} pairs for training, or only replies "
            "that training has too. Add conversations, or name a file for validation with --valid."
        )
    shared = {corpus.key(dialogue): corpus.shared_replies(dialogue, chosen) for dialogue in chosen}
    return Held(np.array(sorted(shared), np.uint64), {key: turns for key, turns in shared.items() if turns})


def _choose(corpus: Overlaps, wanted: int) -> set[int]:
    chosen: set[int] = set()
    seen: set[int] = set()
    too_large: list[tuple[int, set[int]]] = []
    scored = fruitless = 0
    for seed in map(int, corpus.by_key):
        if scored >= wanted or len(too_large) >= _MOST_TOO_LARGE or fruitless >= _MOST_FRUITLESS:
            break
        if seed in seen:
            continue
        whole = corpus.conversation(seed)
        seen |= whole
        group = whole - chosen
        chosen |= group
        gained = corpus.scored(group, chosen) if len(chosen) < len(corpus.keys) else 0
        fruitless = 0 if gained else fruitless + 1
        if 0 < gained <= wanted - scored + wanted / 2:
            scored += gained
            continue
        chosen -= group
        if gained:
            too_large.append((gained, group))
    if scored < wanted and too_large:
        more = chosen | min(too_large, key=lambda each: each[0])[1]
        return more if len(more) < len(corpus.keys) else chosen
    return chosen


def _said(dialogue: Dialogue) -> list[int]:
    return [place for place, message in enumerate(dialogue.messages) if message.text and message.is_turn]
