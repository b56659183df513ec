"""Examples as text, and their way to token ids, for everything that uses a trained model."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from edu_dist.batch import NO_IDS, Row
from edu_dist.corpora import Dialogue, Source, read_all
from edu_dist.errors import UserError
from edu_dist.tokenizer import Tokenizer

T = TypeVar("T")


class Example(NamedTuple):
    persona: Sequence[str]
    history: Sequence[str]
    response: str = ""
    candidates: Sequence[str] = ()
    speakers: Sequence[int] = ()  # of the history and the response, numbered in order of first speaking


def read_examples(sources: Sequence[Source], limit: int | None = None) -> list[Example]:
    examples = list(islice((each for dialogue in read_all(sources, Dialogue) for each in _examples(dialogue)), limit))
    if not examples:
        raise UserError(f"{', '.join(str(source.path) for source in sources)}: no usable dialogue.")
    return examples


def _examples(dialogue: Dialogue) -> Iterator[Example]:
    numbers: dict[int, int] = {}
    speakers = [numbers.setdefault(speaker, len(numbers)) for speaker in dialogue.speakers]
    for turn, persona, candidates, _ in dialogue.replies:
        yield Example(persona, dialogue.turns[:turn], dialogue.turns[turn], candidates, speakers[: turn + 1])


def encode(tokenizer: Tokenizer, examples: Sequence[Example]) -> list[Row]:
    texts = list({text: None for each in examples for text in (*each.persona, *each.history, each.response)})
    encoded = tokenizer.encode([text.strip() for text in texts])
    ids = {text: np.array(tokens, np.int64) for text, tokens in zip(texts, encoded, strict=True)}
    return [
        Row(
            persona=np.concatenate([NO_IDS, *(ids[sentence] for sentence in each.persona)]),
            history=[ids[turn] for turn in each.history],
            response=ids[each.response],
            speakers=np.array(each.speakers, np.int64),
        )
        for each in examples
    ]


def count_cut(tokenizer: Tokenizer, cuts: Callable[[Row], bool], examples: Sequence[Example]) -> int:
    return sum(cuts(row) for batch in batched(examples, 1024) for row in encode(tokenizer, batch))


def with_persona(examples: Sequence[Example], which: str) -> list[Example]:
    """`own`, `none`, or `wrong`: another example's, drawn with a fixed seed."""
    if which != "wrong":
        return [each if which == "own" else each._replace(persona=()) for each in examples]
    personas = list({frozenset(each.persona): each.persona for each in examples if each.persona}.values())
    if len(personas) < 2:
        raise UserError("a wrong persona needs at least two different personas in the data.")
    draw, changed = random.Random(0), []
    for example in examples:
        other = next(persona for persona in draw.sample(personas, 2) if set(persona) != set(example.persona))
        changed.append(example._replace(persona=other))
    return changed


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    items = iter(items)
    while batch := list(islice(items, size)):
        yield batch
