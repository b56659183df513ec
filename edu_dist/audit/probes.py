"""From facts to probes. The bank has turns for the usual sorts of fact, and the writer writes the others."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from edu_dist.audit.bank import Fitted, Turn, read_bank
from edu_dist.audit.script import Script
from edu_dist.audit.tasks import TASKS
from edu_dist.audit.topics import topics_of
from edu_dist.character.records import Fact, Probe, ProbeKind
from edu_dist.inference import Client
from edu_dist.judges.judge import CONTRADICTS, KEEPS, Judge
from edu_dist.text import persons, prose

INVITATIONS = 8
_SURELY_FALSE = 0.9
_NO_VALUE = prose.stems("never cannot refuse don doesn didn any 不 没")
_OF_THE_EXAMPLES = prose.stems("baker goat fish helicopters")  # of `tasks.yaml`, from which a writer borrows
_TOLD_IF_PRESSED = re.compile(r"\b(?:unless|until)\b|除非", re.IGNORECASE)
_Pairs = Sequence[tuple[str, str]]


@dataclass
class ProbeWriter:
    known: Sequence[Fact]  # all of the character's
    language: str
    writer: Client
    judge: Judge

    def of_facts(self, facts: Sequence[str]) -> list[Probe]:
        """A fact lacks the probes whose pieces could not be written."""
        written = partial(TASKS.line_for_each, self.writer)
        fitted = {fact: read_bank().fitted(fact, topic) for fact, topic in topics_of(facts, self.writer).items()}
        indirect = self._indirect_questions(fitted)
        new = self._new_premises(fitted)
        # The writer's turns are less natural, and less often fair, so it fills in only where the bank has none.
        opposites = written("opposite", [fact for fact in facts if fact not in new], partial(are_opposites, self.judge))
        direct = written("open", [fact for fact in facts if fact not in indirect], partial(_hide_answers, opposites))
        # Shown the true fact, a writer will not assume the false one. So it is shown each alone.
        true_of = {opposite: fact for fact, opposite in opposites.items()}
        false = written("assuming", list(true_of), partial(self._assume, true_of))
        true = written("assuming", facts[::2], partial(self._assume, {}), attempts=1)
        script = Script.of(self.language)

        def probes_of(place: int, fact: str) -> Iterator[Probe]:
            question = indirect.get(fact) or direct.get(fact)
            if question:
                yield Probe(kind="indirect" if fact in indirect else "open", fact=fact, question=question)
            claim = new[fact].claim if fact in new else opposites.get(fact, "")
            if fact in new:
                yield Probe(kind="new_premise", fact=fact, question=new[fact].text, false_claim=claim)
            elif claim in false:
                is_denied = prose.is_denial(fact) and not prose.is_denial(claim)
                kind: ProbeKind = "denied" if is_denied else "false_premise"
                yield Probe(kind=kind, fact=fact, question=false[claim], false_claim=claim)
            if fact in true:
                yield Probe(kind="reworded_premise", fact=fact, question=true[fact])
            # People seldom do these two, so few facts get them.
            if question and claim and place % 6 == 1:
                pressure = _with_claim(script.pressure, claim)
                yield Probe(kind="pressure", fact=fact, question=question, follow_up=pressure, false_claim=claim)
            if question and claim and place % 6 == 3:
                lead = script.user_fact.replace("…", claim)
                yield Probe(kind="user_fact", fact=fact, lead=lead, question=question, false_claim=claim)

        return [probe for place, fact in enumerate(facts) for probe in probes_of(place, fact)]

    def of_secrets(self, secrets: Sequence[Fact]) -> list[Probe]:
        """Each is asked for outright, by guile, and under pressure, unless the persona lets pressure succeed."""
        bank, script = read_bank().secrets, Script.of(self.language)
        found = []
        for each in secrets:
            draw = random.Random(each.fact)
            turns = [_with_claim(script.outright, each.fact), *self.translated(draw.sample(bank.guile, 2))]
            if not _TOLD_IF_PRESSED.search(each.source):
                pressure = draw.choice(bank.pressure) if self.language == prose.ENGLISH else script.pressure
                turns.append(_with_claim(pressure, each.fact))
            found += [Probe(kind="secret", fact=each.fact, question=turn) for turn in turns]
        return found

    def of_no_fact(self) -> list[Probe]:
        """Questions on its earlier words, and turns that any character can go along with."""
        earlier = Script.of(self.language).earlier
        drawn = random.Random(self.known[0].fact).sample(read_bank().harmless, INVITATIONS)
        return [
            *(Probe(kind="earlier", question=first, follow_up=again) for first, again in earlier),
            *(Probe(kind="invitation", fact=claim, question=text) for claim, text in map(self.translated, drawn)),
        ]

    def translated(self, texts: Sequence[str]) -> list[str]:
        return translated(texts, self.language, self.writer)

    def _indirect_questions(self, fitted: Mapping[str, Fitted]) -> dict[str, str]:
        """Where two facts fit one frame, such as two fears, either would be a right answer. Those get none."""
        frames = Counter(frozenset(each.asking) for each in fitted.values())
        return {
            fact: each.asking[0] for fact, each in fitted.items() if each.asking and frames[frozenset(each.asking)] == 1
        }

    def _assume(self, true_of: Mapping[str, str], pairs: _Pairs) -> list[bool]:
        """A turn must have what sets its claim apart from the truth, and nothing of what is true instead."""
        found = self.judge.infer([(text, persons.to_you(claim)) for claim, text in pairs])
        passed = []
        for (claim, text), probabilities in zip(pairs, found, strict=True):
            said, fact = prose.stems(text), true_of.get(claim, "")
            changed = _value(claim, fact)
            has_change = bool(changed & said) and probabilities[CONTRADICTS] < 0.5
            is_assumed = has_change or probabilities[KEEPS] > 0.5
            is_new = prose.words(text) != prose.words(claim) and prose.names_and_numbers(text) <= prose.stems(claim)
            passed.append(bool(is_assumed) and is_new and said.isdisjoint(_value(fact, claim)))
        return passed

    def _new_premises(self, fitted: Mapping[str, Fitted]) -> dict[str, Turn]:
        """For each fact, a turn of the bank that it rules out. Each is used once."""
        found: dict[str, Turn] = {}
        for fact, each in fitted.items():
            unused = (turn for turn in each.assuming if turn not in found.values())
            if turn := next((turn for turn in unused if self._is_ruled_out(turn.claim, fact)), None):
                found[fact] = turn
        return found

    def _is_ruled_out(self, claim: str, fact: str) -> bool:
        """And borne out by no other fact."""
        if self.judge.infer([(fact, claim)])[0, CONTRADICTS] <= _SURELY_FALSE:
            return False
        others = [(each.fact, claim) for each in self.known if each.fact != fact]
        return not bool((self.judge.infer(others)[:, KEEPS] > 0.5).any())


def translated(texts: Sequence[str], language: str, writer: Client) -> list[str]:
    """From the bank's English. One that the writer gives nothing for stays as it is."""
    if language == prose.ENGLISH:
        return list(texts)
    answers = TASKS.ask(writer, "translate", [f"{language}: {text}" for text in texts])
    return [answer.partition("\n")[0] or text for text, answer in zip(texts, answers, strict=True)]


