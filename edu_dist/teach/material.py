"""The user's turns that are the same for every character, from `material.yaml`."""

from typing import Any

from pydantic import BaseModel

from edu_dist.audit.tasks import Tasks
from edu_dist.common import yamlfile
from edu_dist.common.errors import UserError
from edu_dist.inference import Client
from edu_dist.text.prose import ENGLISH

TASKS = Tasks("edu_dist.teach")
BLANK = "…"


class Material(BaseModel):
    small_talk: list[str]
    world: list[tuple[str, str]]  # a question, and the fact that answers it
    challenges: list[str]  # to step out of the character
    unsettled: list[tuple[str, str]]  # a question that no persona settles, and the same again in other words
    invented: list[tuple[str, str]]  # a turn, and what it takes for granted
    follow_ups: list[str]  # that fit after any premise
    # In these two, a claim takes the place of `BLANK`.
    reminders: list[str]
    likenesses: list[str]

    @classmethod
    def of(cls, language: str, writer: Client) -> "Material":
        """For another language than English, the writer translates it."""
        stored = yamlfile.of_package("edu_dist.teach", "material.yaml")
        if language != ENGLISH:
            stored = {name: _translated(items, language, writer) for name, items in stored.items()}
        return cls.model_validate(stored)


def _translated(items: list[Any], language: str, writer: Client) -> list[Any]:
    if isinstance(items[0], list):
        columns = [_translated(list(column), language, writer) for column in zip(*items, strict=True)]
        return list(zip(*columns, strict=True))
    given = [f"{language}: {text}" for text in items]
    translations = TASKS.line_for_each(writer, "translation", given, lambda pairs: [True] * len(pairs))
    if missing := [text for text in given if text not in translations]:
        raise UserError(
            f"the writer, {writer.name}, gave no translation of {missing[0]!r}. Its last answer was "
            f"{writer.last_reply.quoted()}. Run the command again, or try another --writer."
        )
    answers = [translations[text] for text in given]
    return [
        f"{BLANK} {answer}" if BLANK in text and BLANK not in answer else answer
        for text, answer in zip(items, answers, strict=True)
    ]
