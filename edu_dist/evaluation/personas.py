"""The controls that give a model no persona, or the wrong one."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence

from edu_dist.common.errors import UserError
from edu_dist.corpora.examples import Example


def with_persona(examples: Sequence[Example], which: str) -> list[Example]:
    """`own`; `none`; `wrong`, which is another example's, drawn with a fixed seed; or the text of one for all."""
    return list(stream_with_persona(lambda: examples, which))


def stream_with_persona(read: Callable[[], Iterable[Example]], which: str) -> Iterator[Example]:
    """`read` gives the examples from the top. `wrong` calls it twice, since it draws from all of their personas."""
    if which == "own":
        yield from read()
    elif which == "none":
        yield from (example.with_persona(()) for example in read())
    elif which != "wrong":
        yield from (example.with_persona([which]) for example in read())
    else:
        personas = list({frozenset(each.persona): each.persona for each in read() if each.persona}.values())
        yield from _with_wrong_persona(read(), personas)


def _with_wrong_persona(examples: Iterable[Example], personas: Sequence[Sequence[str]]) -> Iterator[Example]:
    if len(personas) < 2:
        raise UserError("a wrong persona needs at least two different personas in the data.")
    generator = random.Random(0)
    for example in examples:
        first, second = generator.sample(personas, 2)
        other = second if set(first) == set(example.persona) else first
        yield example.with_persona(other)
