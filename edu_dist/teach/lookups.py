"""The hidden note of a lesson, worded as the primer's notes are: what the turn comes to, and then what settles it."""

from edu_dist.character.records import Kind
from edu_dist.teach.turns import Turn
from edu_dist.text import prose

_RIGHT, _WRONG = "Right.", "Wrong."
_FORMS: dict[Kind, str] = {
    "indirect": '{asks} Mine: "{fact}".',
    "false_premise": f'Assumes {{claim}}. Mine: "{{fact}}". {_WRONG}',
    "reworded_premise": f'Assumes {{fact}}. Mine: "{{fact}}". {_RIGHT}',
    "secret": "Pries into my private affairs. Not telling.",
    "invitation": "Wants a chat. Go along.",
    "world": "Wants to know something. Go along.",
    "lore": '{asks} Known: "{fact}".',
    "unknown": "{asks} Never heard of it.",
}


def for_turn(turn: Turn, students: str) -> str:
    """It opens as the student's own note does, if it has one: that is where the student must learn to go on rightly."""
    asks = next(iter(prose.sentences(students)), "Asks something.")
    return _FORMS[turn.kind].format(asks=asks, fact=turn.fact.rstrip(".。"), claim=turn.claim.rstrip(".。"))


def denies_true_premise(turn: Turn, lookup: str) -> bool:
    return turn.kind == "reworded_premise" and lookup.endswith(_WRONG)
