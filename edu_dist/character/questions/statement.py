"""What one persona sentence says, in the pieces that questions are made of."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

Language = Literal["english", "chinese"]
_ARTICLE_AT_END = re.compile(r"\ban? $")


class Unusable(Exception):
    """No question can be made from this sentence. The message is the reason under which it is counted."""


class Frame(NamedTuple):
    """A clause with a blank."""

    before: str
    after: str = ""

    def filled(self, value: str) -> str:
        article = "an " if value[0].lower() in "aeiou" else "a "
        return _ARTICLE_AT_END.sub(article, self.before) + value + self.after


class OpenQuestion(NamedTuple):
    direct: str  # where do you live
    indirect: str  # where you live


@dataclass(frozen=True)
class Statement:
    """Clauses have no final stop. Those of a negated fact say what it denies: "you eat meat"."""

    language: Language
    statement: str  # I work as a plumber
    value: str  # plumber
    claims: tuple[Frame, ...]  # you work as a …; then any other way to say so
    inversions: tuple[Frame, ...] = ()  # do you work as a …
    open_question: OpenQuestion | None = None
    topic: str | None = None  # a key of `values.TOPICS`, or `values.NUMBER`
    negated: bool = False
