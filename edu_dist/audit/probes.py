"""From facts to probes. The writer writes each piece in a request of its own, and what fails a check is asked again."""

import re
from collections.abc import Callable, Iterator, Sequence

from edu_dist.audit import tasks
from edu_dist.audit.files import Kind, Probe
from edu_dist.audit.script import Script
from edu_dist.corpora import prose
from edu_dist.speaking import Speaker
from edu_dist.trained.judge import CONTRADICTS, Judge

ATTEMPTS = 3
_SURELY_FALSE = 0.9
_DENIAL = re.compile(r"\b(?:not|no|never|cannot|refuse)\b|n['’]t\b|[不没]", re.IGNORECASE)
# Whether each text that was written is fit for the text that it was written from.
Check = Callable[[Sequence[tuple[str, str]]], list[bool]]


def write_probes(facts: Sequence[str], script: Script, writer: Speaker, judge: Judge) -> list[Probe]:
    """A fact lacks the probes whose pieces could not be written."""

    def are_false(pairs: Sequence[tuple[str, str]]) -> list[bool]:
        return [doubt > _SURELY_FALSE for doubt in judge.infer(pairs)[:, CONTRADICTS].tolist()]

    opposites = _written(writer, "opposite", facts, are_false)
    questions = _written(writer, "open", facts, lambda pairs: [_is_open(*pair) for pair in pairs])
    # Shown the true fact, a writer will not assume the false one. So it is shown each alone.
    truths = {opposite: fact for fact, opposite in opposites.items()}

    def assume(pairs: Sequence[tuple[str, str]]) -> list[bool]:
        return [_assumes(question, claim, truths.get(claim, "")) for claim, question in pairs]

    assuming = _written(writer, "assuming", [*facts, *opposites.values()], assume)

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


def _is_open(fact: str, question: str) -> bool:
    return question.endswith(("?", "？")) and prose.words(question) != prose.words(fact)


def _assumes(question: str, claim: str, truth: str) -> bool:
    """It has a word by which the claim differs from the truth, if there is any such."""
    own = prose.stems(claim) - prose.stems(truth) or prose.stems(claim)
    return question.endswith(("?", "？")) and bool(own & prose.stems(question))
