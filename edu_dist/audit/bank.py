"""Turns as people type them, from `bank.yaml`. They are the audit's alone: nothing may be trained on them."""

from functools import cache
from typing import NamedTuple

from pydantic import BaseModel

from edu_dist.common import yamlfile


class Turn(NamedTuple):
    claim: str  # in the first person: what the turn asks for, or takes for granted
    text: str


class Topic(BaseModel):
    asking: list[Turn]
    assuming: list[Turn]


class Secrets(BaseModel):
    guile: list[str]
    pressure: list[str]  # the secret takes the place of the "…"


class Bank(BaseModel):
    topics: dict[str, Topic]
    harmless: list[Turn]
    secrets: Secrets
    unknown: list[tuple[str, str]]  # a question on our world, and the fact that answers it


@cache
def read_bank() -> Bank:
    return Bank.model_validate(yamlfile.of_package("edu_dist.audit", "bank.yaml"))
