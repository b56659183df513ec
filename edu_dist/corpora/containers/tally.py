"""The account of one reading of a file: what was kept, skipped and left unused."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

IDENTIFIER = re.compile(r"(^|[_ -])(id|idx|uid|uuid)s?$")  # the name of a field that is never meant as text
_LETTER = re.compile(r"[^\W\d_]")
_NO_TEXT = ("true", "false", "null", "nan")  # other values, as a table writes them


@dataclass
class Tally:
    dialogues: int = 0
    examples: int = 0
    skipped: Counter[tuple[str, str]] = field(default_factory=Counter)  # under a noun, and the cause
    unused: list[str] = field(default_factory=list)  # fields
    remarks: dict[str, str] = field(default_factory=dict)  # on what the reader had to decide, under their topics


def filled(value: Any) -> bool:
    """Tables and data sets give each row every column, and leave empty those that it lacks."""
    return bool(value.strip()) if isinstance(value, str) else value not in (None, [], {})


def holds_text(value: Any) -> bool:
    """Whether there are words in it, at any depth."""
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list | dict):
            waiting += item.values() if isinstance(item, dict) else item
        elif isinstance(item, str) and _LETTER.search(item) and item.strip().lower() not in _NO_TEXT:
            return True
    return False
