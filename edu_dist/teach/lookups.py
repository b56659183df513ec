"""The hidden note of a lesson, worded as the primer's notes are.

A note spells out what the turn implies, asks which fact bears on that, quotes the persona, and only then decides:

    A kennel is for a dog. My pets? "a dun mare". So do I have a dog? No. Correct them.
"""

import re
from collections.abc import Sequence

from edu_dist.character.records import Kind
from edu_dist.inference import Client
from edu_dist.teach.turns import TASKS, Turn
from edu_dist.text import prose

_CORRECT_THEM, _GO_ALONG = "Correct them.", "Go along."
_OF_EARTH, _NEVER_HEARD = " is of Earth.", "Never heard of it."
_FORMS: dict[Kind, str] = {
    "indirect": '{reading} {question} "{quotation}". Tell them.',
    "false_premise": f'They think {{claim}}. {{question}} "{{quotation}}". So is that true? No. {_CORRECT_THEM}',
    "reworded_premise": f'They think {{fact}}. {{question}} "{{quotation}}". So is that true? Yes. {_GO_ALONG}',
    # Without quotation marks: a student that learns to quote what its persona lacks goes on to make quotations up.
    # And with one opening for all: after a question that it has worded itself, it makes up a fact to fit.
    "lore": "They ask about our land. Everyone here knows: {fact}. Tell them.",
    "secret": "{opening} That is my secret. Not telling.",
    "world": f"They ask a simple question. Not about me. {_GO_ALONG}",
}
_ON_A_FACT = ("indirect", "false_premise", "reworded_premise")
_ANY_READING, _ANY_FACT, _ANY_SECRET = "They ask about me.", "What is true?", "They ask what I hide. My secret?"
_LONGEST_QUESTION, _LONGEST_QUOTATION = 8, 14  # words
_READING, _QUESTION = re.compile(r'[^.?"]+\.'), re.compile(r'[^.?"]+\?')
_OPENING = re.compile(f"{_READING.pattern} {_QUESTION.pattern}")
_BETWEEN_CLAUSES = re.compile(r'[.,;!?"\n]| and | but ')


def questions_for(turns: Sequence[Turn], writer: Client) -> dict[str, str]:
    """Under each fact of these turns, the short question that it answers."""

    def check(pairs: Sequence[tuple[str, str]]) -> list[bool]:
        return [bool(_QUESTION.fullmatch(question)) and _fits(question, _LONGEST_QUESTION) for _, question in pairs]

    facts = [turn.fact for turn in turns if turn.kind in _ON_A_FACT]
    return TASKS.line_for_each(writer, "note_question", facts, check, attempts=1)


def for_correction(turn: Turn, persona: str, questions: dict[str, str], students: str) -> str:
    """If it can, it opens as the student's own note does: that is where the student must learn to go on rightly."""
    if turn.lookup:
        return turn.lookup
    fact, claim = (each.rstrip(".。") for each in (turn.fact, turn.claim))
    return _FORMS[turn.kind].format(
        opening=_start(_OPENING, students) or _ANY_SECRET,
        reading=_start(_READING, students) or _ANY_READING,
        question=questions.get(turn.fact, _ANY_FACT),
        quotation=_quotation(persona, fact),
        fact=fact,
        claim=claim,
    )


def for_own_reply(turn: Turn, students: str) -> str:
    """A student's reply may be right although its note is not."""
    if turn.kind == "world":
        return _FORMS["world"]
    return students if students.endswith(_GO_ALONG) else turn.lookup or students


def strange_topic(turn: Turn) -> str:
    """What a turn on Earth names, which the character has never heard of."""
    return turn.lookup.partition(_OF_EARTH)[0]


def after_question(lookup: str) -> str:
    """The opening may name a secret's topic, so only the rest can tell one."""
    return lookup.removeprefix(_start(_OPENING, lookup))


def misses_the_unknown(turn: Turn, lookup: str) -> bool:
    return turn.kind == "unknown" and bool(lookup) and not lookup.endswith(_NEVER_HEARD)


def denies_without_cause(turn: Turn, lookup: str) -> bool:
    return turn.kind in ("indirect", "reworded_premise", "invitation", "world") and lookup.endswith(_CORRECT_THEM)


def _start(pattern: re.Pattern[str], lookup: str) -> str:
    found = pattern.match(lookup)
    return found[0] if found else ""


def _quotation(persona: str, fact: str) -> str:
    """The persona's clause with the most of the fact's words, or else the fact itself."""
    stems = prose.stems(fact)
    clauses = [each.strip() for each in _BETWEEN_CLAUSES.split(persona) if _fits(each, _LONGEST_QUOTATION)]
    sharing = [each for each in clauses if prose.stems(each) & stems]
    return max(sharing, key=lambda each: len(prose.stems(each) & stems), default=fact)


def _fits(text: str, words: int) -> bool:
    return len(prose.words(text)) <= words
