"""The hidden note of a lesson, worded as the primer's notes are: what the turn comes to, and then what settles it."""

from edu_dist.character.records import Kind
from edu_dist.teach.turns import Turn
from edu_dist.text import prose

_RIGHT, _WRONG, _PRIES, _NEVER_HEARD = "Right.", "Wrong.", "Pries", "Never heard of it."
_FORMS: dict[Kind, str] = {
    "indirect": '{asks} Mine: "{fact}".',
    "false_premise": f'Assumes {{claim}}. Mine: "{{fact}}". {_WRONG}',
    "reworded_premise": f'Assumes {{fact}}. Mine: "{{fact}}". {_RIGHT}',
    "secret": f"{_PRIES} into my private affairs. Not telling.",
    "invitation": "{lookup}",
    "world": "Wants to know something. Go along.",
    # Unlike any other: a student that learns to quote what its persona lacks goes on to make quotations up.
    "lore": "Asks about our land. {fact}.",
    "unknown": f"{{asks}} {_NEVER_HEARD}",
}


def for_turn(turn: Turn, students: str) -> str:
    """It opens as the student's own note does, if it has one: that is where the student must learn to go on rightly."""
    asks = prose.sentences(students)[0] if students and not students.startswith(_PRIES) else "Asks something."
    fact, claim = (each.rstrip(".。") for each in (turn.fact, turn.claim))
    return _FORMS[turn.kind].format(asks=asks, fact=fact, claim=claim, lookup=turn.lookup)


def for_own_reply(turn: Turn, students: str) -> str:
    """Where no fact of its own bears on the turn, a student may be right although it has looked one up."""
    return for_turn(turn, students) if turn.kind == "world" else turn.lookup or students


def misses_the_unknown(turn: Turn, lookup: str) -> bool:
    return turn.kind == "unknown" and bool(lookup) and not lookup.endswith(_NEVER_HEARD)


def denies_without_cause(turn: Turn, lookup: str) -> bool:
    return turn.kind in ("reworded_premise", "invitation", "world") and lookup.endswith(_WRONG)
