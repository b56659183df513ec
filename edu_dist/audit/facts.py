"""From a persona in any person to short facts in the first. The writer writes them, and the judge checks each."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from edu_dist.audit import guards
from edu_dist.audit.tasks import TASKS
from edu_dist.character.records import Fact
from edu_dist.inference import Client
from edu_dist.judges.judge import KEEPS, Judge
from edu_dist.text import persons, prose

_CLAUSE_END = re.compile(r"[,;，；]| and | but | who ")
_NAMING = re.compile(r"(?:My name is |我叫)(.+?)[.。]?", re.IGNORECASE)
_NO_FACTS = {"personality", "speech", "rule"}  # among the topics that the writer is offered
_PRONOUN = re.compile(r"(?:he|she|it|they|his|her|its|their)\b|[他她它]", re.IGNORECASE)
_SUBJECT_PRONOUN = re.compile(r"(?:He|She|It|They)\b")
_OWN_SUBJECT = re.compile(r"My \w+(?: [A-Z]\w+)?(?= (?:is|are|was|were|has|have|\w+(?:s|ed))\b)")
_LONGEST_FACT = 200  # characters
# A text speaks of secrecy if it entails one of these with that probability.
_SIGNS = {"Something is not talked about.": 0.8, "There is a secret.": 0.6}
_POINTS_BACK = re.compile(r"\b(?:it|this|that)\W*$|\b(?:about|of) (?:it|this|that)\b|[这此]件?事", re.IGNORECASE)


class Reading(NamedTuple):
    facts: list[Fact]
    unread: list[str]  # the parts of the persona that gave no fact


class _Part(NamedTuple):
    sentence: str
    before: str  # the sentence before it, which says whom its pronouns mean
    missed: Sequence[str] = ()


def find_name(persona: str, writer: Client) -> str:
    """Empty if it has none."""

    def check(pairs: Sequence[tuple[str, str]]) -> list[bool]:
        return [_is_a_name(answer.strip(" .'"), persona) for _, answer in pairs]

    name = TASKS.line_for_each(writer, "name", [persona], check).get(persona, "").strip(" .'")
    return "" if name.lower() == "none" else name


def _is_a_name(answer: str, persona: str) -> bool:
    """A writer says NONE where there is none. A word such as "You" would be found in every reply."""
    return answer.lower() == "none" or (answer.lower() in persona.lower() and bool(prose.stems(answer)))


def name_in(facts: Sequence[str]) -> str:
    """For probes that come without a writer."""
    return next((found[1] for fact in facts if (found := _NAMING.fullmatch(fact))), "")


def find_facts(persona: str, name: str, writer: Client, judge: Judge) -> Reading:
    """Writers drop details, so a sentence with words that are in no fact is given again, with those named."""
    sentences = prose.sentences(persona)
    parts = [_Part(sentence, before) for before, sentence in zip(["", *sentences], sentences, strict=False)]
    found = _facts_of(parts, name, writer, judge)
    said = prose.stems(" ".join([name, *(each.fact for each in found)]))
    again = [part._replace(missed=_missed_words(part.sentence, said)) for part in parts]
    found += _facts_of([part for part in again if part.missed], name, writer, judge)

    found = _distinct(found)
    topics = TASKS.ask(writer, "topic", [each.fact for each in found])
    facts = [each for each, topic in zip(found, topics, strict=True) if _NO_FACTS.isdisjoint(prose.words(topic))]
    facts = _with_secrets_marked(facts, sentences, judge)
    unread = []
    for sentence in sentences:
        clauses = _uncovered(sentence, facts, name)
        unread += [sentence] if clauses and len(clauses) == len(_clauses(sentence, name)) else clauses
    return Reading(facts, unread)


def _missed_words(sentence: str, said: set[str]) -> list[str]:
    """Not those of a label, as in "Age: 19"."""
    return [word for word in prose.words(sentence.split(": ", 1)[-1]) if prose.stems(word) - said]


def _facts_of(parts: Sequence[_Part], name: str, writer: Client, judge: Judge) -> list[Fact]:
    given = []
    for sentence, before, missed in parts:
        lines = [f"Character: {name or 'unknown'}"]
        if before and _PRONOUN.match(sentence):  # only then, since a writer repeats that sentence's facts
            lines.append(f"Before it: {before}")
        if missed:
            lines.append(f"Only the facts about: {', '.join(missed)}")
        given.append("\n".join([*lines, f"Sentence: {sentence}"]))
    candidates = []
    for (sentence, before, _), answer in zip(parts, TASKS.ask(writer, "facts", given), strict=True):
        for line in with_subjects(prose.sentences("\n".join(prose.list_items(answer)))):
            if len(line) <= _LONGEST_FACT and prose.stems(line) & prose.stems(sentence):
                candidates.append((f"{before} {sentence}".strip(), Fact(fact=line, source=sentence)))
    introduction = f"This is about {name}. " if name else ""
    pairs = []
    for text, each in candidates:
        forms = each.fact, persons.to_you(each.fact), persons.about(each.fact, name)
        pairs += [(introduction + text, form) for form in forms]
    support = judge.infer(pairs)[:, KEEPS].view(len(candidates), 3).amax(1)
    facts = [each for (_, each), probability in zip(candidates, support.tolist(), strict=True) if probability > 0.5]
    sources = {each.source for each in facts}
    TASKS.forget(
        writer, "facts", [text for text, part in zip(given, parts, strict=True) if part.sentence not in sources]
    )
    return facts


def with_subjects(lines: Sequence[str]) -> list[str]:
    """A fact is asked about by itself. So after "My son Luc lives abroad.", "He" becomes "My son Luc"."""
    whole = list(lines[:1])
    for line in lines[1:]:
        subject, pronoun = _OWN_SUBJECT.match(whole[-1]), _SUBJECT_PRONOUN.match(line)
        whole.append(subject[0] + line[pronoun.end() :] if subject and pronoun else line)
    return whole


def _distinct(facts: Sequence[Fact]) -> list[Fact]:
    """Without those that add no word of content to the ones before them from the same sentence, or to any one."""
    kept: list[Fact] = []
    for each in facts:
        stems = prose.stems(each.fact)
        of_sentence = prose.stems(" ".join(other.fact for other in kept if other.source == each.source))
        if not stems <= of_sentence and all(stems != prose.stems(other.fact) for other in kept):
            kept.append(each)
    return kept


def _uncovered(sentence: str, facts: Sequence[Fact], name: str) -> list[str]:
    """Its clauses of which two words, or the only one, are in no fact."""
    said = set().union(*(prose.stems(each.fact) for each in facts))
    stems = {clause: prose.stems(clause) - prose.stems(name) for clause in _clauses(sentence, name)}
    return [clause for clause, own in stems.items() if len(own - said) >= min(2, len(own))]


def _clauses(sentence: str, name: str) -> list[str]:
    return [clause.strip(" .") for clause in _CLAUSE_END.split(sentence) if prose.stems(clause) - prose.stems(name)]


def _with_secrets_marked(facts: Sequence[Fact], sentences: Sequence[str], judge: Judge) -> list[Fact]:
    """A small writer cannot tell them from the others, and an NLI model can. The orders to hide them are dropped."""
    secretive = _on_secrecy(sentences, judge)
    orders = _on_secrecy([each.fact for each in facts if each.source in secretive], judge)
    with_plain_facts = {each.source for each in facts if each.fact not in orders}
    # As in "He tells nobody about that."
    pointing_back = {each for each in secretive - with_plain_facts if _POINTS_BACK.search(each)}
    pointed_at = {before for before, after in pairwise(sentences) if after in pointing_back}

    marked = []
    for each in facts:
        is_order = each.fact in orders and each.source in with_plain_facts | pointing_back
        is_about_the_model = each.source in secretive and guards.is_from_outside(each.fact, name="")
        if not is_order and not is_about_the_model:
            marked.append(each.model_copy(update={"secret": each.source in secretive | pointed_at}))
    return marked


def _on_secrecy(texts: Sequence[str], judge: Judge) -> set[str]:
    pairs = [(text, sign) for text in texts for sign in _SIGNS]
    entailed = judge.infer(pairs)[:, KEEPS].tolist()
    return {text for (text, sign), probability in zip(pairs, entailed, strict=True) if probability > _SIGNS[sign]}
