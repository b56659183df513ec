"""Using an exported model from Python."""

import os
import reprlib
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from edu_dist.common.errors import UserError
from edu_dist.common.wording import precision_name
from edu_dist.corpora.examples import Example
from edu_dist.export import bundle
from edu_dist.inference.generation import Generator
from edu_dist.judges.chat_judge import open_judge
from edu_dist.judges.checking import CheckedGenerator
from edu_dist.nn.precision import DTYPES, INT8


def load(path: str | os.PathLike[str], precision: str = "auto") -> "DialogueModel":
    """Open a run's `model/` or transformers' chat model: a folder or a Hub name. A bad one raises `ValueError`."""
    if precision_name(precision) not in ("auto", *DTYPES, INT8):
        raise UserError(f"precision={precision!r}: it is auto, {', '.join(DTYPES)} or {INT8}.")
    return DialogueModel(bundle.load_dialogue_model(os.fspath(path), precision_name(precision)))


class DialogueModel:
    """`persona` is a list of sentences. `history` is a list of turns, whose last is the query. Either may be empty."""

    def __init__(self, loaded: bundle.Bundle) -> None:
        self._bundle = loaded
        self._open_judge = lru_cache(maxsize=1)(open_judge)

    def reply(self, persona: Sequence[str] = (), history: Sequence[str] = (), **options: Any) -> str:
        """The best reply. `options` are `edu-dist generate`'s decoding flags, such as `consistent=True`."""
        decoder, consistent, name = (options.pop(key, None) for key in ("decoder", "consistent", "checker"))
        if consistent not in (None, False, True):
            raise UserError(f"consistent={consistent!r}: it is True or False. A judge goes under checker.")
        is_checked = bool(name) if consistent is None else consistent
        judge = self._open_judge(os.fspath(name) if name else None) if is_checked else None
        generator = CheckedGenerator(Generator(self._bundle, options, decoder), judge)
        return generator([self._example(persona, history, "")])[0][0].text

    def score(self, persona: Sequence[str], history: Sequence[str], response: str) -> dict[str, list[float]]:
        """For each trained decoder, the log-probability of each of the response's tokens, and then of its end."""
        rows = self._bundle.rows([self._example(persona, history, response)])
        losses = self._bundle.model.token_losses(rows, self._bundle.provenance.trained_decoders)
        return {name: (-each).tolist() for name, each in losses.items()}

    def _example(self, persona: Sequence[str], history: Sequence[str], response: str) -> Example:
        example = Example(_texts(persona, "persona"), _texts(history, "history"), _text(response, "the response"))
        example = self._bundle.in_character(example)
        truncation = self._bundle.model.truncation
        if self._bundle.count_cut([example]):
            warnings.warn(f"{truncation.describe_limits()}, as in training", stacklevel=3)
        return example


def _texts(given: object, name: str) -> list[str]:
    """A single text stands for a list of one, and None for an empty one. An iterator is read once."""
    if given is None or isinstance(given, str):
        return [] if given is None else [_text(given, name)]
    if not isinstance(given, Iterable) or isinstance(given, Mapping | bytes):
        raise UserError(f"{name} must be a list of texts, not a {type(given).__name__}.")
    return [_text(item, f"{name}[{index}]") for index, item in enumerate(given)]


def _text(given: object, name: str) -> str:
    if not isinstance(given, str):
        raise UserError(f"{name} must be text, not {reprlib.repr(given)}.")
    try:
        given.encode()
    except UnicodeEncodeError:
        raise UserError(f"{name} holds half of a surrogate pair, which is no character.") from None
    return given
