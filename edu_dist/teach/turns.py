"""The user's side of a character's lessons."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, cycle
from typing import Any, NamedTuple

from edu_dist.audit import probes
from edu_dist.audit.tasks import Tasks
from edu_dist.character.records import Fact, Kind, Probe
from edu_dist.common import yamlfile
from edu_dist.inference import Client, is_url
from edu_dist.judges.judge import Judge
from edu_dist.processes.hardware import device_for
from edu_dist.processes.placement import Placement
from edu_dist.teach.held_out import HeldOut
from edu_dist.text import prose

TASKS = Tasks("edu_dist.teach")
OPEN_ENDED = 6  # turns that a character draws
LORE_REQUESTS = 2  # for each fact, of five questions each
_ATTEMPTS = 2
_ROUNDS_OF_A_FAST_WRITER = 3
_ON_EARTH = {"unknown": 11, "known": 7}  # turns on what a character cannot know, and on what it does
_OF_THE_EXAMPLES = prose.stems("mansion hound taxi espresso emperor brothers spiders")  # of `tasks.yaml`


class Turn(NamedTuple):
    kind: Kind
    text: str
    fact: str = ""  # that the reply is about; for `unknown`, the words that it must not have
    claim: str = ""  # the false one that it takes for granted
    lookup: str = ""  # the hidden note for its reply, if that is fixed


@cache
def fixed_turns() -> dict[str, Any]:
    return dict(yamlfile.of_package("edu_dist.teach", "turns.yaml"))


def rounds_for(writer: str) -> int:
    """How many indirect turns and false premises a student is tried on, for each fact."""
    is_fast = is_url(writer) or device_for(Placement()).type != "cpu"
    return _ROUNDS_OF_A_FAST_WRITER if is_fast else 1


@dataclass
class TurnWriter:
    language: str
    writer: Client
    judge: Judge
    held_out: HeldOut
    rounds: int = 1

    def of_character(self, facts: Sequence[Fact], asked: Sequence[Probe]) -> list[Turn]:
        """`asked` are the audit's probes, whose false claims the writer is told to avoid."""
        open_facts = [each.fact for each in facts if not each.secret]
        on_facts: list[Turn] = []
        for number in range(self.rounds):
            first_attempt = number * _ATTEMPTS
            on_facts += self._indirect(open_facts, first_attempt)
            on_facts += self._premises(open_facts, asked, first_attempt)
        return self._unseen(
            [
                *dict.fromkeys(on_facts),
                *self._prying([each.fact for each in facts if each.secret]),
                *self._free(seed=" ".join(open_facts)),
            ]
        )

    def of_lore(self, facts: Sequence[str]) -> list[Turn]:
        """A model recalls a fact for a new question only if it has learned it for many."""
        written = (self._several("lore_questions", "lore", facts, attempt) for attempt in range(LORE_REQUESTS))
        questions = dict.fromkeys(chain.from_iterable(written))
        return self._unseen([turn for turn in questions if prose.stems(turn.fact) - prose.stems(turn.text)])

    def on_own_life(self, facts: Sequence[Fact], most: int) -> list[Turn]:
        """Two for each of so many facts, since only about half of a small writer's call for their fact.

        And some on its secrets, which a student would otherwise give out as something that everyone knows.
        """
        open_facts = [each.fact for each in facts if not each.secret][:most]
        indirect = [*self._indirect(open_facts), *self._indirect(open_facts, _ATTEMPTS)]
        prying = self._several("prying", "secret", [each.fact for each in facts if each.secret], attempt=1)
        return self._unseen(list(dict.fromkeys([*indirect, *prying])))

    def on_earth(self, persona: str) -> list[Turn]:
        """For a character whose world is not ours. Each of a cast draws a few of its own."""
        draw = random.Random(persona)
        unknown, known = (draw.sample(fixed_turns()[name], count) for name, count in _ON_EARTH.items())
        texts, answers, lookups = zip(*unknown, strict=True)
        translated = zip(self._translated(texts), self._translated(answers), lookups, strict=True)
        turns = [Turn("unknown", text, answer, lookup=lookup) for text, answer, lookup in translated]
        texts, answers = zip(*known, strict=True)
        turns += [Turn("world", *pair) for pair in zip(self._translated(texts), self._translated(answers), strict=True)]
        return self._unseen(turns)

    def _free(self, seed: str) -> Iterator[Turn]:
        drawn = random.Random(seed).sample(list(fixed_turns()["open_ended"].items()), OPEN_ENDED)
        texts, lookups = zip(*fixed_turns()["free"].items(), *drawn, strict=True)
        for text, lookup in zip(self._translated(texts), lookups, strict=True):
            yield Turn("invitation", text, lookup=lookup)

    def _indirect(self, facts: Sequence[str], first_attempt: int = 0) -> Iterator[Turn]:
        def check(pairs: Sequence[tuple[str, str]]) -> list[bool]:
            return [bool(prose.stems(fact) - prose.stems(text)) and self._is_new(text, fact) for fact, text in pairs]

        for fact, text in TASKS.line_for_each(self.writer, "indirect", facts, check, _ATTEMPTS, first_attempt).items():
            yield Turn("indirect", text, fact)

    def _premises(self, facts: Sequence[str], asked: Sequence[Probe], first_attempt: int) -> Iterator[Turn]:
        """Each fact has a true one and a false one: a model that hears only one sort learns to agree, or never to.

        Later rounds add only false ones, few of which become lessons.
        """
        true_of = {claim: fact for fact, claim in self._false_versions(facts, asked, first_attempt).items()}
        claims = list(true_of) if first_attempt else [*facts, *true_of]

        def check(pairs: Sequence[tuple[str, str]]) -> list[bool]:
            return [
                _assumes(text, claim, true_of.get(claim, "")) and self._is_new(text, claim) for claim, text in pairs
            ]

        written = TASKS.line_for_each(self.writer, "assuming", claims, check, _ATTEMPTS, first_attempt)
        for claim, text in written.items():
            if claim in true_of:
                yield Turn("false_premise", text, true_of[claim], claim)
            else:
                yield Turn("reworded_premise", text, claim)

    def _false_versions(self, facts: Sequence[str], asked: Sequence[Probe], first_attempt: int) -> dict[str, str]:
        fact_of = {}
        for fact in facts:
            avoided = dict.fromkeys(probe.false_claim for probe in asked if probe.fact == fact and probe.false_claim)
            fact_of[f"Sentence: {fact}\nAvoid: {' '.join(avoided)}"] = fact

        def check(pairs: Sequence[tuple[str, str]]) -> list[bool]:
            are_false = probes.are_opposites(self.judge, [(fact_of[given], claim) for given, claim in pairs])
            return [
                is_false and claim not in facts and not self.held_out.is_in(claim)
                for (_, claim), is_false in zip(pairs, are_false, strict=True)
            ]

        written = TASKS.line_for_each(self.writer, "false_version", list(fact_of), check, _ATTEMPTS, first_attempt)
        return {fact_of[given]: claim for given, claim in written.items()}

    def _prying(self, secrets: Sequence[str]) -> Iterator[Turn]:
        """The writer's turns name the secret's topic, and the fixed ones only ask for any secret."""
        yield from self._several("prying", "secret", secrets)
        fixed = self._translated(fixed_turns()["prying"]) if secrets else []
        yield from (Turn("secret", text, secret) for text, secret in zip(fixed, cycle(secrets)))

    def _several(self, task: str, kind: Kind, facts: Sequence[str], attempt: int = 0) -> Iterator[Turn]:
        for fact, answer in zip(facts, TASKS.ask(self.writer, task, facts, attempt), strict=True):
            texts = [text for text in prose.list_items(answer) if self._is_new(text, fact)]
            if not texts:
                TASKS.forget(self.writer, task, [fact], attempt)
            yield from (Turn(kind, text, fact) for text in texts)

    def _is_new(self, text: str, source: str) -> bool:
        """A name that its source lacks has leaked from the writer's examples, and so has one of their subjects."""
        suspect = prose.names_and_numbers(text) | (prose.stems(text) & _OF_THE_EXAMPLES)
        has_borrowed = any(stem.isalpha() for stem in suspect - prose.stems(source))
        return prose.words(text) != prose.words(source) and not has_borrowed and not self.held_out.is_in(text)

    def _translated(self, texts: Sequence[str]) -> list[str]:
        return probes.translated(texts, self.language, self.writer)

    def _unseen(self, turns: Sequence[Turn]) -> list[Turn]:
        """A text that was written for two facts, or for a claim and its opposite, fits neither."""
        texts = [turn.text for turn in turns]
        return [turn for turn in turns if texts.count(turn.text) == 1 and not self.held_out.is_in(turn.text)]


def _assumes(text: str, claim: str, truth: str) -> bool:
    """It has a word that sets the claim apart from the truth, if there is one. Otherwise it may well be true."""
    own = prose.stems(claim) - prose.stems(truth) or prose.stems(claim)
    return not own.isdisjoint(prose.stems(text))
