"""The hidden note in which a model looks a fact up before it replies.

It stands where other models have their reasoning, so every engine that knows of reasoning keeps it out of the reply.
"""

from collections.abc import Sequence
from dataclasses import dataclass

OPENS, CLOSES = "<think>", "</think>"
MOST_TOKENS = 64  # of a note, with its markers and the line break after it
_CLOSING_TOKENS = 2  # the marker, and that line break
LAST_CLOSING_PLACE = MOST_TOKENS - _CLOSING_TOKENS


def written(lookup: str) -> str:
    return f"{OPENS}\n{lookup}\n{CLOSES}\n"


def lookup_in(note: str) -> str:
    return note.removeprefix(OPENS).partition(CLOSES)[0].strip()


@dataclass(frozen=True)
class NoteMarkers:
    """The ids of the tokens that open and close a note."""

    opens: int
    closes: int

    def note_length(self, ids: Sequence[int]) -> int:
        """Of the note that these generated tokens begin with. While it is unfinished, that is more than they are."""
        if not ids or ids[0] != self.opens:
            return 0
        return (ids.index(self.closes) if self.closes in ids else len(ids)) + _CLOSING_TOKENS
