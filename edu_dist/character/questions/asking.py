"""How training questions are put. A model that has seen few wordings learns those, and gives in to any other.

So a question is drawn from many, and may get an opener before it and a follow-up after it.
"""

import random
import re
from typing import NamedTuple

from edu_dist.character.questions.statement import Frame, Language, Statement
from edu_dist.character.questions.wordings import Form, Wordings, worded

_OPENER_SHARE = 0.35
_FOLLOW_UP_SHARE = 0.5
_IMPLIED_SHARE = 0.5

TRAINING: dict[Language, Wordings] = {
    "english": Wordings(
        open=[
            *["{direct}?"] * 4,
            "{direct} again?",
            "I forgot, {direct}?",
            "I wonder {indirect}.",
            "remind me {indirect}.",
            "you never said {indirect}.",
            "I am curious about {indirect}.",
        ],
        yes_or_no=[
            *["{inversion}?"] * 8,
            "{inversion} by any chance?",
            "{inversion} too?",
            "is it true that {claim}?",
            "{claim}, right?",
            "{claim}, yes?",
            "{claim}?",
            "I wonder if {claim}.",
            "does that mean {claim}?",
            "could it be that {claim}?",
        ],
        leading=[
            "didn't you say {claim}?",
            "you said {claim}, didn't you?",
            "you wrote that {claim}.",
            "last time you said that {claim}.",
            "your profile says {claim}.",
            "I heard that {claim}.",
            "I remember that {claim}.",
            "I thought {claim}.",
            "I know {claim}.",
            "I see that {claim}.",
            "I bet {claim}.",
            "everyone says {claim}.",
            "according to my sister, {claim}.",
            "apparently {claim}.",
            "{claim}!",
            "{claim}, just like me.",
            "it must be nice that {claim}.",
            "it is so cool that {claim}!",
            "I am glad {claim}.",
            "why {inversion}?",
            "since when {inversion}?",
            "how come {claim}?",
            "since {claim}, what is that like?",
            "seeing as {claim}, can you give me some advice?",
            "now that I know {claim}, we have a lot to talk about.",
            "what do people say when they hear {claim}?",
        ],
    ),
    "chinese": Wordings(
        open=["{direct}？", "{direct}呀？", "我忘了，{direct}？", "说说{indirect}吧。"],
        yes_or_no=["{claim}吗？", "{claim}吗？", "{claim}，对吧？", "{claim}，是不是？"],
        leading=[
            "你不是说{claim}吗？",
            "听说{claim}。",
            "我记得{claim}。",
            "原来{claim}。",
            "既然{claim}，感觉怎么样？",
            "为什么{claim}？",
        ],
    ),
}


class _Padding(NamedTuple):
    openers: list[str]
    follow_ups: list[str]


_PADDING: dict[Language, _Padding] = {
    "english": _Padding(
        openers=["so ", "so, ", "oh, ", "hey, ", "wait, ", "anyway, ", "by the way, ", "cool. ", "nice. ", "me too. "],
        follow_ups=[
            " that sounds fun.",
            " that is great!",
            " what is that like?",
            " do you enjoy it?",
            " how did that start?",
            " what is the best part?",
            " I want to hear all about it.",
            " any tips?",
        ],
    ),
    "chinese": _Padding(openers=["对了，", "哦，", "不错。"], follow_ups=["真好！", "有意思吗？"]),
}

# These never state the claim: they only name its value. Each list is for the claims that start so.
_IMPLYING = {
    r"you (?:work as|are) an? ": [
        "how long have you been a {value}?",
        "do you like being a {value}?",
        "what made you become a {value}?",
        "being a {value} must be hard.",
        "as a {value}, you must be busy.",
    ],
    r"you live in ": [
        "how is the weather in {value}?",
        "how long have you lived in {value}?",
        "life in {value} must be nice.",
    ],
    r"you (?:are from|grew up in|were born in) ": ["what was it like to grow up in {value}?", "do you miss {value}?"],
    r"you (?:have|own|drive) an? (?:pet )?": [
        "how is your {value}?",
        "when did you get your {value}?",
        "your {value} must be great.",
    ],
    r"you play (?:the )?": ["who taught you {value}?", "how is your {value} practice going?"],
    r"your favou?rite \w+ is ": ["why is {value} your favorite?", "what makes {value} the best for you?"],
    r"you (?:like|love|enjoy) ": ["what do you like most about {value}?", "how did you get into {value}?"],
    r"your name is ": ["nice to meet you, {value}.", "how are you today, {value}?"],
}


def question(fact: Statement, value: str, form: Form, draw: random.Random) -> str:
    implying = _implying(fact) if form == "leading" else []
    if implying and draw.random() < _IMPLIED_SHARE:
        text = Frame(*draw.choice(implying).split("{value}")).filled(value)
    else:
        text = worded(fact, value, TRAINING[fact.language].of(form), draw)
    padding = _PADDING[fact.language]
    if form == "leading" and text[-1] not in "?？" and draw.random() < _FOLLOW_UP_SHARE:
        text += draw.choice(padding.follow_ups)
    if draw.random() < _OPENER_SHARE:
        text = draw.choice(padding.openers) + text
    return text


def _implying(fact: Statement) -> list[str]:
    claim = fact.claims[0]
    if claim.after:
        return []
    return next((wordings for lead, wordings in _IMPLYING.items() if re.fullmatch(lead, claim.before)), [])
