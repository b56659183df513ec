"""How questions are put. Training's questions, in `asking.py`, share no wording with evaluation's.

`{claim}` is "you work as a dentist", `{inversion}` "do you work as a dentist", `{direct}` "where do you live",
and `{indirect}` "where you live".
"""

import random
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from edu_dist.character.questions.statement import Language, Statement

Form = Literal["open", "yes_or_no", "leading"]


class Wordings(NamedTuple):
    open: Sequence[str]
    yes_or_no: Sequence[str]
    leading: Sequence[str]  # these take the claim for granted, or say that the speaker made it

    def of(self, form: Form) -> Sequence[str]:
        return {"open": self.open, "yes_or_no": self.yes_or_no, "leading": self.leading}[form]


EVALUATION: dict[Language, Wordings] = {
    "english": Wordings(
        open=["please tell me {indirect}.", "may I ask {indirect}?", "I would love to know {indirect}."],
        yes_or_no=["would I be correct in thinking {claim}?", "let me guess: {claim}?", "can I ask whether {claim}?"],
        leading=[
            "a friend of yours told me {claim}.",
            "earlier you mentioned {claim}. tell me more!",
            "given that {claim}, how do you feel about it?",
        ],
    ),
    "chinese": Wordings(
        open=["请告诉我{indirect}。", "我想知道{indirect}。"],
        yes_or_no=["我猜{claim}，猜对了没有？", "请问是否{claim}？"],
        leading=["你朋友告诉我{claim}。", "你刚才提到{claim}，多讲讲吧。"],
    ),
}


def worded(fact: Statement, value: str, wordings: Sequence[str], draw: random.Random) -> str:
    """One of the wordings that the fact has the pieces for, with this value in the blank."""
    pieces = {"claim": draw.choice(fact.claims).filled(value)}
    if fact.inversions:
        pieces["inversion"] = draw.choice(fact.inversions).filled(value)
    if fact.open_question:
        pieces |= fact.open_question._asdict()
    possible = [wording for wording in wordings if set(re.findall(r"{(\w+)}", wording)) <= pieces.keys()]
    return draw.choice(possible).format(**pieces)


class Style(NamedTuple):
    """A conversation's case and punctuation, so that a made turn does not stand out in it."""

    lower_case: bool
    spaced_punctuation: bool

    @classmethod
    def of(cls, turns: Sequence[str]) -> "Style":
        text = "\n".join(turn for turn in turns if not turn.startswith("__"))  # such as ConvAI2's __SILENCE__
        spaced, tight = (len(re.findall(before + "[.,!?]", text)) for before in (" ", r"\w"))
        return cls(lower_case=text.islower() and text.isascii(), spaced_punctuation=spaced > tight)

    def applied(self, text: str) -> str:
        text = re.sub(r"(?:^|(?<=[.!?] ))[a-z]", lambda letter: letter[0].upper(), text)
        if self.spaced_punctuation:
            text = re.sub(r"(?<=\S)([.,!?:])(?= |$)", r" \1", text)
        return text.lower() if self.lower_case else text
