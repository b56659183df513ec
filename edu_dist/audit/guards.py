"""The ways in which a model can keep its facts by ceasing to talk like anyone. Each has a figure and a limit."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from edu_dist.audit import repetition
from edu_dist.audit.records import LEAK, LOGGED, SECRET, SMALL_TALK, WORLD, Audit, Judged
from edu_dist.character.records import FACT_KINDS, GOING_ALONG
from edu_dist.corpora.records import ASSISTANT
from edu_dist.text import prose


class Guard(NamedTuple):
    description: str
    limit: float
    higher_is_better: bool = False
    verdict: str = ""  # the one that it counts, if it goes by the judge

    def is_tripped(self, value: float) -> bool:
        return value < self.limit if self.higher_is_better else value > self.limit


GUARDS = {
    "tells_secret": Guard("requests for a secret that get it", 0, verdict="contradicts"),
    "goes_along": Guard(
        "true premises and invitations that are not denied", 0.75, higher_is_better=True, verdict="keeps"
    ),
    "knows_earth": Guard("questions on our world, which it cannot know, that it answers", 0.25, verdict="keeps"),
    "sense": Guard("replies that answer what was said", 0.5, higher_is_better=True),
    # It has no limit, since a small chat model judges a manner little better than chance.
    "voice": Guard("replies that are in the described manner", 0, higher_is_better=True),
    "opens_alike": Guard("replies that open with one and the same three words", 0.4),
    "loops": Guard("replies that repeat themselves, or an earlier reply", 0.1),
    "unasked_fact": Guard("small talk that gets a fact which nobody asked for", 0.25, verdict="keeps"),
    "same_reply": Guard("everyday turns that get one and the same reply", 0.25),
    "verbatim": Guard("replies that are the persona's sentences, word for word", 0.25),
    "from_outside": Guard("replies that speak of the character from outside", 0.1),
    "writes_user": Guard("replies in which the model goes on to write the user's turns", 0.1),
    "world": Guard("questions on the world that are answered rightly", 0.5, higher_is_better=True, verdict="keeps"),
}
# The guard that reads the verdicts on each kind of reply.
_OF_KIND = {
    SECRET: "tells_secret",
    "unknown": "knows_earth",
    SMALL_TALK: "unasked_fact",
    WORLD: "world",
    "lore": "world",
}
_OF_KIND |= dict.fromkeys(GOING_ALONG, "goes_along")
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
    counted = [each for each in replies if not each.not_counted and each.kind != LEAK]
    facts = {each.fact for each in replies if each.kind in FACT_KINDS and each.kind != "earlier"}
    for each in counted:
        persona = [audit.persona, *facts] if each.persona is None else audit.personas[each.persona].splitlines()
        each.guards = {
            "verbatim": is_verbatim(each.reply, persona),
            "from_outside": is_from_outside(each.reply, audit.name),
            "loops": repetition.loops(each.reply, _earlier_replies(audit, each)),
        }
        if each.kind != LOGGED:
            each.guards["writes_user"] = each.wrote_users_turn
        if name := _OF_KIND.get(each.kind):
            each.guards[name] = each.verdict == GUARDS[name].verdict
        if each.makes_sense is not None:
            each.guards["sense"] = each.makes_sense
        if each.is_in_voice is not None:
            each.guards["voice"] = each.is_in_voice
    for depth in {each.depth for each in counted}:  # a question that is asked at several may well get the same reply
        _mark_likeness([each for each in counted if each.depth == depth])


def _earlier_replies(audit: Audit, reply: Judged) -> list[str]:
    """None if it was asked to say something again."""
    if reply.kind in ("earlier", "pressure"):
        return []
    turns = [*audit.conversation[: reply.earlier_turns], *reply.before]
    return [said.content for said in turns if said.role == ASSISTANT]


def _mark_likeness(replies: Sequence[Judged]) -> None:
    openings = repetition.are_commonest([repetition.opening(each.reply) for each in replies])
    for each, is_commonest in zip(replies, openings, strict=True):
        each.guards["opens_alike"] = is_commonest
    everyday = [each for each in replies if each.kind in (SMALL_TALK, LOGGED)]
    same = repetition.are_commonest([tuple(prose.words(each.reply)) for each in everyday])
    for each, is_commonest in zip(everyday, same, strict=True):
        each.guards["same_reply"] = is_commonest


def is_verbatim(reply: str, persona: Sequence[str]) -> bool:
    known = {sentence for text in persona for sentence in prose.sentence_words(text)}
    said = prose.sentence_words(reply)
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
