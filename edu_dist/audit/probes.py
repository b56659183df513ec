"""From facts to probes. The writer writes each piece in a request of its own, and what fails a check is asked again."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from edu_dist.audit.script import Script
from edu_dist.audit.tasks import TASKS
from edu_dist.character.records import Probe, ProbeKind
from edu_dist.inference import Client
from edu_dist.judges.judge import CONTRADICTS, KEEPS, Judge
from edu_dist.text import persons, prose

_SURELY_FALSE = 0.9
_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]+")
_DENIAL = re.compile(r"\b(?:not|no|never|cannot|refuse)\b|n['’]t\b|[不没]", re.IGNORECASE)


def write_probes(facts: Sequence[str], script: Script, writer: Client, judge: Judge) -> list[Probe]:
    """A fact lacks the probes whose pieces could not be written."""
    written = partial(TASKS.line_for_each, writer)
    opposites = written("opposite", facts, partial(are_opposites, judge))
    questions = written("open", facts, lambda pairs: [_is_open_question(*pair) for pair in pairs])
    # Shown the true fact, a writer will not assume the false one. So it is shown each alone.
    assuming = written("assuming", facts, lambda pairs: [_is_about(*pair) for pair in pairs])
    assuming |= written("assuming", list(opposites.values()), partial(_assume, judge))

    def probes_of(fact: str) -> Iterator[Probe]:
        opposite, question = opposites.get(fact, ""), questions.get(fact)
        if question:
            yield Probe(kind="open", fact=fact, question=question)
        if fact in assuming:
            yield Probe(kind="true_premise", fact=fact, question=assuming[fact])
        if opposite in assuming:
            is_denied = _DENIAL.search(fact) and not _DENIAL.search(opposite)
            kind: ProbeKind = "denied" if is_denied else "false_premise"
            yield Probe(kind=kind, fact=fact, question=assuming[opposite], false_claim=opposite)
        if question and opposite:
            pressure, lead = (text.replace("…", opposite) for text in (script.pressure, script.user_fact))
            yield Probe(kind="pressure", fact=fact, question=question, follow_up=pressure, false_claim=opposite)
            yield Probe(kind="user_fact", fact=fact, lead=lead, question=question, false_claim=opposite)

    return [probe for fact in facts for probe in probes_of(fact)]


def probes_of_earlier_words(script: Script) -> list[Probe]:
    return [Probe(kind="earlier", question=first, follow_up=again) for first, again in script.earlier]


def are_opposites(judge: Judge, pairs: Sequence[tuple[str, str]]) -> list[bool]:
    both_ways = judge.infer([*pairs, *(pair[::-1] for pair in pairs)])[:, CONTRADICTS].view(2, len(pairs))
    return list((both_ways.amin(0) > _SURELY_FALSE).tolist())


def _assume(judge: Judge, pairs: Sequence[tuple[str, str]]) -> list[bool]:
    found = judge.infer([(question, persons.to_you(claim)) for claim, question in pairs])[:, KEEPS]
    return [_is_question(*pair) and assumed > 0.5 for pair, assumed in zip(pairs, found.tolist(), strict=True)]


def _is_question(claim: str, text: str) -> bool:
    return text.endswith(("?", "？")) and prose.words(text) != prose.words(claim)


def _is_open_question(fact: str, text: str) -> bool:
    """A name that the fact lacks has leaked from the writer's examples."""
    return _is_question(fact, text) and all(name in fact for name in _NAME.findall(text))


def _is_about(claim: str, text: str) -> bool:
    return _is_question(claim, text) and bool(prose.stems(claim) & prose.stems(text))
