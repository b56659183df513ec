"""A language model's chat template: from a conversation to token ids and a mask, for training and replying alike.

Each reply stands after exactly the prompt that `apply_chat_template` gives for the messages before it. Where a later
prompt begins with all of that, as with most templates, the two replies share a sequence.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edu_dist.common.errors import UserError, first_line
from edu_dist.common.hub import from_pretrained
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message
from edu_dist.tokens import notes, switches, template_text
from edu_dist.tokens.batch import Ids
from edu_dist.tokens.control import ControlTokens, Tokens, Written
from edu_dist.tokens.dialect import Dialect, writes

_SYSTEM = Message(SYSTEM, "I keep bees.")
_QUERY = Message(USER, "Any pets?")
_REPLY = Message(ASSISTANT, "42, 43.")  # which no template's filter changes
_WAY_OUT = "Give it another with model.chat_template."


@dataclass(frozen=True)
class TemplateOptions:
    text: str | None = None  # `model.chat_template`
    arguments: Mapping[str, Any] = field(default_factory=dict)  # `model.template_args`
    today: date = field(default_factory=date.today)  # some templates write it
    # Under version 1, no switch is set, and a reply is framed as it is once other turns follow it. Models and runs
    # that began with it keep it.
    version: int = 2
    lookup: bool = False  # `model.lookup`


class Transcript(NamedTuple):
    """A sequence as the model reads it, up to the last token that is learned."""

    text: str
    ids: Ids
    spans: Ids  # (tokens, 2): each token's characters
    scored: NDArray[np.bool_]  # for each token, whether it is a target
    prompt_length: int  # of its last reply
    is_cut: bool

    def learned_spans(self) -> list[tuple[int, int]]:
        """Of characters."""
        edges = np.flatnonzero(np.diff(self.scored, prepend=False, append=False)).reshape(-1, 2)
        return [(int(self.spans[start - 1, 1]), int(self.spans[stop - 1, 1])) for start, stop in edges]


class _Reply(NamedTuple):
    """The whole text up to a reply's end, with the characters that its prompt has of it."""

    written: Written
    prompt_length: int
    note_length: int  # of the hidden note after the prompt
    learns_note: bool  # not an empty one, or the model would learn to look nothing up


