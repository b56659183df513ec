"""What a character card adds to a prompt as a conversation goes on: lore, and notes among or after the turns."""

import math
import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Literal

import regex
from annotated_types import Ge

from edu_dist.common.errors import UserError
from edu_dist.corpora.records import ASSISTANT, SYSTEM, Message

Role = Literal["system", "user", "assistant"]
Patterns = tuple[str, ...]  # regular expressions
NonNegativeInt = Annotated[int, Ge(0)]
PositiveInt = Annotated[int, Ge(1)]

DEFAULT_TOKEN_BUDGET = 512  # half of the room that a chat model has for turns beside a long persona
_BYTES_PER_TOKEN = 4  # an estimate, since an endpoint's tokenizer is unknown
_RECENT_TURNS = 2
_SEARCHED_CHARACTERS = 20_000  # at the end of the conversation
_SECONDS_TO_SEARCH = 5  # for all the keys of a lorebook: a stranger's regular expression may never end
_MOST_REPEATS = 10_000  # `regex` writes counted repeats out as it compiles them


class _Checked:
    """pydantic checks these where they come as JSON. They are no models of its own, since `--help` must not load it."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "strict": False}


@dataclass(frozen=True)
class Note(_Checked):
    """A message of its own, among the turns."""

    text: str
    depth: NonNegativeInt = 0  # how many turns stand after it
    role: Role = "system"


@dataclass(frozen=True)
class Lore(_Checked):
    """An entry of a lorebook, with the conditions under which it enters the prompt."""

    text: str
    keys: Patterns = ()  # one of them must come up; with none, only the other conditions count
    required: tuple[Patterns, ...] = ()  # so must one of each of these groups
    excluded: tuple[Patterns, ...] = ()  # and no group of these may come up whole
    scan_depth: NonNegativeInt | None = None  # how many of the latest turns are searched; None is all
    after_replies: NonNegativeInt = 0  # the character must have replied this often
    every_replies: PositiveInt = 1  # and a multiple of this
    priority: float = 0  # over the budget, the lowest go first
    position: Literal["before", "after", "depth"] = "after"  # in the system message, or as a note
    depth: NonNegativeInt = 0
    role: Role = "system"


@dataclass(frozen=True)
class Additions(_Checked):
    lore: tuple[Lore, ...] = ()  # in the order in which they are written into a prompt
    token_budget: PositiveInt = DEFAULT_TOKEN_BUDGET  # of the lore in one prompt
    recursive: bool = False  # whether one entry's text may bring up another's keys
    depth_prompt: Note | None = None
    post_history: str = ""

    def __bool__(self) -> bool:
        return bool(self.lore or self.depth_prompt or self.post_history)

    def applied(self, messages: Sequence[Message]) -> list[Message]:
        """The prompt for the next reply, from the system message and the turns so far.

        What the messages hold already is not added again, so a client and a server may both do this.
        """
        lore = self.lore_for(messages)
        notes = [Note(text=each.text, depth=each.depth, role=each.role) for each in lore if each.position == "depth"]
        notes += [self.depth_prompt] if self.depth_prompt else []
        notes += [Note(text=self.post_history)] if self.post_history else []
        prompt = _with_lore(list(messages), [each for each in lore if not _holds(messages, each.text, SYSTEM)])
        return _with_notes(prompt, [note for note in notes if not _holds(messages, note.text, note.role)])

    def lore_for(self, messages: Sequence[Message]) -> list[Lore]:
        """The entries whose keys have come up, as far as the budget goes."""
        turns = [message for message in messages if message.is_turn]
        search = _Search(turns)
        order = {entry: place for place, entry in enumerate(self.lore)}
        found = new = {entry for entry in order if search.finds(entry)}
        while self.recursive and new:
            also = "\n".join(entry.text for entry in sorted(found, key=order.__getitem__))
            new = {entry for entry in order.keys() - found if search.finds(entry, also)}
            found = found | new

        recent = _Search(turns[-_RECENT_TURNS:])
        ranked = sorted(found, key=lambda entry: (entry.priority, recent.finds(entry), order[entry]), reverse=True)
        return sorted(self._within_budget(ranked), key=order.__getitem__)

    def _within_budget(self, ranked: Iterable[Lore]) -> set[Lore]:
        """The first is kept whatever its length, or a long entry could never be used."""
        kept: set[Lore] = set()
        room = self.token_budget * _BYTES_PER_TOKEN
        for entry in ranked:
            size = len(entry.text.encode())
            if size <= room or not kept:
                kept.add(entry)
                room -= size
        return kept

    def rewritten(self, change: Callable[[str], str]) -> "Additions":
        """With `change` made to every text that may enter a prompt."""
        note = self.depth_prompt
        return replace(
            self,
            lore=tuple(replace(entry, text=change(entry.text)) for entry in self.lore),
            depth_prompt=note and replace(note, text=change(note.text)),
            post_history=change(self.post_history),
        )


class _Search:
    """For keys, in a conversation's turns."""

    def __init__(self, turns: Sequence[Message]) -> None:
        self._turns = turns
        self._replies = sum(turn.role == ASSISTANT for turn in turns)
        self._deadline = time.monotonic() + _SECONDS_TO_SEARCH

    def finds(self, entry: Lore, also: str = "") -> bool:
        if self._replies < entry.after_replies or self._replies % entry.every_replies:
            return False
        start = 0 if entry.scan_depth is None else max(len(self._turns) - entry.scan_depth, 0)
        text = "\n".join(turn.text for turn in self._turns[start:])[-_SEARCHED_CHARACTERS:]
        text = f"{text}\n{also}" if also else text
        groups = [entry.keys, *entry.required] if entry.keys else entry.required
        if not all(any(self._matches(key, text) for key in group) for group in groups):
            return False
        return not any(all(self._matches(key, text) for key in group) for group in entry.excluded)

    def _matches(self, key: str, text: str) -> bool:
        pattern = _compiled(key)
        try:
            return bool(pattern and pattern.search(text, timeout=max(self._deadline - time.monotonic(), 0)))
        except TimeoutError:
            raise UserError(f"the lorebook's key {key[:60]!r} takes too long to search for. Simplify it.") from None


