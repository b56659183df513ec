"""Whether a persona says what a writer has made of it."""

from collections.abc import Sequence

from edu_dist.judges.judge import KEEPS, Judge
from edu_dist.text import persons


def introduced(name: str) -> str:
    """The first line of a request to the writer."""
    return f"Character: {name or 'unknown'}"


def are_supported(pairs: Sequence[tuple[str, str]], name: str, judge: Judge) -> list[bool]:
    """Each is a passage in any person, and a fact in the first. The fact is tried in one person after another."""
    introduction = f"This is about {name}. " if name else ""
    supported: set[tuple[str, str]] = set()
    for in_person in (lambda fact: persons.about(fact, name), persons.to_you, str):
        waiting = [pair for pair in pairs if pair not in supported]
        entailed = judge.infer([(introduction + text, in_person(fact)) for text, fact in waiting])[:, KEEPS].tolist()
        supported |= {pair for pair, probability in zip(waiting, entailed, strict=True) if probability > 0.5}
    return [pair in supported for pair in pairs]
