"""The controls that give a model no persona, or the wrong one."""

import random
from collections.abc import Sequence

from edu_dist.common.errors import UserError
from edu_dist.corpora.examples import Example


def with_persona(examples: Sequence[Example], which: str) -> list[Example]:
    """`own`, `none`, or `wrong`: another example's, drawn with a fixed seed."""
    if which == "own":
        return list(examples)
    if which == "none":
        return [example._replace(persona=()) for example in examples]

    personas = list({frozenset(example.persona): example.persona for example in examples if example.persona}.values())
    if len(personas) < 2:
        raise UserError("a wrong persona needs at least two different personas in the data.")
    generator = random.Random(0)
    changed = []
    for example in examples:
        first, second = generator.sample(personas, 2)
        other = second if set(first) == set(example.persona) else first
        changed.append(example._replace(persona=other))
    return changed
