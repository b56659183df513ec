"""A client of OpenAI's chat interface: llama.cpp, vLLM, Ollama, `edu-dist serve`, or a hosted service."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.pool import ThreadPool
from pathlib import Path

from edu_dist.common.console import say, warn
from edu_dist.common.errors import UserError
from edu_dist.corpora.records import SYSTEM, Message
from edu_dist.inference.client import REASONING_TOKENS, Client, Reply, Request
from edu_dist.inference.completions import GREETING, Completion, Completions
from edu_dist.inference.connection import Connection, StatusError
from edu_dist.inference.keys import Role
from edu_dist.text import prose

_MAY_BE_ABOUT_THE_PROMPT = (400, 403, 413, 422, 451)  # statuses


class Endpoint(Client):
    def __init__(self, name: str, cache: Path | None, concurrency: int, role: Role) -> None:
        """`name` is `URL` or `URL#MODEL`."""
        url, _, self._named_model = name.partition("#")
        self._connection = Connection(url, role)
        super().__init__(name, cache)
        self._completions = Completions(self._connection, self._named_model)
        self._concurrency = concurrency
        self._reasons: bool | None = None  # whether the model reasons before it replies, once that is known
        self._finding_out = threading.Lock()
        self._has_warned_of_context = False

    def check(self) -> None:
        if self._completions.model != self._named_model:  # it has just been listed
            return
        try:
            self._connection.send("models")
        except StatusError:  # a server need not list its models, and some list them only under a header of their own
            self._completions.create(GREETING)

    def close(self) -> None:
        self._connection.close()

    @property
    def identity(self) -> str:
        return self.name

    @property
    def _cache_identity(self) -> str:
        return f"{self._connection.url}#{self._completions.model}"

    def _generate(self, requests: Sequence[Request]) -> Iterator[dict[int, Reply]]:
        """After a failure no further request is sent, and the replies that are under way are still kept."""
        stopping = self._connection.stopping = threading.Event()
        failures = []

        def reply_to(index: int) -> dict[int, Reply]:
            try:
                return {} if stopping.is_set() else {index: self._reply(requests[index])}
            except UserError as error:
                failures.append(error)
                stopping.set()
                return {}

        # Unlike an executor's, this pool's threads are not waited for at exit, so Ctrl-C ends the command at once.
        with ThreadPool(min(self._concurrency, len(requests))) as pool:
            try:
                yield from filter(None, pool.imap_unordered(reply_to, range(len(requests))))
            finally:
                stopping.set()
                self._connection.stopping = threading.Event()
        if failures:
            raise failures[0]

    def _reply(self, request: Request) -> Reply:
        try:
            completion = self._past_reasoning(request)
        except StatusError as error:
            if error.status not in _MAY_BE_ABOUT_THE_PROMPT:
                raise
            self._completions.create(GREETING)  # it raises if the fault is the key's or the model's
            return Reply("", "refused", detail=" ".join(error.said.split())[:200])
        if completion.is_filtered:
            return Reply("", "filtered")
        if completion.is_cut and not completion.text:
            return Reply("", "unfinished_reasoning")
        if self._has_dropped_turns(request, completion.prompt_tokens):
            return Reply("", "turns_dropped")
        return Reply(completion.text, prompt_tokens=completion.prompt_tokens)

    def _past_reasoning(self, request: Request) -> Completion:
        """A model that reasons although it is asked not to gets more tokens for that."""
        if not self._reasons:
            completion = self._completions.create(request)
            if not completion.is_cut or not self._is_cut_by_reasoning(request, completion):
                return completion
        for more in REASONING_TOKENS:
            completion = self._completions.create(request._replace(max_tokens=request.max_tokens + more))
            if not completion.is_cut or (completion.text and completion.has_reasoned):
                return completion
        return completion._replace(text="")

    def _is_cut_by_reasoning(self, request: Request, cut: Completion) -> bool:
        """Reasoning that the template opened shows only by its end. So the first reply that is cut gets to its end."""
        with self._finding_out:
            is_known = self._reasons
            if cut.has_reasoned or not cut.text:
                self._reasons = True
            elif self._reasons is None:
                self._reasons = False
                with suppress(StatusError):  # its context may have no room for that
                    longer = request._replace(max_tokens=request.max_tokens + REASONING_TOKENS[0])
                    self._reasons = self._completions.create(longer).has_reasoned
            if self._reasons and not is_known:
                say(f"{self.name} reasons before it replies, and gets up to {REASONING_TOKENS[-1]:,} tokens for that.")
            return bool(self._reasons)

    def _has_dropped_turns(self, request: Request, prompt_tokens: int) -> bool:
        """Past its context Ollama drops the oldest text, and says so only by its count of the prompt's tokens.

        A count that seems too low is put to the test: it stays the same without that text only if it was not read.
        """
        if not 0 < prompt_tokens < self._fewest_tokens(request):
            return False
        shorter = Request(_without_oldest_text(request.messages), max_tokens=GREETING.max_tokens)
        if self._completions.create(shorter).prompt_tokens != prompt_tokens:
            return False
        if self._completions.create(GREETING).prompt_tokens == prompt_tokens:  # this server does not count
            return False
        if not self._has_warned_of_context:
            self._has_warned_of_context = True
            warn(
                f"{self.name} read only {prompt_tokens:,} tokens of a longer prompt. Such replies do not count. "
                "Give the server a longer context: for Ollama, set OLLAMA_CONTEXT_LENGTH."
            )
        return True

    def _fewest_tokens(self, request: Request) -> int:
        """A token for each word; and for a conversation, that many more than it had an exchange ago."""
        words = [len(prose.words(message.text)) for message in request.messages]
        earlier = self._cached(self._key(request._replace(messages=request.messages[:-2])))
        return earlier.prompt_tokens + sum(words[-2:]) if earlier else sum(words)


def _without_oldest_text(messages: Sequence[Message]) -> list[Message]:
    """The first exchange, or if there is none, the first words."""
    first = int(messages[0].role == SYSTEM)
    if len(messages) > first + 2:
        return [*messages[:first], *messages[first + 2 :]]
    text = messages[0].text
    return [messages[0]._replace(text=text[min(len(text) // 2, 100) :]), *messages[1:]]
