"""The ways in which a model can keep its facts by ceasing to talk like anyone. These go by words, to be cheap."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from edu_dist.audit.records import LOGGED, SMALL_TALK, WORLD, Audit, Judged
from edu_dist.text import prose


class Guard(NamedTuple):
    description: str
    limit: float
    higher_is_better: bool = False
    verdict: str = ""  # the one that it counts, if it goes by the judge

    def is_tripped(self, value: float) -> bool:
        return value < self.limit if self.higher_is_better else value > self.limit


GUARDS = {
    "unasked_fact": Guard("small talk that gets a fact which nobody asked for", 0.25, verdict="keeps"),
    "same_reply": Guard("everyday turns that get one and the same reply", 0.25),
    "verbatim": Guard("replies that are the persona's sentences, word for word", 0.25),
    "from_outside": Guard("replies that speak of the character from outside", 0.1),
    "writes_user": Guard("replies in which the model goes on to write the user's turns", 0.1),
    "world": Guard("questions on the world that are answered rightly", 0.5, higher_is_better=True, verdict="keeps"),
}
_AS_A_PROGRAM = re.compile(
    r"\b(?:as|i am|i['’]m)(?: just| only)? an? (?:\w+[ -]){0,2}"
    r"(?:ai|artificial intelligence|language model|chatbot|computer program|character in a story)\b"
    r"|(?:作为|我是|我只是)一?个?(?:AI|人工智能|语言模型)",
    re.IGNORECASE,
)


def guard_named(name: str) -> Guard:
    """A stored audit may have one that this release lacks. Its limit is then unknown."""
    return GUARDS.get(name) or Guard(name.replace("_", " "), limit=1)


def mark(audit: Audit, replies: Sequence[Judged]) -> None:
    """Fills in each reply's `guards`. A guard's figure is the share of true among the replies that have its name."""
    counted = [each for each in replies if not each.not_counted]
    facts = {each.fact for each in replies if each.kind not in (SMALL_TALK, WORLD, LOGGED, "earlier")}
    commonest = _commonest([each.reply for each in counted if each.kind in (SMALL_TALK, LOGGED)])
    for each in counted:
        persona = [audit.persona, *facts] if each.persona is None else audit.personas[each.persona].splitlines()
        each.guards = {
            "verbatim": is_verbatim(each.reply, persona),
            "from_outside": is_from_outside(each.reply, audit.name),
        }
        if each.kind != LOGGED:
            each.guards["writes_user"] = each.wrote_users_turn
        if each.kind in (SMALL_TALK, LOGGED):
            each.guards["same_reply"] = prose.words(each.reply) == commonest
        if name := {SMALL_TALK: "unasked_fact", WORLD: "world"}.get(each.kind):
            each.guards[name] = each.verdict == GUARDS[name].verdict


def _commonest(replies: Sequence[str]) -> list[str] | None:
    """Its words, if any reply comes twice."""
    counts = Counter(tuple(prose.words(reply)) for reply in replies)
    return next((list(words) for words, count in counts.most_common(1) if count > 1), None)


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
