"""One response with its context, as text: what a trained model is asked about."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from edu_dist.common.errors import UserError
from edu_dist.corpora import Dialogue, Source, read_all


class Example(NamedTuple):
    persona: Sequence[str]
    history: Sequence[str]
    response: str = ""
    candidates: Sequence[str] = ()
    speakers: Sequence[int] = ()  # of the history and the response, numbered in order of first speaking


def read_examples(sources: Sequence[Source], limit: int | None = None) -> list[Example]:
    all_examples = (example for dialogue in read_all(sources, Dialogue) for example in _examples(dialogue))
    examples = list(islice(all_examples, limit))
    if not examples:
        raise UserError(f"{', '.join(str(source.path) for source in sources)}: no usable dialogue.")
    return examples


def _examples(dialogue: Dialogue) -> Iterator[Example]:
    numbers: dict[int, int] = {}
    speakers = [numbers.setdefault(speaker, len(numbers)) for speaker in dialogue.speakers]
    for reply in dialogue.replies:
        yield Example(
            persona=reply.persona,
            history=dialogue.turns[: reply.turn],
            response=dialogue.turns[reply.turn],
            candidates=reply.candidates,
            speakers=speakers[: reply.turn + 1],
        )
