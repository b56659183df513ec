"""One response with its context, as text: what a trained model is asked about."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar, overload

from edu_dist.common.errors import UserError
from edu_dist.corpora import Dialogue, Source, read_all
from edu_dist.corpora.fields.personas import lines
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message

T = TypeVar("T")


class Example(NamedTuple):
    persona: Sequence[str]
    history: Sequence[str]
    response: str = ""
    candidates: Sequence[str] = ()
    speakers: Sequence[int] = ()  # of the history and the response, numbered in order of first speaking
    messages: Sequence[Message] = ()  # the same, whole, with the response last; empty if the fields above say it all
    origin: str = ""  # its file and line
    dialogue: int = 0  # which of those that were read
    support: Sequence["Example"] = ()  # from its persona's other dialogues, for a model that is fitted to those

    @classmethod
    def of_prompt(cls, messages: Sequence[Message]) -> "Example":
        """What the assistant is to reply to. Only roles, texts and names are read."""
        persona = tuple(line for message in messages if message.role == SYSTEM for line in lines(message.text))
        numbered = [Message(each.role, each.text, int(each.role != USER), name=each.name) for each in messages]
        return next(examples_of(Dialogue([*numbered, Message(ASSISTANT, "", 1, learned=True, persona=persona)])))

    def conversation(self) -> list[Message]:
        """As a chat model reads it. The last message is the response."""
        if self.messages:
            *earlier, last = self.messages
            return [*earlier, last._replace(text=self.response)]
        persona = tuple(filter(None, map(str.strip, self.persona)))
        dialogue = Dialogue.of_turns(
            [*self.history, self.response], {len(self.history): persona}, self.speakers or None
        )
        return dialogue.views()[0].messages

    def with_persona(self, persona: Sequence[str]) -> "Example":
        """In place of its own, and of every system message."""
        if not self.messages:
            return self._replace(persona=persona)
        opening = [Message(SYSTEM, "\n".join(persona))] if persona else []
        turns = [message for message in self.messages if message.role != SYSTEM]
        return self._replace(persona=persona, messages=[*opening, *turns])

    def __repr__(self) -> str:
        """Of the first five fields: stored evaluations hold a hash of it."""
        return f"Example({', '.join(f'{name}={getattr(self, name)!r}' for name in self._fields[:5])})"


def dialogues_of(examples: Iterable[Example]) -> list[int]:
    return [example.dialogue for example in examples]


def read_examples(sources: Sequence[Source], limit: int | None = None) -> list[Example]:
    return list(stream_examples(sources, limit))


def stream_examples(sources: Sequence[Source], limit: int | None = None) -> Iterator[Example]:
    """Reads one dialogue at a time, and no further than the last example asked for."""
    dialogues = enumerate(read_all(sources, Dialogue))
    examples = (example for number, dialogue in dialogues for example in examples_of(dialogue, number))
    empty = True
    for example in islice(examples, limit):
        empty = False
        yield example
    if empty:
        raise UserError(f"{', '.join(str(source.path) for source in sources)}: no usable dialogue.")


def examples_of(dialogue: Dialogue, number: int = 0) -> Iterator[Example]:
    numbers: dict[int, int] = {}
    speakers = [numbers.setdefault(message.speaker, len(numbers)) for message in dialogue.spoken]
    turns = dialogue.turns
    seen = {place: _Prefix(view.messages, own + 1) for view in dialogue.views() for place, own in view.replies.items()}
    for turn, place, message in dialogue.pairs:
        yield Example(
            persona=message.persona,
            history=_Prefix(turns, turn),
            response=message.text,
            candidates=message.candidates,
            speakers=_Prefix(speakers, turn + 1),
            messages=seen[place],
            origin=dialogue.origin,
            dialogue=number,
        )


class _Prefix(Sequence[T]):
    """`items[:length]` without the copy. With a copy for each example, a dialogue takes the square of its length."""

    def __init__(self, items: list[T], length: int) -> None:
        self._items = items
        self._length = min(length, len(items))

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        return islice(self._items, self._length)

    @overload
    def __getitem__(self, index: int) -> T: ...

    @overload
    def __getitem__(self, index: slice) -> list[T]: ...

    def __getitem__(self, index: int | slice) -> T | list[T]:
        positions = range(self._length)
        if isinstance(index, slice):
            return [self._items[position] for position in positions[index]]
        return self._items[positions[index]]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | _Prefix) and list(self) == list(other)

    def __repr__(self) -> str:
        """That of a list: stored evaluations hold a hash of it."""
        return repr(list(self))
