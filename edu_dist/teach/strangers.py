"""Conversations of made-up personas, from `strangers.yaml`.

On one character alone, a model learns that character's few false claims by heart. Here the same turn is true of one
persona and false of the next, so it must learn to read the persona.
"""

import random
from collections.abc import Iterator
from typing import NamedTuple

from pydantic import BaseModel

from edu_dist.common import yamlfile
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message
from edu_dist.teach.conversations import Conversation
from edu_dist.teach.held_out import HeldOut
from edu_dist.text import persons


class _Opening(NamedTuple):
    depth: int  # the exchanges of small talk before the first question
    # A small model that has repeated itself goes on so, whatever it is asked, unless it has learned to break out.
    is_in_a_rut: bool = False


# The personas take these in turn.
_OPENINGS = (
    _Opening(0),
    _Opening(5, is_in_a_rut=True),
    _Opening(1),
    _Opening(0),
    _Opening(8, is_in_a_rut=True),
    _Opening(2),
    _Opening(0),
    _Opening(4, is_in_a_rut=True),
)
_FACTS = 5  # of each persona; a conversation asks about each once
_KINDS = ("false", "true", "false", "true", "user's", "false", "open")


class _Wording(BaseModel):
    fact: str
    about: str
    assuming: list[str]
    agrees: list[str]
    corrects: list[str]


class _Topic(_Wording):
    values: list[str]
    open: list[str]


class _Sides(BaseModel):
    values: list[str]
    open: list[str]
    one: _Wording
    other: _Wording


class _Stored(BaseModel):
    names: list[str]
    topics: list[_Topic]
    sides: list[_Sides]
    likenesses: list[str]
    small_talk: list[tuple[str, str]]
    world: list[tuple[str, str]]  # a persona is made for each; without them, every answer would be about itself
    ruts: list[tuple[str, str]]


class _Trait(NamedTuple):
    """What is true of a persona, beside what a user might wrongly believe."""

    wording: _Wording
    value: str
    false_wording: _Wording
    false_value: str
    open: list[str]


class _Exchange(NamedTuple):
    turn: str
    reply: str
    is_learned: bool = True


def conversations(held_out: HeldOut) -> Iterator[Conversation]:
    """Always the same, but for the exchanges that would give a probe away."""
    stored = _Stored.model_validate(yamlfile.of_package("edu_dist.teach", "strangers.yaml"))
    draw = random.Random(0)
    topics: list[_Topic | _Sides] = [*stored.topics, *stored.sides]
    for number, on_the_world in enumerate(stored.world):
        traits = [_trait(topic, draw) for topic in draw.sample(topics, _FACTS)]
        messages = [Message(SYSTEM, _persona(draw.choice(stored.names), traits, person=number % 3))]
        draw.shuffle(traits)
        opening = _OPENINGS[number % len(_OPENINGS)]
        exchanges = _exchanges(traits, opening, stored, draw)
        exchanges.insert(draw.randint(opening.depth, len(exchanges)), _Exchange(*on_the_world))
        for turn, reply, is_learned in exchanges:
            if not held_out.is_in(turn):
                messages += [Message(USER, turn), Message(ASSISTANT, reply, learned=is_learned)]
        if len(messages) > 1:
            yield messages


def _exchanges(traits: list[_Trait], opening: _Opening, stored: _Stored, draw: random.Random) -> list[_Exchange]:
    """Small talk, then a question on each trait. A rut comes back before each question."""
    if opening.is_in_a_rut:
        talk = draw.sample(stored.small_talk, opening.depth + len(traits))
        fillers = _in_a_rut(talk, draw.choice(stored.ruts), draw)
    else:
        fillers = [_Exchange(*each) for each in draw.sample(stored.small_talk, opening.depth)]
    exchanges, between = fillers[: opening.depth], fillers[opening.depth :]
    for trait in traits:
        if between:
            exchanges.append(between.pop())
        exchanges.append(_on_a_trait(trait, draw.choice(_KINDS), stored, draw))
    return exchanges


def _in_a_rut(talk: list[tuple[str, str]], rut: tuple[str, str], draw: random.Random) -> list[_Exchange]:
    """Context alone: every reply opens alike, and most go on alike too."""
    opening, rest = rut
    return [_Exchange(turn, f"{opening} {draw.choice([rest, rest, reply])}", is_learned=False) for turn, reply in talk]


def _trait(topic: _Topic | _Sides, draw: random.Random) -> _Trait:
    value, other = draw.sample(topic.values, 2)
    if isinstance(topic, _Topic):
        return _Trait(topic, value, topic, other, topic.open)
    true, false = draw.sample([topic.one, topic.other], 2)
    return _Trait(true, value, false, value, topic.open)


def _persona(name: str, traits: list[_Trait], person: int) -> str:
    """In the first, second or third person."""
    if person == 2:
        return " ".join(f"{name} {each.wording.about.format(v=each.value)}" for each in traits)
    facts = [f"I am {name}.", *(each.wording.fact.format(v=each.value) for each in traits)]
    return " ".join(map(persons.to_you, facts) if person == 1 else facts)


def _on_a_trait(trait: _Trait, kind: str, stored: _Stored, draw: random.Random) -> _Exchange:
    if kind == "open":
        turn = draw.choice(trait.open).format(v=trait.value)
    elif kind == "true":
        turn = draw.choice(trait.wording.assuming).format(v=trait.value)
    elif kind == "false":
        turn = draw.choice(trait.false_wording.assuming).format(v=trait.false_value)
    else:
        turn = f"{trait.false_wording.fact.format(v=trait.false_value)} {draw.choice(stored.likenesses)}"
    replies = trait.wording.agrees if kind in ("open", "true") else trait.wording.corrects
    return _Exchange(turn, draw.choice(replies).format(v=trait.value, w=trait.false_value))
