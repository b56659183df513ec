"""What all clients share: requests, replies, and the rule that only a reply that passed its check is cached."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from edu_dist.corpora.records import Message
from edu_dist.inference.cache import Cache, key_of

TEMPERATURE = 0.8  # of a request that has a seed
# Tokens beyond a request's own maximum, for a model whose reasoning cannot be turned off. Each is tried in turn.
REASONING_TOKENS = (1024, 8000)

Problem = Literal["filtered", "refused", "unfinished_reasoning", "turns_dropped"]
PROBLEMS: dict[Problem, str] = {
    "filtered": "the service's filter withheld the reply",
    "refused": "the service refused the request",
    "unfinished_reasoning": "the model was still reasoning when its tokens ran out",
    "turns_dropped": "the server dropped earlier turns, to fit its context",
}
_USERS_TURN = re.compile(
    r"(?:^|(?<=[.!?*\"”] )|(?<=[。！？]))[ \t*#>]*(?:User|USER|Human|HUMAN|\{\{user\}\}|用户)\**[:：]"
    r"|^[ \t*#>]*(?:You|user|Instruction)\**:"
    r"|<\|user\|>|<\|im_start\|>user|<start_of_turn>user|\[INST\]",
    re.MULTILINE,
)


class Request(NamedTuple):
    messages: Sequence[Message]
    max_tokens: int  # of the reply, without any reasoning before it
    seed: int | None = None  # without one, the reply is greedy


class Reply(NamedTuple):
    text: str
    problem: Problem | None = None  # why there is no reply; the text is then empty
    detail: str = ""  # what the service said of the problem
    wrote_users_turn: bool = False  # which has been cut from the text
    prompt_tokens: int = 0  # that a server says it read
    lookup: str = ""  # the hidden note that a local model wrote before it

    def quoted(self) -> str:
        """For a message."""
        if not self.problem:
            return repr(self.text[:120])
        return f"nothing: {PROBLEMS[self.problem]}" + (f" ({self.detail})" if self.detail else "")


class Client(ABC):
    def __init__(self, name: str, cache: Path | None) -> None:
        self.name = name
        self.last_reply = Reply("")  # for a message, when none was of use
        self._cache = Cache(cache)

    def generate(
        self,
        requests: Sequence[Request],
        on_replies: Callable[[int], None] = lambda _: None,
        is_usable: Callable[[str], bool] = lambda _: True,
    ) -> list[Reply]:
        """Every request gets its reply, but one with a problem, or whose text is not usable, is not cached."""
        keys = list(map(self._key, requests))
        replies = {key: reply for key in keys if (reply := self._cached(key))}
        missing = {key: request for key, request in zip(keys, requests, strict=True) if key not in replies}
        if known := len(keys) - len(missing):
            on_replies(known)
        missing_keys = list(missing)
        for found in self._generate(list(missing.values())) if missing else ():
            new = {missing_keys[index]: _without_users_turn(reply) for index, reply in found.items()}
            passed = {key: reply for key, reply in new.items() if not reply.problem and is_usable(reply.text)}
            self._cache.update({key: reply._asdict() for key, reply in passed.items()})
            replies |= new
            on_replies(len(new))
        if keys:
            self.last_reply = replies[keys[-1]]
        return [replies[key] for key in keys]

    def forget(self, requests: Iterable[Request]) -> None:
        """For replies that failed a later check, such as a judge's."""
        self._cache.update({key: None for key in map(self._key, requests) if self._cache.get(key)})

    def close(self) -> None:  # noqa: B027  # not every client holds anything
        """Frees what it holds. It can still be asked."""

    @abstractmethod
    def check(self) -> None:
        """Refuses now a model that cannot be reached."""

    @property
    @abstractmethod
    def identity(self) -> str:
        """Differs where another model would answer, as far as that can be known without asking it."""

    @abstractmethod
    def _generate(self, requests: Sequence[Request]) -> Iterator[dict[int, Reply]]:
        """The replies that come together, under their requests' indices, in any order."""

    @property
    def _cache_identity(self) -> str:
        return self.identity

    def _key(self, request: Request) -> str:
        said = [(message.role, message.text) for message in request.messages]
        return key_of(self._cache_identity, said, request.max_tokens, request.seed)

    def _cached(self, key: str) -> Reply | None:
        stored = self._cache.get(key)
        return Reply(**stored) if stored else None


def _without_users_turn(reply: Reply) -> Reply:
    """A model that does not stop goes on to write both sides. Only what comes before that is its reply."""
    found = _USERS_TURN.search(reply.text)
    return reply._replace(text=reply.text[: found.start()].strip(), wrote_users_turn=True) if found else reply