@lru_cache(4096)
def _compiled(key: str) -> Any:
    """None for a key that is no regular expression. The specification says that it then matches nothing."""
    if math.prod(int(count) or 1 for count in re.findall(r"(?<!\\)\{(\d{1,20})", key)) > _MOST_REPEATS:
        return None
    try:
        return regex.compile(key)
    except (regex.error, RecursionError, ValueError, KeyError):
        return None


def _holds(messages: Sequence[Message], text: str, role: str) -> bool:
    """As whole lines of a message."""
    return any(message.role == role and f"\n{text}\n" in f"\n{message.text}\n" for message in messages)


def _with_lore(messages: list[Message], lore: Sequence[Lore]) -> list[Message]:
    before = [entry.text for entry in lore if entry.position == "before"]
    after = [entry.text for entry in lore if entry.position == "after"]
    if not before and not after:
        return messages
    if not messages or messages[0].role != SYSTEM:
        return [Message(SYSTEM, "\n".join([*before, *after])), *messages]
    system, *turns = messages
    return [system._replace(text="\n".join([*before, system.text, *after])), *turns]


def _with_notes(messages: list[Message], notes: Sequence[Note]) -> list[Message]:
    """A note that is deeper than the conversation is long stands before its first turn."""
    places = [place for place, message in enumerate(messages) if message.is_turn]
    before: dict[int, list[Message]] = {}
    for note in notes:
        depth = min(note.depth, len(places))
        place = places[-depth] if depth else len(messages)
        before.setdefault(place, []).append(Message(note.role, note.text))
    prompt = []
    for place, message in enumerate(messages):
        prompt += [*before.get(place, []), message]
    return prompt + before.get(len(messages), [])
