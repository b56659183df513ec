"""A chat template's control tokens, and how users' text is kept from becoming one.

A template is given the real text, with a mark inside whatever could begin a control token. The marks are taken out of
what it writes, and a control token that held one is read as text.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import tokenizers

from edu_dist.tokens import notes
from edu_dist.tokens.batch import Ids
from edu_dist.tokens.notes import NoteMarkers
from edu_dist.tokens.tokenizer import Markers, Tokenizer

# What opens and closes a model's reasoning, in the families that have it.
REASONING = {
    "<think>": "</think>",
    "[THINK]": "[/THINK]",
    "<|channel>": "<channel|>",
    "<seed:think>": "</seed:think>",
}
_MARK = "\ufdd0"  # a noncharacter, which Unicode reserves for a program's own use, and so no part of anyone's text


class Written(NamedTuple):
    """What a template wrote."""

    text: str
    marks: Sequence[int] = ()  # the place after each character of a user's that might begin a control token

    @classmethod
    def of(cls, marked: str) -> "Written":
        parts = marked.split(_MARK)
        return cls("".join(parts), list(accumulate(map(len, parts[:-1]))))


class Tokens(NamedTuple):
    ids: Ids
    spans: Ids  # (tokens, 2): each one's characters


@dataclass
class ChatTokenizer(Tokenizer):
    """Reads all text as text, and gives back a reply without markup."""

    reasoning: tuple[str, str] | None = None  # what opens and closes it

    @cached_property
    def special_ids(self) -> frozenset[int]:
        """Those that no reply may hold. Reasoning keeps its markers, or it could not be told from the reply."""
        added = self.backend.get_added_tokens_decoder().items()
        return frozenset(
            index for index, token in added if token.special and token.content not in (self.reasoning or ())
        )

    def decode(self, ids: Sequence[int]) -> str:
        text = self.backend.decode([token for token in ids if token not in self.special_ids], skip_special_tokens=False)
        return (without_reasoning(text, self.reasoning) if self.reasoning else str(text)).strip()


def without_reasoning(text: str, markers: tuple[str, str]) -> str:
    """It may be unfinished, or have been opened in the prompt."""
    opens, closes = map(re.escape, markers)
    return re.sub(f"{opens}.*?(?:{closes}|$)|^(?:(?!{opens}).)*?{closes}", "", text, flags=re.DOTALL)


class ControlTokens:
    """The tokenizer's special tokens, and any other added one that the template names, as Qwen's `<think>`."""

    def __init__(self, backend: tokenizers.Tokenizer, template: str) -> None:
        stored = json.loads(backend.to_str())
        for token in stored["added_tokens"]:
            is_markup = token["content"].startswith(("<", "[")) and len(token["content"]) > 2
            token["special"] |= is_markup and token["content"] in template
        self.names = {token["id"]: token["content"] for token in stored["added_tokens"] if token["special"]}
        definition = json.dumps(stored | {"padding": None, "truncation": None})
        self._with_control = tokenizers.Tokenizer.from_str(definition)
        self._as_text = tokenizers.Tokenizer.from_str(definition)
        self._as_text.encode_special_tokens = True
        known = [pair for pair in REASONING.items() if pair[0] in self.names.values() or pair[1] in template]
        self.reasoning = known[0] if known else None
        ids = {name: token for token, name in self.names.items()}
        can_hide_notes = {notes.OPENS, notes.CLOSES} <= ids.keys()
        self.note_markers = NoteMarkers(ids[notes.OPENS], ids[notes.CLOSES]) if can_hide_notes else None
        # Any `<` or `[`, since a template may cut a word out of a text, and so join the two halves of a token.
        others = {re.escape(name) for name in self.names.values() if not name.startswith(("<", "["))}
        self._beginnings = re.compile("|".join([r"[<\[]", *sorted(others)]))

    def tokenizer(self, name: str, end: int, looks_up: bool) -> ChatTokenizer:
        markers = Markers(start=end, separator=end, end=end, unknown=None)
        note_markers = self.note_markers if looks_up else None
        return ChatTokenizer(name, self._as_text, markers, note_markers=note_markers, reasoning=self.reasoning)

    def marked(self, value: Any) -> Any:
        """A user's text, or all the texts inside a JSON value."""
        if isinstance(value, str):
            return self._beginnings.sub(lambda found: found[0][0] + _MARK + found[0][1:], value)
        if isinstance(value, dict):
            return {self.marked(key): self.marked(item) for key, item in value.items()}
        return list(map(self.marked, value)) if isinstance(value, list) else value

    def first_in(self, text: str) -> int | None:
        """The control token that a template's own text begins with, after any spaces."""
        for token in self._with_control.encode(text, add_special_tokens=False).ids:
            if token in self.names:
                return token if text.lstrip().startswith(self.names[token]) else None
        return None

    def count(self, written: Written) -> int:
        if written.marks:
            return len(self.encode(written).ids)
        return len(self._with_control.encode_batch_fast([written.text], add_special_tokens=False)[0])

    def encode(self, written: Written) -> Tokens:
        text = written.text
        encoding = self._with_control.encode(text, add_special_tokens=False)
        tokens = list(zip(encoding.ids, encoding.offsets, strict=True))
        control = [(token, span) for token, span in tokens if token in self.names]
        own = [(token, span) for token, span in control if self._is_templates(token, span, written)]
        if len(own) < len(control):
            tokens = self._encode_between(text, own)
        ids = np.array([token for token, _ in tokens], np.int64)
        return Tokens(ids, np.array([span for _, span in tokens], np.int64).reshape(-1, 2))

    def _is_templates(self, token: int, span: tuple[int, int], written: Written) -> bool:
        """Not one that holds a mark, nor one that stands for other text, as the unknown token does."""
        first_mark = bisect_right(written.marks, span[0])
        is_marked = first_mark < len(written.marks) and written.marks[first_mark] <= span[1]
        return not is_marked and self.names[token] in written.text[span[0] : span[1]]

    def _encode_between(self, text: str, control: Sequence[tuple[int, Any]]) -> list[tuple[int, Any]]:
        """Keeps these control tokens, and reads all the rest as text."""
        tokens: list[tuple[int, Any]] = []

        def add_text(start: int, stop: int) -> None:
            encoding = self._as_text.encode(text[start:stop], add_special_tokens=False)
            spans = [(start + first, start + last) for first, last in encoding.offsets]
            tokens.extend(zip(encoding.ids, spans, strict=True))

        position = 0
        for token, (start, stop) in control:
            add_text(position, start)
            tokens.append((token, (start, stop)))
            position = stop
        add_text(position, len(text))
        return tokens
