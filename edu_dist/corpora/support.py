"""A persona's other dialogues, to which a meta-learned model is fitted before it is scored on one."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from edu_dist.corpora.examples import Example

MOST_DIALOGUES = 10
Pair = TypeVar("Pair")


def support_for(
    own: Sequence[Pair], dialogues: Iterable[Sequence[Pair]], exchange: Callable[[Pair], Hashable]
) -> list[Pair]:
    """The pairs of the first dialogues that share no exchange with `own`: neither it, nor a copy or a window of it."""
    scored = set(map(exchange, own))
    others = (dialogue for dialogue in dialogues if scored.isdisjoint(map(exchange, dialogue)))
    return [pair for dialogue in islice(others, MOST_DIALOGUES) for pair in dialogue]


def with_support(given: Iterable[Example], data: Iterable[Example]) -> Iterator[Example]:
    """`given` may have other personas than they have in `data`, as a control."""
    by_persona: dict[frozenset[str], dict[int, list[Example]]] = defaultdict(lambda: defaultdict(list))
    by_dialogue: dict[int, list[Example]] = defaultdict(list)
    for example in data:
        by_dialogue[example.dialogue].append(example)
        if example.persona:
            by_persona[frozenset(example.persona)][example.dialogue].append(example)

    found: dict[tuple[frozenset[str], int], list[Example]] = {}
    for example in given:
        persona, dialogue = key = frozenset(example.persona), example.dialogue
        if key not in found:
            found[key] = support_for(by_dialogue[dialogue], by_persona[persona].values(), _exchange)
        yield example._replace(support=found[key])


def _exchange(example: Example) -> Hashable:
    return tuple(example.history[-1:]), example.response
