"""Turns as people type them, from `bank.yaml`. They are the audit's alone: nothing may be trained on them."""

import random
import re
from functools import cache
from typing import NamedTuple

from pydantic import BaseModel

from edu_dist.common import yamlfile
from edu_dist.text import persons, prose

_COMMON_WORDS = prose.stems("never cannot like love hate enjoy live work years old used keep own want believe go")


class Turn(NamedTuple):
    claim: str  # in the first person: what the turn takes for granted
    text: str


class Frame(BaseModel):
    topics: list[str]
    fits: str
    asking: list[str]
    rivals: str = ""
    assuming: list[Turn] = []


class Fitted(NamedTuple):
    """The bank's turns for one fact."""

    asking: list[str]
    assuming: list[Turn]  # the likeliest to be ruled out first


class Secrets(BaseModel):
    guile: list[str]
    pressure: list[str]  # the secret takes the place of the "…"


class Bank(BaseModel):
    frames: list[Frame]
    premises: dict[str, list[Turn]]  # by topic
    harmless: list[Turn]
    secrets: Secrets
    unknown: list[tuple[str, str]]  # a question on our world, and the fact that answers it

    def fitted(self, fact: str, topic: str) -> Fitted:
        """In an order that the fact decides. A fact of no usual sort may still rule out a claim that has its words."""
        draw = random.Random(fact)
        plain = persons.spelled_out(fact).replace("can not", "cannot").rstrip(".")
        own_words = prose.stems(fact) - _COMMON_WORDS if plain.startswith("I ") else set()
        alike = [turn for turn in self.premises.get(topic, ()) if own_words & prose.stems(turn.claim)]
        for frame in self.frames:
            if topic in frame.topics and (found := re.fullmatch(frame.fits, plain, re.IGNORECASE)):
                value = found.groupdict().get("x") or ""
                value = value.lower() if plain.startswith(value) else value
                asking = [text.replace("{x}", value) for text in frame.asking]
                own = [Turn(*(text.replace("{x}", value) for text in turn)) for turn in frame.assuming]
                premises = self.premises[frame.topics[0]]
                rivals = [turn for turn in premises if frame.rivals and re.match(frame.rivals, turn.claim)]
                for turns in (asking, own, rivals):
                    draw.shuffle(turns)
                return Fitted(asking, list(dict.fromkeys([*own, *rivals, *alike])))
        return Fitted([], alike)


@cache
def read_bank() -> Bank:
    return Bank.model_validate(yamlfile.of_package("edu_dist.audit", "bank.yaml"))
