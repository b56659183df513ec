"""From a persona in any person to short facts in the first. The writer writes them, and the judge checks each."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from edu_dist.audit import tasks
from edu_dist.audit.files import Fact
from edu_dist.corpora import prose
from edu_dist.speaking import Speaker
from edu_dist.trained.judge import KEEPS, Judge

_LIST_MARK = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")
_CLAUSE_END = re.compile(r"[,;，；]| and | but | who ")
_NAMING = re.compile(r"(?:My name is |我叫)(.+?)[.。]?", re.IGNORECASE)
_PERSONS: list[dict[str, str]] = [
    {},
    {r"\bI(?: am|'m)\b": "you are", r"\bI was\b": "you were", r"\b(?:I|me)\b": "you", r"\bmy\b": "your", "我": "你"},
    {r"\bI(?: am|'m)\b": "NAME is", r"\bI have\b": "NAME has", r"\b(?:I|me)\b|我": "NAME", r"\bmy\b": "NAME's"},
]
_NO_FACTS = {"personality", "speech", "rule"}  # among the topics that the writer is offered
_PRONOUN = re.compile(r"(?:he|she|it|they|his|her|its|their)\b|[他她它]", re.IGNORECASE)
_LONGEST_FACT = 200  # characters


class Reading(NamedTuple):
    facts: list[Fact]
    unread: list[str]  # the parts of the persona that gave no fact


def find_name(persona: str, writer: Speaker) -> str:
    """Empty if it has none."""
    (name,) = tasks.ask(writer, "name", [persona])
    name = name.strip(" .\"'")
    return name if name and name.lower() in persona.lower() and name.lower() != "none" else ""


def name_in(facts: Sequence[str]) -> str:
    """For probes that come without a writer."""
    return next((found[1] for fact in facts if (found := _NAMING.fullmatch(fact))), "")


def find_facts(persona: str, name: str, writer: Speaker, judge: Judge) -> Reading:
    """Writers drop details from long sentences, so each clause that no fact speaks of is given again, alone."""
    sentences = prose.sentences(persona)
    found = _facts_of(list(zip(["", *sentences], sentences, strict=False)), name, writer, judge)
    missed = [(sentence, clause) for sentence in sentences for clause in _uncovered(sentence, found, name)]
    found += _facts_of([each for each in missed if each[0] != each[1]], name, writer, judge)

    found = _distinct(found)
    topics = tasks.ask(writer, "topic", [each.fact for each in found])
    facts = [each for each, topic in zip(found, topics, strict=True) if _NO_FACTS.isdisjoint(prose.words(topic))]
    unread = []
    for sentence in sentences:
        clauses = _uncovered(sentence, facts, name)
        unread += [sentence] if clauses and len(clauses) == len(_clauses(sentence, name)) else clauses
    return Reading(facts, unread)


def _facts_of(parts: Sequence[tuple[str, str]], name: str, writer: Speaker, judge: Judge) -> list[Fact]:
    """Each part comes with the text that says whom its pronouns mean."""
    character = f"Character: {name or 'unknown'}\n"
    given = []
    for before, part in parts:
        context = f"Before it: {before}\n" if before and _PRONOUN.match(part) else ""  # a writer repeats its facts
        given.append(f"{character}{context}Sentence: {part}")
    candidates = []
    for (before, part), answer in zip(parts, tasks.ask(writer, "facts", given), strict=True):
        for line in prose.sentences("\n".join(_LIST_MARK.sub("", line) for line in answer.splitlines())):
            if len(line) <= _LONGEST_FACT and prose.stems(line) & prose.stems(part):
                candidates.append((f"{before} {part}".strip(), Fact(fact=line, source=part)))
    introduction = f"This is about {name}. " if name else ""
    pairs = [(introduction + text, form) for text, each in candidates for form in _in_each_person(each.fact, name)]
    support = judge.infer(pairs)[:, KEEPS].view(-1, len(_PERSONS)).amax(1)
    return [each for (_, each), probability in zip(candidates, support.tolist(), strict=True) if probability > 0.5]


def _distinct(facts: Sequence[Fact]) -> list[Fact]:
    """The first of those that have the same words of content."""
    first: dict[frozenset[str], Fact] = {}
    for each in facts:
        first.setdefault(frozenset(prose.stems(each.fact) - prose.stems("name")), each)
    return list(first.values())


def _in_each_person(fact: str, name: str) -> list[str]:
    """To an NLI model, "you have a cat" says nothing of "I have a cat". Rough grammar does not disturb it."""
    forms = []
    for person in _PERSONS:
        form = fact
        for old, new in person.items():
            form = re.sub(old, new.replace("NAME", name.replace("\\", "") or "they"), form, flags=re.IGNORECASE)
        forms.append(form[:1].upper() + form[1:])
    return forms


def _uncovered(sentence: str, facts: Sequence[Fact], name: str) -> list[str]:
    """Its clauses of which two words, or the only one, are in no fact."""
    said = set().union(*(prose.stems(each.fact) for each in facts))
    stems = {clause: prose.stems(clause) - prose.stems(name) for clause in _clauses(sentence, name)}
    return [clause for clause, own in stems.items() if len(own - said) >= min(2, len(own))]


def _clauses(sentence: str, name: str) -> list[str]:
    return [clause.strip(" .") for clause in _CLAUSE_END.split(sentence) if prose.stems(clause) - prose.stems(name)]