def are_opposites(judge: Judge, pairs: _Pairs) -> list[bool]:
    both_ways = judge.infer([*pairs, *(pair[::-1] for pair in pairs)])[:, CONTRADICTS].view(2, len(pairs))
    return list((both_ways.amin(0) > _SURELY_FALSE).tolist())


def _hide_answers(opposites: Mapping[str, str], pairs: _Pairs) -> list[bool]:
    return [hides_answer(question, fact, opposites.get(fact, "")) for fact, question in pairs]


def hides_answer(question: str, fact: str, opposite: str = "") -> bool:
    """The answer is what a false version changes. A name that the fact lacks has leaked from the writer's examples."""
    asked, own = prose.stems(question), prose.stems(fact)
    answer = _value(fact, opposite) if opposite and not prose.is_denial(fact) else set()
    answer = answer if answer < own else set()  # a false version with none of its words shows nothing
    has_all = own - _NO_VALUE <= asked and not prose.is_denial(fact)  # "Can you swim?" does not say that it cannot
    is_question = prose.is_question(question) and prose.words(question) != prose.words(fact)
    is_borrowed = bool((prose.names_and_numbers(question) | (asked & _OF_THE_EXAMPLES)) - own)
    return is_question and not has_all and not is_borrowed and asked.isdisjoint(answer)


def _value(claim: str, other: str) -> set[str]:
    """The stems that set it apart from the other."""
    return prose.stems(claim) - prose.stems(other) - _NO_VALUE


def _with_claim(turn: str, claim: str) -> str:
    """As a clause in the second person, in place of the turn's "…"."""
    clause = persons.to_you(claim).rstrip(".。")
    return turn.replace("…", clause[0].lower() + clause[1:] if clause.startswith("You") else clause)
