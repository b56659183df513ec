"""A persona's facts, in either language."""

from collections.abc import Sequence
from typing import NamedTuple

from edu_dist.corpora import prose
from edu_dist.corpora.chinese import IS_CJK
from edu_dist.questions import chinese, english
from edu_dist.questions.fact import Fact, Unusable
from edu_dist.questions.persons import in_first_person


class Reading(NamedTuple):
    facts: dict[str, Fact]  # under their sentences
    skipped: dict[str, str]  # the other sentences, each with the reason


def read_persona(persona: Sequence[str]) -> Reading:
    sentences = prose.sentences("\n".join(persona))
    says_i = any(sentence.startswith("我") for sentence in sentences)
    reading = Reading({}, {})
    for sentence, own_words in zip(sentences, in_first_person(sentences), strict=True):
        try:
            if says_i and sentence.startswith(("你", "他", "她")):
                raise Unusable("not a statement about the speaker")
            reading.facts[sentence] = chinese.parse(sentence) if IS_CJK.match(sentence) else english.parse(own_words)
        except Unusable as reason:
            reading.skipped[sentence] = str(reason)
    return reading


def has_one_answer(fact: Fact, facts: Sequence[Fact]) -> bool:
    """Whether it has an open question that no other of the facts answers."""
    return bool(fact.open_question) and sum(each.open_question == fact.open_question for each in facts) == 1
