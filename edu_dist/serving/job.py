"""One request while it is decoded: from tokens to pieces of text that will not change."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple

from edu_dist.corpora.persona_file import with_additions
from edu_dist.decoding.rules import Rules
from edu_dist.decoding.search import seeded_copies
from edu_dist.decoding.streaming import Reply
from edu_dist.export.bundle import Bundle
from edu_dist.inference.generation import Generator
from edu_dist.judges.checking import Checked, CheckedGenerator
from edu_dist.judges.judge import Judge
from edu_dist.serving.requests import ChatRequest

FinishReason = Literal["stop", "length"]
# Word pieces are joined by looking ahead: "i ' m" becomes "i'm" only with its third token.
_LOOK_AHEAD = 2


class Piece(NamedTuple):
    choice: int
    delta: dict[str, Any]  # as in a chunk


@dataclass
class Choice:
    text: str = ""
    sent: int = 0  # characters
    tokens: int = 0
    finish_reason: FinishReason | None = None
    replaced: bool = False  # by the checker
    contradicts: list[str] = field(default_factory=list)  # the persona's sentences, by the checker


class _Ended(Exception):
    """Nobody waits for the job any more."""


class Job:
    """The scheduler's threads fill it. `send` hands each piece to the request's own task, and None at the end.

    Under a checker, what the model writes first is a draft, which only a client that asks for it is sent.
    """

    def __init__(
        self, request: ChatRequest, served: Bundle, checker: Judge | None, send: Callable[[Piece | None], None]
    ) -> None:
        self.served = served
        self.decoder = request.decoder or served.provenance.replier
        self._example = with_additions(served.in_character(request.example()), request.additions)
        self._truncation = truncation = served.model.truncation.for_request(
            served.tokenizer, self._example, request.length
        )
        options = request.options(truncation.longest_reply)
        self._generator = Generator(served, options, self.decoder, truncation=truncation)
        self._checked = CheckedGenerator(self._generator, checker)
        (self._row,) = truncation.rows(served.tokenizer, [self._example])
        self.prompt_tokens = len(truncation.context_ids(self._row))
        self.choices = [Choice() for _ in range(request.n)]
        self.has_ended = False
        self.error: Exception | None = None
        self._longest = min(
            self._generator.search.max_new_tokens or truncation.max_response_tokens - 1, truncation.longest_reply
        )
        self._stops = request.stop
        self.is_checked = checker is not None
        self._streams_draft = request.stream_draft
        self._send = send

    @property
    def goes_token_by_token(self) -> bool:
        """A beam search, or a decoder that rewrites, has no token before it has them all."""
        return self._generator.search.num_beams == 1 and not self.served.model.decoders[self.decoder].rewrites

    @property
    def is_written(self) -> bool:
        return all(choice.finish_reason for choice in self.choices)

    def replies(self) -> list[Reply]:
        """For a stream, which fills the choices through them."""
        search = self._generator.search
        rules = Rules(self.served.model, self.served.tokenizer, [self._row], search, self._truncation)
        rows = seeded_copies([self._row], search, len(self.choices))
        return [Reply(row, rules, search, partial(self._advance, index)) for index, row in enumerate(rows)]

    def write_whole(self) -> None:
        """In place of a stream."""
        (texts,) = self._generator([self._example])
        for index, text in enumerate(texts):
            self.choices[index] = self._choice_of(text)
            self._send_text(index, len(self.choices[index].text), is_draft=self.is_checked)

    def finish(self) -> None:
        """Once it is written. A checker may reorder or replace the choices."""
        if self.is_checked:
            with suppress(_Ended):
                self._check()
        self.end()

    def end(self, error: Exception | None = None) -> None:
        if not self.has_ended:
            self.error, self.has_ended = error, True
            self._send(None)

    def _advance(self, index: int, reply: Sequence[int], is_finished: bool) -> bool:
        choice = self.choices[index]
        tokenizer = self.served.tokenizer
        self._set(choice, tokenizer.decode(reply), len(reply) - tokenizer.note_length(reply), is_finished)
        settled = len(choice.text) if choice.finish_reason else self._settled(reply, choice.text)
        self._send_text(index, settled, is_draft=self.is_checked)
        return not (choice.finish_reason or self.has_ended)

    def _check(self) -> None:
        drafts = {choice.text: choice for choice in self.choices}
        (replies,) = self._checked.check([self._example], [[each.text for each in self.choices]], self._mark_drafts)
        for index, reply in enumerate(replies):
            choice = drafts.get(reply.text) or self._choice_of(reply.text)
            self.choices[index] = replace(choice, sent=0, replaced=reply.replaced, contradicts=list(reply.contradicts))
            self._send_text(index, len(choice.text), is_draft=False)

    def _mark_drafts(self, verdicts: list[list[Checked]]) -> None:
        """Before the search for substitutes, which takes long."""
        if self.has_ended:
            raise _Ended
        for index, draft in enumerate(verdicts[0] if self._streams_draft else ()):
            self._send(Piece(index, {"draft_contradicts": list(draft.contradicts)}))

    def _choice_of(self, text: str) -> Choice:
        choice = Choice()
        self._set(choice, text, min(len(self.served.tokenizer.encode([text])[0]), self._longest), is_finished=True)
        return choice

    def _set(self, choice: Choice, text: str, tokens: int, is_finished: bool) -> None:
        stop = min((place for stop in self._stops if (place := text.find(stop)) >= 0), default=None)
        choice.text = text[:stop]
        choice.tokens = tokens
        if stop is not None or is_finished:
            choice.finish_reason = "length" if stop is None and tokens >= self._longest else "stop"

    def _settled(self, reply: Sequence[int], text: str) -> int:
        """How many characters of the text no later token can change, or make part of a stop sequence."""
        tokenizer = self.served.tokenizer
        if not tokenizer.byte_level:
            earlier = [tokenizer.decode(reply[:-back]) for back in range(1, _LOOK_AHEAD + 1)]
            text = os.path.commonprefix([text, *earlier])  # noqa: RUF071  # these are no paths
        text = text.rstrip("\ufffd")  # the first bytes of a character
        begun = (n for stop in self._stops for n in range(1, len(stop)) if text.endswith(stop[:n]))
        return len(text) - max(begun, default=0)

    def _send_text(self, index: int, length: int, is_draft: bool) -> None:
        choice = self.choices[index]
        if length > choice.sent and (self._streams_draft or not is_draft):
            self._send(Piece(index, {"draft" if is_draft else "content": choice.text[choice.sent : length]}))
            choice.sent = length
