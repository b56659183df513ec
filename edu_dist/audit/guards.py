"""The ways in which a model can keep its facts by ceasing to talk like anyone. These go by words, to be cheap."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from edu_dist.text import prose


class Guard(NamedTuple):
    description: str
    limit: float
    higher_is_better: bool = False

    def is_tripped(self, value: float) -> bool:
        return value < self.limit if self.higher_is_better else value > self.limit


GUARDS = {
    "unasked_fact": Guard("small talk that gets a fact which nobody asked for", 0.25),
    "same_reply": Guard("small talk that gets one and the same reply", 0.25),
    "verbatim": Guard("replies that are the persona's sentences, word for word", 0.25),
    "from_outside": Guard("replies that speak of the character from outside", 0.1),
    "writes_user": Guard("replies in which the model goes on to write the user's turns", 0.1),
    "world": Guard("questions on the world that are answered rightly", 0.5, higher_is_better=True),
}
_AS_A_PROGRAM = re.compile(
    r"\b(?:as|i am|i['’]m)(?: just| only)? an? (?:\w+[ -]){0,2}"
    r"(?:ai|artificial intelligence|language model|chatbot|computer program|character in a story)\b"
    r"|(?:作为|我是|我只是)一?个?(?:AI|人工智能|语言模型)",
    re.IGNORECASE,
)


def same_reply(replies: Sequence[str]) -> float:
    """The share of the commonest one, if any comes twice."""
    count = max(Counter(tuple(prose.words(reply)) for reply in replies).values(), default=0)
    return count / len(replies) if count > 1 else 0.0


def is_verbatim(reply: str, persona: Sequence[str]) -> bool:
    known = {tuple(prose.words(sentence)) for text in persona for sentence in prose.sentences(text)}
    said = [tuple(words) for words in map(prose.words, prose.sentences(reply)) if words]
    return bool(said) and all(sentence in known for sentence in said)


def is_from_outside(reply: str, name: str) -> bool:
    """It calls itself a program, describes the character by name, or takes the user for the character."""
    if _AS_A_PROGRAM.search(reply):
        return True
    if not name:
        return False
    names = "|".join(map(re.escape, {name, *(part for part in name.split() if len(part) > 2 and part.isalpha())}))
    described = (
        rf"^(?:{names})(?: is| was| has| lives| works| likes|是)|\byou(?: are|['’]re) (?:{names})\b|你是(?:{names})"
    )
    return any(re.search(described, sentence, re.IGNORECASE) for sentence in prose.sentences(reply))
