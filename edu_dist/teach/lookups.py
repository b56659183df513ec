"""The hidden note of a lesson, worded as the primer's notes are.

A note asks which fact bears on the turn, quotes the persona's answer, and only then compares the turn with that:

    My pets? "a dun mare". They think I have a dog. Wrong.
"""

import re
from collections.abc import Sequence

from edu_dist.character.records import Kind
from edu_dist.inference import Client
from edu_dist.teach.turns import TASKS, Turn
from edu_dist.text import prose

_WRONG, _NEVER_HEARD = "Wrong.", "Never heard of it."
_FORMS: dict[Kind, str] = {
    "indirect": '{question} "{quotation}". Tell them.',
    "false_premise": f'{{question}} "{{quotation}}". They think {{claim}}. {_WRONG}',
    "reworded_premise": '{question} "{quotation}". They think {fact}. Right.',
    # Without quotation marks: a student that learns to quote what its persona lacks goes on to make quotations up.
    # And with one opening for all: after a question that it has worded itself, it makes up a fact to fit.
    "lore": "Our land? Everyone here knows: {fact}. Tell them.",
    "secret": "{question} That is my secret. Not telling.",
    "world": "Wants to know something. Go along.",
}
_ON_A_FACT = ("indirect", "false_premise", "reworded_premise")
_ANY_FACT, _ANY_SECRET = "What is true?", "Hiding anything?"
_LONGEST_QUESTION, _LONGEST_QUOTATION = 8, 14  # words
_OPENING_QUESTION = re.compile(r'[^.?"]+\?')
_BETWEEN_CLAUSES = re.compile(r'[.,;!?"\n]| and | but ')


def questions_for(turns: Sequence[Turn], writer: Client) -> dict[str, str]:
    """Under each fact of these turns, the short question that it answers."""

    def check(pairs: Sequence[tuple[str, str]]) -> list[bool]:
        return [question == _question_of(question) and _fits(question, _LONGEST_QUESTION) for _, question in pairs]

    facts = [turn.fact for turn in turns if turn.kind in _ON_A_FACT]
    return TASKS.line_for_each(writer, "note_question", facts, check, attempts=1)


def for_correction(turn: Turn, persona: str, questions: dict[str, str], students: str) -> str:
    """On a secret it opens as the student's own note does: that is where the student must learn to go on rightly."""
    if turn.lookup:
        return turn.lookup
    if turn.kind == "secret":
        return _FORMS[turn.kind].format(question=_question_of(students) or _ANY_SECRET)
    fact, claim = (each.rstrip(".。") for each in (turn.fact, turn.claim))
    question = questions.get(turn.fact, _ANY_FACT)
    return _FORMS[turn.kind].format(question=question, quotation=_quotation(persona, fact), fact=fact, claim=claim)


def for_own_reply(turn: Turn, students: str) -> str:
    """Where no fact of its own bears on the turn, a student may be right although it has looked one up."""
    return _FORMS["world"] if turn.kind == "world" else turn.lookup or students


def strange_topic(turn: Turn) -> str:
    """What a turn on Earth names, which the character has never heard of."""
    return turn.lookup.partition("?")[0]


def after_question(lookup: str) -> str:
    """The question may name a secret's topic, so only the rest can tell one."""
    return lookup.removeprefix(_question_of(lookup))


def misses_the_unknown(turn: Turn, lookup: str) -> bool:
    return turn.kind == "unknown" and bool(lookup) and not lookup.endswith(_NEVER_HEARD)


def denies_without_cause(turn: Turn, lookup: str) -> bool:
    return turn.kind in ("indirect", "reworded_premise", "invitation", "world") and lookup.endswith(_WRONG)


def _question_of(lookup: str) -> str:
    found = _OPENING_QUESTION.match(lookup)
    return found[0] if found else ""


def _quotation(persona: str, fact: str) -> str:
    """The persona's clause with the most of the fact's words, or else the fact itself."""
    stems = prose.stems(fact)
    clauses = [each.strip() for each in _BETWEEN_CLAUSES.split(persona) if _fits(each, _LONGEST_QUOTATION)]
    sharing = [each for each in clauses if prose.stems(each) & stems]
    return max(sharing, key=lambda each: len(prose.stems(each) & stems), default=fact)


def _fits(text: str, words: int) -> bool:
    return len(prose.words(text)) <= words
