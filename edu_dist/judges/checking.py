"""A judge around generation: it reranks the replies, or replaces those that contradict the persona."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from edu_dist.config.search import Search
from edu_dist.corpora.characters.own_text import own_text
from edu_dist.corpora.examples import Example
from edu_dist.export.bundle import Bundle
from edu_dist.inference.generation import Generator
from edu_dist.judges.judge import CONTRADICTS, KEEPS, Case, Judge
from edu_dist.text import prose

# A way of searching: it gives each example some replies.
Proposer = Callable[[Sequence[Example]], list[list[str]]]

CONTRADICTION_WEIGHT = 3  # against entailment's 1, in the choice among replacements
_RERANKING = {"num_beams": 32, "num_return_sequences": 20}  # the paper's table 13
# Where replacements come from, in turn.
_REPLACEMENTS: list[dict[str, Any]] = [
    {"do_sample": True, "num_beams": 1, "top_k": 10, "temperature": 0.5, "repetition_penalty": 1.3},
    {"num_beams": 4, "no_repeat_ngram_size": 3},
]
_REPLACEMENTS_AT_ONCE = 4
_STRATEGY = ("num_beams", "do_sample", "temperature", "top_k", "top_p", "min_p", "num_return_sequences")


class Checked(NamedTuple):
    text: str
    replaced: bool = False  # whether it stands in for a reply that failed
    contradicts: Sequence[str] = ()  # the persona's sentences that it still fails on
    cost: float = -math.inf  # lower is better; originals that pass tie for first


# It hears of the first replies before any is replaced.
Listener = Callable[[list[list[Checked]]], None]


class RerankedGenerator(Generator):
    """Orders a wide beam's replies by how much the persona entails them."""

    def __init__(self, loaded: Bundle, options: Mapping[str, Any], decoder: str | None, judge: Judge) -> None:
        defaults = dict(_RERANKING)
        if options.get("num_beams", 1) > 1:
            defaults["num_return_sequences"] = min(options["num_beams"], _RERANKING["num_return_sequences"])
        super().__init__(loaded, options, decoder, defaults)
        self._judge = judge

    def __call__(self, examples: Sequence[Example]) -> list[list[str]]:
        return list(map(self._reranked, examples, super().__call__(examples)))

    def _reranked(self, example: Example, replies: list[str]) -> list[str]:
        verdicts = self._judge.entailment([example.persona] * len(replies), replies)
        entailment = [float(probabilities[:, KEEPS].sum()) for probabilities in verdicts]
        best_first = sorted(range(len(replies)), key=lambda index: -entailment[index])
        return [replies[index] for index in best_first]


class CheckedGenerator:
    """Replaces the generator's replies that the judge rejects. Without a judge, all pass."""

    def __init__(self, generator: Generator, judge: Judge | None) -> None:
        self.search = generator.search
        self._generator = generator
        self._judge = judge
        searches = _replacement_searches(generator) if judge else []
        self._proposers = [partial(generator.generate, search) for search in searches]

    def __call__(self, examples: Sequence[Example]) -> list[list[Checked]]:
        """Each example's replies, the best first."""
        return self.check(examples, self._generator(examples))

    def check(
        self, examples: Sequence[Example], replies: list[list[str]], on_verdicts: Listener = lambda _: None
    ) -> list[list[Checked]]:
        """For replies that the generator has given already."""
        if not self._judge:
            return [list(map(Checked, texts)) for texts in replies]
        return checked(self._judge, examples, replies, self._proposers, on_verdicts)


def _replacement_searches(generator: Generator) -> list[Search]:
    """The user's limits on a reply, and the seed, apply to them too."""
    limits = {name: value for name, value in generator.options.items() if name not in _STRATEGY}
    shared = {**generator.defaults, "num_return_sequences": _REPLACEMENTS_AT_ONCE}
    return [Search.of(limits, shared | each) for each in _REPLACEMENTS]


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
            with_words = filter(prose.words, dict.fromkeys(texts))  # ".." contradicts nothing, but is no reply
            new_texts.append([text for text in with_words if text not in known])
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
        contradiction = probabilities[:, CONTRADICTS]
        failed = [
            case.fact
            for case, probability in zip(own_cases, contradiction.tolist(), strict=True)
            if probability >= judge.threshold
        ]
        if not replacing and not failed:
            return Checked(text)
        return Checked(
            text, replacing, failed, float((CONTRADICTION_WEIGHT * contradiction - probabilities[:, KEEPS]).sum())
        )

    return [list(map(candidate, texts)) for texts in replies]


def _cases(example: Example, reply: str) -> list[Case]:
    query = example.history[-1] if example.history else ""
    return [Case(sentence, query, reply) for sentence in prose.sentences(own_text("\n".join(example.persona)))]
