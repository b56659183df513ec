"""Replacing the replies that an NLI model takes for contradictions of the persona."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from torch import Tensor

from edu_dist.corpora.examples import Example
from edu_dist.trained.referee import CONTRADICTED, ENTAILED

Source = Callable[[Sequence[Example]], list[list[str]]]
Checker = Callable[[Sequence[Sequence[str]], Sequence[str]], list[Tensor]]

DOUBT = 0.25  # a reply fails if it contradicts any persona sentence with this probability
CONTRADICTION_WEIGHT = 3  # against entailment's 1, in the choice among replacements


class _Candidate(NamedTuple):
    failed: bool
    cost: float  # lower is better; originals that pass tie for first
    text: str


def checked(
    checker: Checker, examples: Sequence[Example], replies: list[list[str]], sources: Sequence[Source]
) -> list[list[str]]:
    """Replies that pass keep their order. For the others, each source is asked in turn until enough have passed.

    If too few ever do, the least contradictory stand in.
    """
    pools = _judged(checker, examples, replies, original=True)
    for source in sources:
        short = [row for row, pool in enumerate(pools) if sum(not each.failed for each in pool) < len(replies[row])]
        if not short:
            break
        asked, known = [examples[row] for row in short], [{each.text for each in pools[row]} for row in short]
        offers = zip(source(asked), known, strict=True)
        fresh = [[text for text in dict.fromkeys(texts) if text and text not in seen] for texts, seen in offers]
        for row, more in zip(short, _judged(checker, asked, fresh, original=False), strict=True):
            pools[row] += more
    ranked = (sorted(pool, key=lambda each: (each.failed, each.cost)) for pool in pools)
    return [[each.text for each in pool[: len(own)]] for pool, own in zip(ranked, replies, strict=True)]


def _judged(
    checker: Checker, examples: Sequence[Example], replies: list[list[str]], original: bool
) -> list[list[_Candidate]]:
    personas = [example.persona for example, texts in zip(examples, replies, strict=True) for _ in texts]
    verdicts = iter(checker(personas, [text for texts in replies for text in texts]))

    def candidate(text: str, chances: Tensor) -> _Candidate:
        failed = bool((chances[:, CONTRADICTED] >= DOUBT).any())
        cost = float((CONTRADICTION_WEIGHT * chances[:, CONTRADICTED] - chances[:, ENTAILED]).sum())
        return _Candidate(failed, -math.inf if original and not failed else cost, text)

    return [[candidate(text, next(verdicts)) for text in texts] for texts in replies]