class Template:
    def __init__(self, location: str, options: TemplateOptions | None = None, name: str | None = None) -> None:
        self.name = name or location
        self.options = options or TemplateOptions()
        self.source = from_pretrained("AutoTokenizer", location)  # transformers' tokenizer, which an export saves
        if not hasattr(self.source, "backend_tokenizer") or len(self.source) <= len(self.source.all_special_ids):
            raise UserError(f"{self.name} has no tokenizer that the `tokenizers` library can run.")
        text = self._given_text()
        self._control = ControlTokens(self.source.backend_tokenizer, text)
        self._encode_tail = lru_cache(maxsize=64)(lambda tail: self._control.encode(Written(tail)).ids)

        self._apply(text, [_QUERY, _REPLY, _QUERY])  # a template that fails on this is refused in its own words
        text = self._with_arguments(text)
        self.looks_up = template_text.looks_up(text)
        if not writes(partial(self._apply, text), [_QUERY, _REPLY, Message(USER, "How many?")]):
            raise UserError(f"{self.name}'s chat template leaves out some of a conversation's turns. {_WAY_OUT}")
        opening, self._closing, end = self._around_a_reply(text)
        # Spaces belong to the reply's first token. Markup belongs to the prompt, so it is neither learned nor said.
        self._space = "" if opening.strip() else opening
        self._text = template_text.with_guard(template_text.with_opening(text, opening.removeprefix(self._space)))
        if not self.source.chat_template or self._text != self.source.get_chat_template():
            self.source.chat_template = self._text
        self.dialect = Dialect.of(partial(self._apply, self._text))
        self.tokenizer = self._control.tokenizer(self.name, end, self.looks_up)

        # At least what the template adds to the texts of a prompt: once, and for each message.
        self._tokens_per_prompt = max(self.prompt_length([_QUERY]), self.prompt_length([_SYSTEM, _QUERY]))
        self._tokens_per_exchange = self.prompt_length([_QUERY, _REPLY, _QUERY]) - self.prompt_length([_QUERY])

    def transcripts(self, messages: Sequence[Message], max_response_tokens: int) -> list[Transcript]:
        """The sequences that hold the learned messages. Of each, at most `max_response_tokens` are scored."""
        marked = list(map(self._marked, messages))
        groups: list[list[_Reply]] = []
        for place, message in enumerate(marked):
            if message.learned:
                reply = self._reply(marked[:place], message)
                if groups and reply.written.text[: reply.prompt_length].startswith(groups[-1][-1].written.text):
                    groups[-1].append(reply)
                else:
                    groups.append([reply])
        return [transcript for group in groups for transcript in self._tokenized(group, max_response_tokens)]

    def prompt_length(self, messages: Sequence[Message], reply: Message = _REPLY) -> int:
        """In tokens. Of the reply, only its name matters."""
        prompt = self._prompt(list(map(self._marked, messages)), self._marked(reply))
        return self._control.count(Written.of(prompt))

    def prompt_text(self, messages: Sequence[Message]) -> str:
        return Written.of(self._prompt(list(map(self._marked, messages)), _REPLY)).text

    def tokenizer_adds_bos(self) -> bool:
        """Whether transformers puts the start token before a plain text. A prompt has it only if the template does."""
        return bool(self.source.encode("a")[0] == self.source.bos_token_id)

    def engine_adds_bos(self) -> bool:
        """Whether llama.cpp and Ollama should put the start token before a prompt, in place of the template's."""
        return self.tokenizer_adds_bos() and self.prompt_text([_QUERY]).startswith(self.source.bos_token)

    def control_tokens(self) -> list[int]:
        """Those that an ordinary conversation has."""
        (*_, transcript) = self.transcripts([_SYSTEM, _QUERY, _REPLY._replace(learned=True)], max_response_tokens=99)
        return sorted(self._control.names.keys() & set(transcript.ids.tolist()))

    def reply_length(self, text: str) -> int:
        """In tokens, with its end."""
        return self._control.count(Written.of(self._space + self._control.marked(text) + self._closing))

    def most_tokens(self, messages: Sequence[Message]) -> float:
        """A bound on `prompt_length` that takes no tokenizing: no token is shorter than a byte."""
        if any(message.tool_fields for message in messages):
            return math.inf
        texts = sum(len(message.text.encode()) + len(message.name.encode()) for message in messages)
        return self._tokens_per_prompt + len(messages) * self._tokens_per_exchange + texts

    def most_reply_tokens(self, text: str) -> int:
        """The same for `reply_length`."""
        return 1 + len(f"{self._space}{text}{self._closing}".encode())

    def _marked(self, message: Message) -> Message:
        marked = self._control.marked
        text = marked(message.text.strip())
        if message.lookup:
            message = message._replace(lookup=marked(message.lookup.strip()))
        if message.name or message.tool_fields:
            return message._replace(text=text, name=marked(message.name), tool_fields=marked(message.tool_fields))
        return message if text == message.text else message._replace(text=text)

    def _prompt(self, earlier: Sequence[Message], reply: Message) -> str:
        prompt = self._apply(self._text, self.dialect.acceptable(earlier))
        label = self.dialect.label(reply)
        return f"{prompt}{self._space}{label}" if label else prompt

    def _reply(self, earlier: Sequence[Message], reply: Message) -> _Reply:
        prompt = self._prompt(earlier, reply)
        space = " " if self.dialect.label(reply) else self._space
        note = notes.written(reply.lookup) if self.looks_up else ""  # which no later prompt holds
        written = Written.of(f"{prompt}{space}{note}{reply.text}{self._closing}")
        return _Reply(written, len(Written.of(prompt).text), len(Written.of(note).text), bool(reply.lookup))

    def _tokenized(self, replies: Sequence[_Reply], max_response_tokens: int) -> list[Transcript]:
        """One sequence, unless a reply changes how the end of its prompt is split into tokens."""
        tokens = self._control.encode(replies[-1].written)
        if all(self._keeps_prompt(tokens, reply) for reply in replies):
            return [_transcript(tokens, replies, max_response_tokens)]
        return [_transcript(self._encode_apart(reply), [reply], max_response_tokens) for reply in replies]

    def _keeps_prompt(self, tokens: Tokens, reply: _Reply) -> bool:
        """What stands before a control token is split without regard to what follows, so the rest is compared."""
        stop = _tokens_before(tokens, reply.prompt_length)
        start = stop - 1
        while start > 0 and tokens.ids[start] not in self._control.names:
            start -= 1
        first = int(tokens.spans[start, 0]) if start > 0 else 0
        marks = [mark - first for mark in reply.written.marks if first < mark <= reply.prompt_length]
        tail = reply.written.text[first : reply.prompt_length]
        alone = self._control.encode(Written(tail, marks)).ids if marks else self._encode_tail(tail)
        return np.array_equal(alone, tokens.ids[start:stop])

    def _encode_apart(self, reply: _Reply) -> Tokens:
        text, marks = reply.written
        edge = reply.prompt_length
        prompt = self._control.encode(Written(text[:edge], marks))
        # After a control token, since some tokenizers put a space before the start of a text.
        lead = self._control.names[self.tokenizer.markers.end]
        shift = edge - len(lead)
        rest = self._control.encode(Written(lead + text[edge:], [mark - shift for mark in marks if mark > edge]))
        ids = np.concatenate([prompt.ids, rest.ids[1:]])
        return Tokens(ids, np.concatenate([prompt.spans, rest.spans[1:] + shift]))

    def _given_text(self) -> str:
        if self.options.text:
            return template_text.without_additions(template_text.chosen(self.options.text))
        if self.source.chat_template:
            return template_text.without_additions(self.source.get_chat_template())
        if self.source.eos_token is None:
            raise UserError(f"{self.name} has no chat template, and no end token for a plain one. Use another model.")
        return "{{ bos_token }}" + template_text.PLAIN if self.tokenizer_adds_bos() else template_text.PLAIN

    def _with_arguments(self, text: str) -> str:
        """The user's, and the switches for reasoning. An export's template has its switches already."""
        arguments, prompt = dict(self.options.arguments), partial(self._apply, text, [_QUERY])
        may_look_up = self.options.lookup and self._control.note_markers and not template_text.looks_up(text)
        if may_look_up and (turned_on := switches.turning_on(prompt)):
            return template_text.with_arguments(template_text.with_lookup(text), turned_on | arguments)
        if self.options.version == 1 or template_text.has_arguments(text):
            return template_text.with_arguments(text, arguments)
        return template_text.with_arguments(text, switches.turning_off(prompt) | arguments)

    def _around_a_reply(self, text: str) -> tuple[str, str, int]:
        """What stands between the prompt and a reply; what follows the reply, up to its end token; and that token."""
        prompt = self._apply(text, [_QUERY])
        in_history = self._apply(text, [_QUERY, _REPLY, _QUERY])
        as_last = self._apply(text, [_QUERY, _REPLY], add_generation_prompt=False)
        forms = [each.partition(_REPLY.text) for each in (as_last, in_history) if _REPLY.text in each]
        forms = forms[-1:] if self.options.version == 1 else forms

        before = forms[0][0] if forms else ""
        opening = before.removeprefix(prompt) if before.startswith(prompt) else ""
        if self._control.reasoning:
            opens, closes = self._control.reasoning
            since_query = (prompt + opening).rpartition(_QUERY.text)[2]
            if since_query.rfind(opens) > since_query.rfind(closes):  # the template has no switch, and leaves it open
                opening += f"\n{closes}\n\n" if since_query.endswith("\n") else closes

        for after in [*(after for *_, after in forms), self.source.eos_token or ""]:
            if (end := self._control.first_in(after)) is not None:
                name = self._control.names[end]
                return opening, after.partition(name)[0] + name, end
        raise UserError(f"no token ends a reply in {self.name}'s chat template. {_WAY_OUT}")

    def _apply(self, text: str, messages: Sequence[Message], **options: Any) -> str:
        conversation = list(map(_as_dict, messages))
        options = {"add_generation_prompt": True} | options
        text = template_text.on_day(text, self.options.today)
        try:
            return str(self.source.apply_chat_template(conversation, chat_template=text, tokenize=False, **options))
        except Exception as error:  # a template may raise anything
            raise UserError(f"{self.name}'s chat template fails: {first_line(error)}. {_WAY_OUT}") from error


def _as_dict(message: Message) -> dict[str, Any]:
    written: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.name:
        written["name"] = message.name
    if message.tool_fields:
        written |= message.tool_fields
    return written


def _tokens_before(tokens: Tokens, character: int) -> int:
    return int(np.count_nonzero(tokens.spans[:, 1] <= character))


def _transcript(tokens: Tokens, replies: Sequence[_Reply], max_response_tokens: int) -> Transcript:
    scored = np.zeros(len(tokens.ids), bool)
    is_cut = False
    for reply in replies:
        prompt_length = _tokens_before(tokens, reply.prompt_length)
        start = _tokens_before(tokens, reply.prompt_length + reply.note_length)
        stop = int(np.count_nonzero(tokens.spans[:, 0] < len(reply.written.text)))
        is_cut |= stop - start > max_response_tokens
        stop = min(stop, start + max_response_tokens)
        scored[prompt_length if reply.learns_note else start : stop] = True
    text = replies[-1].written.text[: tokens.spans[stop - 1, 1]]
    return Transcript(text, tokens.ids[:stop], tokens.spans[:stop], scored[:stop], prompt_length, is_cut)
