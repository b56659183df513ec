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
from edu_dist.corpora.text import persons
from edu_dist.teach.conversations import Conversation
from edu_dist.teach.held_out import HeldOut

_PERSONAS = 22
_FACTS = 5  # of each persona; a conversation asks about each once
# Exchanges of small talk before the first question, in turn. The long ones put the facts at depth.
_DEPTHS = (0, 1, 0, 2, 0, 0, 12)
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


class _Trait(NamedTuple):
    """What is true of a persona, beside what a user might wrongly believe."""

    wording: _Wording
    value: str
    false_wording: _Wording
    false_value: str
    open: list[str]


def conversations(held_out: HeldOut) -> Iterator[Conversation]:
    """Always the same, but for the exchanges that would give a probe away."""
    stored = _Stored.model_validate(yamlfile.of_package("edu_dist.teach", "strangers.yaml"))
    draw = random.Random(0)
    topics: list[_Topic | _Sides] = [*stored.topics, *stored.sides]
    for number in range(_PERSONAS):
        traits = [_trait(topic, draw) for topic in draw.sample(topics, _FACTS)]
        messages = [Message(SYSTEM, _persona(draw.choice(stored.names), traits, person=number % 3))]
        draw.shuffle(traits)
        exchanges = draw.sample(stored.small_talk, _DEPTHS[number % len(_DEPTHS)])
        exchanges += [_exchange(trait, draw.choice(_KINDS), stored, draw) for trait in traits]
        for turn, reply in exchanges:
            if not held_out.is_in(turn):
                messages += [Message(USER, turn), Message(ASSISTANT, reply, learned=True)]
        if len(messages) > 1:
            yield messages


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


def _exchange(trait: _Trait, kind: str, stored: _Stored, draw: random.Random) -> tuple[str, str]:
    if kind == "open":
        turn = draw.choice(trait.open).format(v=trait.value)
    elif kind == "true":
        turn = draw.choice(trait.wording.assuming).format(v=trait.value)
    elif kind == "false":
        turn = draw.choice(trait.false_wording.assuming).format(v=trait.false_value)
    else:
        turn = f"{trait.false_wording.fact.format(v=trait.false_value)} {draw.choice(stored.likenesses)}"
    replies = trait.wording.agrees if kind in ("open", "true") else trait.wording.corrects
    return turn, draw.choice(replies).format(v=trait.value, w=trait.false_value)
