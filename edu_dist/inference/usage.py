"""What this process has asked of each model. An answer that came from a cache is not counted."""

import math
import threading
from typing import NamedTuple

CHARACTERS_IN_A_TOKEN = 4


class Usage(NamedTuple):
    requests: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0

    def plus(self, other: "Usage") -> "Usage":
        return Usage(*(one + another for one, another in zip(self, other, strict=True)))

    def __str__(self) -> str:
        return f"{self.requests:,} requests, {self.prompt_tokens:,} tokens read, {self.reply_tokens:,} written"


_used: dict[str, Usage] = {}
_lock = threading.Lock()


def record(model: str, usage: Usage) -> None:
    with _lock:
        _used[model] = _used.get(model, Usage()).plus(usage)


def take() -> dict[str, Usage]:
    """Under each model's name. The count then starts again."""
    with _lock:
        taken = dict(_used)
        _used.clear()
    return taken


def rough_tokens(*texts: str) -> int:
    return math.ceil(sum(map(len, texts)) / CHARACTERS_IN_A_TOKEN)
