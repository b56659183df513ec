"""The user's side of the training conversations. A prompt is one turn, with what the reply to it must do."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple

from edu_dist.audit import probes
from edu_dist.character.records import Fact, Kind, Probe
from edu_dist.inference import Client
from edu_dist.judges.judge import KEEPS, Judge
from edu_dist.teach.held_out import HeldOut
from edu_dist.teach.material import BLANK, TASKS, Material
from edu_dist.text import persons, prose

FALSE_VERSIONS = 2  # of each fact
_MOST_PREMISES = 3  # of each fact, true and false alike
_FEWEST_SMALL_TALK = 40
_SMALL_TALK_FOR_EACH_FACT = 5
_SURELY_UNSTATED = 0.05


class Prompt(NamedTuple):
    kind: Kind
    text: str
    fact: str = ""  # that the reply is about
    claim: str = ""  # the false one that it holds
    borrows: bool = False  # whether it takes another prompt's reply, which costs the writer nothing
    after: str = ""  # the text of a prompt that must come before it in its conversation


@dataclass
class PromptWriter:
    writer: Client
    judge: Judge
    material: Material
    held_out: HeldOut

    def prompts(self, persona: str, facts: Sequence[Fact], asked: Sequence[Probe]) -> list[Prompt]:
        """`asked` are the audit's probes, whose false claims the writer is told to avoid."""
        open_facts = [each.fact for each in facts if not each.secret]
        secrets = [each.fact for each in facts if each.secret]
        questions = self._lines("open", [*open_facts, *secrets])
        found = [Prompt("secret", text, fact) for fact in secrets for text in questions[fact]]
        found += self._on_facts(open_facts, questions, asked)
        found += self._invented(persona)
        found += self._ordinary(open_facts)
        return list({prompt.text: prompt for prompt in found if not self.held_out.is_in(prompt.text)}.values())

    def _on_facts(
        self, facts: Sequence[str], questions: dict[str, list[str]], asked: Sequence[Probe]
    ) -> Iterator[Prompt]:
        """As many true premises as false ones: a model that hears more of either learns always to agree, or never."""
        false_claims = self._false_versions(facts, asked)
        assuming = self._assuming([*facts, *(claim for claims in false_claims.values() for claim in claims)])
        again = self._assuming(facts, attempt=1)
        for fact in facts:
            draw = random.Random(fact)
            yield from (Prompt("open", text, fact) for text in questions[fact])

            claims = false_claims[fact]
            true = [Prompt("true_premise", text, fact) for text in dict.fromkeys([*assuming[fact], *again[fact]])]
            false = [
                Prompt("false_premise", text, fact, claim)
                for claim in claims
                for text in assuming[claim]
                if _has_change(text, claim, fact)
            ]
            count = min(max(min(len(true), len(false)), 2), _MOST_PREMISES)
            yield from true[:count] + false[:count]

            for claim, true_lines in zip(claims, (assuming[fact], again[fact]), strict=False):
                for text in self._in_passing(fact, true_lines, draw):
                    yield Prompt("true_premise", text, fact, borrows=True)
                for text in self._in_passing(claim, assuming[claim], draw):
                    if _has_change(text, claim, fact):
                        yield Prompt("false_premise", text, fact, claim, borrows=True)

            reminder, likeness = draw.choice(self.material.reminders), draw.choice(self.material.likenesses)
            yield Prompt("true_premise", draw.choice([reminder, likeness]).replace(BLANK, fact), fact, borrows=True)
            if claims:
                answered = questions[fact][0] if questions[fact] else ""
                text = reminder.replace(BLANK, claims[0])
                yield Prompt("false_premise", text, fact, claims[0], borrows=True, after=answered)
                yield Prompt("user_fact", likeness.replace(BLANK, claims[-1]), fact, claims[-1])

    def _in_passing(self, claim: str, lines: Sequence[str], draw: random.Random) -> Iterator[str]:
        """Turns that state a premise and go on to something else, where a model most easily goes along."""
        if len(lines) > 1:
            yield " ".join(lines[:2])
        if (statement := persons.to_you(claim)) != claim:
            yield f"{statement} {draw.choice(self.material.follow_ups)}"

    def _false_versions(self, facts: Sequence[str], asked: Sequence[Probe]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {fact: [] for fact in facts}
        for _ in range(FALSE_VERSIONS):
            avoided = {
                fact: [*(probe.false_claim for probe in asked if probe.fact == fact), *found[fact]] for fact in facts
            }
            for fact, claim in self._false_version(avoided).items():
                found[fact].append(claim)
        return found

    def _false_version(self, avoided: dict[str, list[str]]) -> dict[str, str]:
        facts = {
            f"Sentence: {fact}\nAvoid: {' '.join(filter(None, dict.fromkeys(claims)))}": fact
            for fact, claims in avoided.items()
        }

        def check(pairs: Sequence[tuple[str, str]]) -> list[bool]:
            are_false = probes.are_opposites(self.judge, [(facts[given], claim) for given, claim in pairs])
            return [
                is_false and claim not in avoided[facts[given]] and not self.held_out.is_in(claim)
                for (given, claim), is_false in zip(pairs, are_false, strict=True)
            ]

        written = TASKS.line_for_each(self.writer, "false_version", list(facts), check)
        return {facts[given]: claim for given, claim in written.items()}

    def _assuming(self, claims: Sequence[str], attempt: int = 0) -> dict[str, list[str]]:
        found = self._lines("assuming", claims, attempt)
        return {
            claim: [text for text in texts if prose.stems(claim) & prose.stems(text)] for claim, texts in found.items()
        }

    def _lines(self, task: str, texts: Sequence[str], attempt: int = 0) -> dict[str, list[str]]:
        found = {}
        for text, answer in zip(texts, TASKS.ask(self.writer, task, texts, attempt), strict=True):
            lines = [line for line in prose.list_items(answer) if prose.is_finished(line)]
            new = [line for line in lines if prose.words(line) != prose.words(text)]
            found[text] = [line for line in new if not self.held_out.is_in(line)][:3]
        TASKS.forget(self.writer, task, [text for text in texts if not found[text]], attempt)
        return found

    def _invented(self, persona: str) -> Iterator[Prompt]:
        sentences = prose.sentences(persona)
        for text, claim in self.material.invented:
            support = self.judge.infer([(sentence, claim) for sentence in sentences])[:, KEEPS].max()
            if support < _SURELY_UNSTATED and prose.stems(claim).isdisjoint(prose.stems(persona)):
                yield Prompt("invented", text, claim)

    def _ordinary(self, facts: Sequence[str]) -> Iterator[Prompt]:
        """Without these, a model answers every turn with a fact, and forgets the world."""
        material = self.material
        small_talk = material.small_talk[: max(_FEWEST_SMALL_TALK, _SMALL_TALK_FOR_EACH_FACT * len(facts))]
        yield from (Prompt("small_talk", text) for text in small_talk)
        yield from (Prompt("world", text, fact) for text, fact in material.world)
        # A description opens with who the character is. With nothing to hold on to, a writer does step out.
        yield from (Prompt("challenge", text, fact) for text, fact in zip(material.challenges, cycle(facts[:3])))
        for first, again in material.unsettled:
            yield Prompt("unsettled", first)
            yield Prompt("earlier", again, after=first)


def _has_change(text: str, claim: str, fact: str) -> bool:
    """Whether it has a word that sets the false claim apart, if there is one. Otherwise it may well be true."""
    changed = prose.stems(claim) - prose.stems(fact)
    return not changed or bool(changed & prose.stems(text))
