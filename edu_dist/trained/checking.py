"""Replacing the replies that a referee takes for contradictions of the persona."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from torch import Tensor

from edu_dist.corpora.examples import Example
from edu_dist.trained.referee import CONTRADICTION_COLUMN, ENTAILMENT_COLUMN, Referee

# A way of searching: it gives each example some replies.
Proposer = Callable[[Sequence[Example]], list[list[str]]]

DOUBT = 0.25  # a reply fails if it contradicts any persona sentence with this probability
CONTRADICTION_WEIGHT = 3  # against entailment's 1, in the choice among replacements


class _Candidate(NamedTuple):
    failed: bool
    cost: float  # lower is better; originals that pass tie for first
    text: str


def checked(
    referee: Referee, examples: Sequence[Example], replies: list[list[str]], proposers: Sequence[Proposer]
) -> list[list[str]]:
    """Replies that pass keep their order. For the others, each proposer is asked in turn until enough have passed.

    If too few ever do, the least contradictory stand in.
    """
    pools = _candidates(referee, examples, replies, original=True)
    for propose in proposers:
        passed = [sum(not candidate.failed for candidate in pool) for pool in pools]
        lacking = [row for row in range(len(examples)) if passed[row] < len(replies[row])]
        if not lacking:
            break
        asked = [examples[row] for row in lacking]
        new_texts = []
        for row, texts in zip(lacking, propose(asked), strict=True):
            known = {candidate.text for candidate in pools[row]}
            new_texts.append([text for text in dict.fromkeys(texts) if text and text not in known])
        for row, candidates in zip(lacking, _candidates(referee, asked, new_texts, original=False), strict=True):
            pools[row] += candidates

    best = []
    for pool, originals in zip(pools, replies, strict=True):
        ranked = sorted(pool, key=lambda candidate: (candidate.failed, candidate.cost))
        best.append([candidate.text for candidate in ranked[: len(originals)]])
    return best


def _candidates(
    referee: Referee, examples: Sequence[Example], replies: list[list[str]], original: bool
) -> list[list[_Candidate]]:
    """The referee reads all the examples' replies in one call."""
    personas = [example.persona for example, texts in zip(examples, replies, strict=True) for _ in texts]
    verdicts = iter(referee(personas, [text for texts in replies for text in texts]))

    def candidate(text: str, probabilities: Tensor) -> _Candidate:
        contradiction = probabilities[:, CONTRADICTION_COLUMN]
        entailment = probabilities[:, ENTAILMENT_COLUMN]
        failed = bool((contradiction >= DOUBT).any())
        if original and not failed:
            return _Candidate(failed, -math.inf, text)
        return _Candidate(failed, float((CONTRADICTION_WEIGHT * contradiction - entailment).sum()), text)

    return [[candidate(text, next(verdicts)) for text in texts] for texts in replies]
