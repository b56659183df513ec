"""What all clients share: requests, and the file that keeps their answers."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from edu_dist.common.files import naming
from edu_dist.corpora.records import Message

CACHE_VERSION = 1
TEMPERATURE = 0.8  # of a request that has a seed


class Request(NamedTuple):
    messages: Sequence[Message]
    max_tokens: int
    seed: int | None = None  # without one, the reply is greedy


class Client(ABC):
    def __init__(self, name: str, cache: Path | None) -> None:
        self.name = name
        self.from_earlier = 0  # answers that an earlier command had left in the cache
        self._cache = cache
        self._asked: set[str] = set()

    def generate(self, requests: Sequence[Request], on_replies: Callable[[int], None] = lambda _: None) -> list[str]:
        """Each answer is stored as it comes, so an interruption loses only those under way."""
        identity = self.identity()
        keys = [_key(identity, request) for request in requests]
        missing = {key: request for key, request in zip(keys, requests, strict=True) if key not in self._answers}
        self.from_earlier += len(set(keys) - missing.keys() - self._asked)
        self._asked.update(keys)
        if known := len(keys) - len(missing):
            on_replies(known)
        missing_keys = list(missing)
        for replies in self._ask(list(missing.values())) if missing else ():
            for index, reply in replies.items():
                self._store(missing_keys[index], reply)
            on_replies(len(replies))
        return [self._answers[key] for key in keys]

    def check(self) -> None:
        """Refuses now a client that cannot be reached, unless it has answered before: the cache may have it all."""
        if not self._answers:
            self._check()

    def set_answers_aside(self) -> Path:
        """So that they are asked for again, once the client has been mended. Returns where they now lie."""
        assert self._cache
        return self._cache.replace(self._cache.with_stem(f"{self._cache.stem}-rejected"))

    def close(self) -> None:  # noqa: B027  # not every client holds anything
        """Frees what it holds. It can still be asked."""

    @cached_property
    def _answers(self) -> dict[str, str]:
        return _read(self._cache) if self._cache and self._cache.exists() else {}

    @abstractmethod
    def _check(self) -> None: ...

    @abstractmethod
    def identity(self) -> str:
        """Differs where the same name would give other answers, as far as that can be known."""

    @abstractmethod
    def _ask(self, requests: Sequence[Request]) -> Iterator[dict[int, str]]:
        """The replies that come together, under their requests' indices, in any order."""

    def _store(self, key: str, reply: str) -> None:
        self._answers[key] = reply
        if self._cache:
            self._cache.parent.mkdir(parents=True, exist_ok=True)
            line = json.dumps({"format_version": CACHE_VERSION, "key": key, "reply": reply})
            with naming(self._cache), self._cache.open("a") as stream:
                stream.write(f"\n{line}")  # so that half a line from a crash spoils no other


def _key(identity: str, request: Request) -> str:
    said = [(message.role, message.text) for message in request.messages]
    return hashlib.sha256(json.dumps([identity, said, request.max_tokens, request.seed]).encode()).hexdigest()


def _read(cache: Path) -> dict[str, str]:
    """What cannot be read is asked again."""
    answers = {}
    for line in cache.read_bytes().splitlines():
        try:
            stored = json.loads(line)
            if stored["format_version"] == CACHE_VERSION:
                answers[stored["key"]] = str(stored["reply"])
        except (ValueError, KeyError, TypeError):
            continue
    return answers
