"""One request while it is decoded: from tokens to pieces of text that will not change."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from edu_dist.decoding.search import seeded_copies
from edu_dist.serving.requests import ChatRequest
from edu_dist.trained.bundle import Bundle
from edu_dist.trained.checking import Checked
from edu_dist.trained.judge import Judge
from edu_dist.trained.replier import Replier

FinishReason = Literal["stop", "length"]
# Word pieces are joined by looking ahead: "i ' m" becomes "i'm" only with its third token.
_LOOK_AHEAD = 2


class Piece(NamedTuple):
    choice: int
    text: str


@dataclass
class Choice:
    text: str = ""
    sent: int = 0  # characters
    tokens: int = 0
    finish_reason: FinishReason | None = None
    replaced: bool = False  # by the checker
    contradicts: list[str] = field(default_factory=list)  # the persona's sentences, by the checker


class Job:
    """The scheduler's thread fills it. `send` hands each piece to the request's own task, and None at the end."""

    def __init__(
        self, request: ChatRequest, loaded: Bundle, checker: Judge | None, send: Callable[[Piece | None], None]
    ) -> None:
        self.loaded = loaded
        self.example = loaded.in_character(request.example())
        self.decoder = request.decoder or loaded.provenance.replier
        options = request.options(loaded.model.framing.longest_reply)
        self.replier = Replier(loaded, options, self.decoder, check_with=checker)
        (row,) = loaded.rows([self.example])
        self.rows = seeded_copies([row], self.replier.search, request.n)
        self.prompt_tokens = len(loaded.model.framing.context_ids(row))
        self.choices = [Choice() for _ in range(request.n)]
        self.created = time.monotonic()
        self.is_cancelled = False
        self.error: Exception | None = None
        self._longest = self.replier.search.max_new_tokens or loaded.model.framing.response_cap - 1
        self._stops = request.stop
        self._checker = checker
        self._send = send
        self._is_finished = False

    @property
    def goes_token_by_token(self) -> bool:
        """A beam search, or a decoder that rewrites, has no token before it has them all."""
        return self.replier.search.num_beams == 1 and not self.loaded.model.decoders[self.decoder].rewrites

    def is_wanted(self, index: int) -> bool:
        return not self.is_cancelled and self.choices[index].finish_reason is None

    def advance(self, index: int, reply: Sequence[int], is_finished: bool) -> None:
        if not self.is_wanted(index):
            return
        choice = self.choices[index]
        self._set(choice, self.loaded.tokenizer.decode(reply), len(reply), is_finished)
        if not self._checker:  # which may yet replace the reply
            self._send_up_to(index, len(choice.text) if choice.finish_reason else self._settled(reply, choice.text))
        if all(each.finish_reason for each in self.choices):
            texts = [each.text for each in self.choices]
            self.finish(self.replier.check([self.example], [texts])[0])

    def finish(self, replies: Sequence[Checked]) -> None:
        """With the final replies, which a checker may have reordered or replaced."""
        known = {choice.text: choice for choice in self.choices if choice.finish_reason}
        for index, (text, replaced, contradicts, _) in enumerate(replies):
            if text != self.choices[index].text or not self.choices[index].finish_reason:
                tokens = known[text].tokens if text in known else len(self.loaded.tokenizer.encode([text])[0])
                self.choices[index] = Choice()
                self._set(self.choices[index], text, min(tokens, self._longest), is_finished=True)
            self.choices[index].replaced = replaced
            self.choices[index].contradicts = list(contradicts)
            self._send_up_to(index, len(self.choices[index].text))
        self._is_finished = True
        self._send(None)

    def fail(self, error: Exception) -> None:
        if not self._is_finished:
            self.error = error
            self._send(None)

    def _set(self, choice: Choice, text: str, tokens: int, is_finished: bool) -> None:
        stop = min((place for stop in self._stops if (place := text.find(stop)) >= 0), default=None)
        choice.text = text[:stop]
        choice.tokens = tokens
        if stop is not None or is_finished:
            choice.finish_reason = "length" if stop is None and tokens >= self._longest else "stop"

    def _settled(self, reply: Sequence[int], text: str) -> int:
        """How many characters of the text no later token can change, or make part of a stop sequence."""
        tokenizer = self.loaded.tokenizer
        if not tokenizer.byte_level:
            earlier = [tokenizer.decode(reply[:-back]) for back in range(1, _LOOK_AHEAD + 1)]
            text = os.path.commonprefix([text, *earlier])  # noqa: RUF071  # these are no paths
        text = text.rstrip("\ufffd")  # the first bytes of a character
        begun = (n for stop in self._stops for n in range(1, len(stop)) if text.endswith(stop[:n]))
        return len(text) - max(begun, default=0)

    def _send_up_to(self, index: int, length: int) -> None:
        choice = self.choices[index]
        if length > choice.sent:
            self._send(Piece(index, choice.text[choice.sent : length]))
            choice.sent = length
