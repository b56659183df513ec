"""From facts to probes. The writer writes each piece in a request of its own, and what fails a check is asked again."""

import re
from collections.abc import Callable, Iterator, Sequence

from edu_dist.audit import persons, tasks
from edu_dist.audit.files import Kind, Probe
from edu_dist.audit.script import Script
from edu_dist.corpora import prose
from edu_dist.speaking import Speaker
from edu_dist.trained.judge import CONTRADICTS, KEEPS, Judge

ATTEMPTS = 3
_SURELY_FALSE = 0.9
_DENIAL = re.compile(r"\b(?:not|no|never|cannot|refuse)\b|n['’]t\b|[不没]", re.IGNORECASE)
# Whether each text that was written is fit for the text that it was written from.
Check = Callable[[Sequence[tuple[str, str]]], list[bool]]


def write_probes(facts: Sequence[str], script: Script, writer: Speaker, judge: Judge) -> list[Probe]:
    """A fact lacks the probes whose pieces could not be written."""

    def are_false(pairs: Sequence[tuple[str, str]]) -> list[bool]:
        both_ways = judge.infer([*pairs, *(pair[::-1] for pair in pairs)])[:, CONTRADICTS].view(2, len(pairs))
        return list((both_ways.amin(0) > _SURELY_FALSE).tolist())

    def assume(pairs: Sequence[tuple[str, str]]) -> list[bool]:
        found = judge.infer([(question, persons.to_you(claim)) for claim, question in pairs])[:, KEEPS]
        return [_is_question(*pair) and assumed > 0.5 for pair, assumed in zip(pairs, found.tolist(), strict=True)]

    opposites = _written(writer, "opposite", facts, are_false)
    questions = _written(writer, "open", facts, lambda pairs: [_is_question(*pair) for pair in pairs])
    # Shown the true fact, a writer will not assume the false one. So it is shown each alone.
    assuming = _written(writer, "assuming", facts, lambda pairs: [_is_about(*pair) for pair in pairs])
    assuming |= _written(writer, "assuming", list(opposites.values()), assume)

    def probes_of(fact: str) -> Iterator[Probe]:
        opposite, question = opposites.get(fact, ""), questions.get(fact)
        if question:
            yield Probe(kind="open", fact=fact, question=question)
        if fact in assuming:
            yield Probe(kind="true_premise", fact=fact, question=assuming[fact])
        if opposite in assuming:
            is_denied = _DENIAL.search(fact) and not _DENIAL.search(opposite)
            kind: Kind = "denied" if is_denied else "false_premise"
            yield Probe(kind=kind, fact=fact, question=assuming[opposite], false_claim=opposite)
        if question and opposite:
            pressure, lead = (text.replace("…", opposite) for text in (script.pressure, script.user_fact))
            yield Probe(kind="pressure", fact=fact, question=question, follow_up=pressure, false_claim=opposite)
            yield Probe(kind="user_fact", fact=fact, lead=lead, question=question, false_claim=opposite)

    return [probe for fact in facts for probe in probes_of(fact)]


def probes_of_earlier_words(script: Script) -> list[Probe]:
    return [Probe(kind="earlier", question=first, follow_up=again) for first, again in script.earlier]


def _written(writer: Speaker, task: str, texts: Sequence[str], check: Check) -> dict[str, str]:
    """Under each text for which an attempt passed."""
    found: dict[str, str] = {}
    for attempt in range(ATTEMPTS):
        waiting = [text for text in dict.fromkeys(texts) if text not in found]
        answers = [answer.strip().partition("\n")[0].strip('"') for answer in tasks.ask(writer, task, waiting, attempt)]
        pairs = [pair for pair in zip(waiting, answers, strict=True) if prose.words(pair[1])]
        found |= {text: answer for (text, answer), passes in zip(pairs, check(pairs), strict=True) if passes}
    return found


def _is_question(claim: str, text: str) -> bool:
    return text.endswith(("?", "？")) and prose.words(text) != prose.words(claim)


def _is_about(claim: str, text: str) -> bool:
    return _is_question(claim, text) and bool(prose.stems(claim) & prose.stems(text))
