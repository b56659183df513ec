"""The facts of a persona's plain first-person sentences and profile fields, in either language."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from edu_dist.character.questions import chinese, english
from edu_dist.character.questions.statement import Statement, Unusable
from edu_dist.text import prose
from edu_dist.text.chinese import IS_CJK
from edu_dist.text.persons import spelled_out

_SECRECY = re.compile(
    r"\b(?:never|not|rarely) (?:\w+ ){0,2}(?:speak (?:of|about)|talk about|tell|mention|discuss|reveal|admit)\b"
    r"|\b(?:secret|secretly|hide|nobody knows|no one knows|tell nobody|tell no one)\b|秘密|不(?:提|告诉)",
    re.IGNORECASE,
)


class Reading(NamedTuple):
    facts: dict[str, Statement]  # under their sentences
    skipped: dict[str, str]  # the other sentences, each with the reason


def read_persona(persona: Sequence[str]) -> Reading:
    sentences = prose.sentences("\n".join(persona))
    reading = Reading({}, {})
    for sentence, following in zip(sentences, [*sentences[1:], ""], strict=False):
        try:
            if _SECRECY.search(spelled_out(sentence)) or _points_back_to_a_secret(spelled_out(following)):
                raise Unusable("it may be a secret")
            is_chinese = IS_CJK.match(sentence)
            reading.facts[sentence] = chinese.parse(sentence) if is_chinese else english.parse(spelled_out(sentence))
        except Unusable as reason:
            reading.skipped[sentence] = str(reason)
    return reading


def _points_back_to_a_secret(sentence: str) -> bool:
    return bool(_SECRECY.search(sentence) and re.search(r"\b(?:it|this|that)\b|[这此]", sentence, re.IGNORECASE))


def has_one_answer(fact: Statement, facts: Sequence[Statement]) -> bool:
    """Whether it has an open question that no other of the facts answers."""
    return bool(fact.open_question) and sum(each.open_question == fact.open_question for each in facts) == 1
