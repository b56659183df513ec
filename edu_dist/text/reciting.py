"""A reply that gives the whole persona agrees with every fact, and answers nothing."""

from collections.abc import Sequence

from edu_dist.text import prose

_FEWEST_RECITED = 3


def recites(reply: str, fact: str, facts: Sequence[str]) -> bool:
    """Whether it also gives most of the other facts, and so would fit any question."""
    said = prose.stems(reply)
    others = [prose.stems(other) - prose.stems(fact) for other in facts if other != fact]
    given = sum(2 * len(stems & said) > len(stems) for stems in others)
    return given >= min(_FEWEST_RECITED, max(len(others), 2)) and 2 * given > len(others)
