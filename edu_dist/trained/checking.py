"""Replacing the replies that a judge takes for contradictions of the persona."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from edu_dist.corpora.examples import Example
from edu_dist.corpora.text import prose
from edu_dist.trained.judge import CONTRADICTS, KEEPS, Case, Judge

# A way of searching: it gives each example some replies.
Proposer = Callable[[Sequence[Example]], list[list[str]]]

CONTRADICTION_WEIGHT = 3  # against entailment's 1, in the choice among replacements


class Checked(NamedTuple):
    text: str
    replaced: bool = False  # whether it stands in for a reply that failed
    contradicts: Sequence[str] = ()  # the persona's sentences that it still fails on
    cost: float = -math.inf  # lower is better; originals that pass tie for first


# It hears of the first replies before any is replaced.
Listener = Callable[[list[list[Checked]]], None]


def checked(
    judge: Judge,
    examples: Sequence[Example],
    replies: list[list[str]],
    proposers: Sequence[Proposer],
    on_verdicts: Listener = lambda _: None,
) -> list[list[Checked]]:
    """Replies that pass keep their order. For the others, each proposer is asked in turn until enough have passed.

    If too few ever do, the least contradictory stand in.
    """
    pools = _candidates(judge, examples, replies, replacing=False)
    on_verdicts(pools)
    for propose in proposers:
        passed = [sum(not candidate.contradicts for candidate in pool) for pool in pools]
        lacking = [row for row in range(len(examples)) if passed[row] < len(replies[row])]
        if not lacking:
            break
        asked = [examples[row] for row in lacking]
        new_texts = []
        for row, texts in zip(lacking, propose(asked), strict=True):
            known = {candidate.text for candidate in pools[row]}
            new_texts.append([text for text in dict.fromkeys(texts) if text and text not in known])
        for row, candidates in zip(lacking, _candidates(judge, asked, new_texts, replacing=True), strict=True):
            pools[row] += candidates

    best = []
    for pool, originals in zip(pools, replies, strict=True):
        ranked = sorted(pool, key=lambda candidate: (bool(candidate.contradicts), candidate.cost))
        best.append(ranked[: len(originals)])
    return best


def _candidates(
    judge: Judge, examples: Sequence[Example], replies: list[list[str]], replacing: bool
) -> list[list[Checked]]:
    """The judge reads all the examples' replies in one call."""
    cases = [_cases(example, text) for example, texts in zip(examples, replies, strict=True) for text in texts]
    found = judge.remarks([case for each in cases for case in each]).split(list(map(len, cases)))
    verdicts = zip(cases, found, strict=True)

    def candidate(text: str) -> Checked:
        own_cases, probabilities = next(verdicts)
        doubts = probabilities[:, CONTRADICTS]
        failed = [case.fact for case, doubt in zip(own_cases, doubts.tolist(), strict=True) if doubt >= judge.doubt]
        if not replacing and not failed:
            return Checked(text)
        return Checked(text, replacing, failed, float((CONTRADICTION_WEIGHT * doubts - probabilities[:, KEEPS]).sum()))

    return [list(map(candidate, texts)) for texts in replies]


def _cases(example: Example, reply: str) -> list[Case]:
    query = example.history[-1] if example.history else ""
    return [Case(sentence, query, reply) for sentence in prose.sentences("\n".join(example.persona))]
