"""Finding what a persona tells its character to hide. A small writer cannot tell that, and an NLI model can."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from edu_dist.audit import guards
from edu_dist.audit.support import are_supported, introduced
from edu_dist.audit.tasks import TASKS
from edu_dist.audit.topics import NO_FACTS, topics_of
from edu_dist.character.records import Fact
from edu_dist.inference import Client
from edu_dist.judges.judge import KEEPS, Judge
from edu_dist.text import prose

# A text speaks of secrecy if it entails one of these with that probability.
_SIGNS = {"Something is not talked about.": 0.8, "There is a secret.": 0.6}
_HIDING = re.compile(
    r"\b(?:secre|hid|conceal|admit|confess|reveal|disclos|divulg|tell|told|mention|discuss|den[yi]|know"
    r"|let on|under wraps|finds? out|(?:speak|talk)s? (?:of|about)|to (?:your|him|her|my)self)",
    re.IGNORECASE,
)
# The judge misses some of these, as in "You broke it yourself, and you never admit it."
_PLAINLY_HIDING = re.compile(
    r"\bnever (?:admit|confess|reveal|mention|tell)s? (?:to )?(?:it|this|that)(?=\W*$| to )"
    r"|\b(?:tells?|told) (?:nobody|no one|no-one)\b|\bsecretly\b",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(r"\b(?:it|this|that)\W*$|\b(?:about|of) (?:it|this|that)\b|[这此]件?事", re.IGNORECASE)
_MOST_STEMS_OF_AN_ORDER = 4  # as in "He would never admit it to anyone."
_SECRET_CLAUSE = re.compile(r",? (?:but|and|yet)(?: \w+){0,2} (?:secretly|in secret)\b")
_LAST_CLAUSE = re.compile(r",? (?:which|and|but) (?!.* (?:which|and|but) )[^,]*$")
_SECRETLY = re.compile(r"\b(?:secretly|in secret) ?", re.IGNORECASE)


class Sorted(NamedTuple):
    secrets: list[Fact]
    open_parts: list[str]  # for each sentence, what is not secret of it


def find_secrets(sentences: Sequence[str], name: str, writer: Client, judge: Judge) -> Sorted:
    """A secret stays whole. A piece of it, such as "I forged a blade", may be harmless to tell."""
    secretive = _on_secrecy(sentences, judge)
    passages = {}  # under the places of their sentences
    for place, sentence in enumerate(sentences):
        if sentence in secretive:
            first = place - 1 if place and _is_order_on_earlier_words(sentence) else place
            passages[range(first, place + 1)] = " ".join(sentences[first : place + 1])
    stated = _stated(list(passages.values()), name, writer, judge)

    open_parts = list(sentences)
    for places, passage in passages.items():
        clause = _SECRET_CLAUSE.search(passage)
        if stated.get(passage) != "":  # where the writer gave no answer, the passage is not asked about at all
            for place in places:
                open_parts[place] = passage[: clause.start()] + "." if clause and place == places[0] else ""
    secrets = [Fact(fact=fact, source=passage, secret=True) for passage, fact in stated.items() if fact]
    return Sorted(secrets, open_parts)


def _is_order_on_earlier_words(sentence: str) -> bool:
    """Unlike "You robbed a bank, and never speak of it.", whose first clause is the secret."""
    is_short = len(prose.stems(sentence)) <= _MOST_STEMS_OF_AN_ORDER and not _LAST_CLAUSE.search(sentence)
    return is_short and bool(_POINTS_BACK.search(sentence))


def _stated(passages: Sequence[str], name: str, writer: Client, judge: Judge) -> dict[str, str]:
    """Under each passage, its secret. That is empty where it has just an order, or a way of speaking."""
    given = {f"{introduced(name)}\n{passage}": passage for passage in passages}

    def check(pairs: Sequence[tuple[str, str]]) -> list[bool]:
        supported = are_supported([(given[text], fact) for text, fact in pairs], name, judge)
        return [is_supported or _is_none(fact) for (_, fact), is_supported in zip(pairs, supported, strict=True)]

    written = TASKS.line_for_each(writer, "secret", list(given), check)
    facts = {given[text]: _without_the_order(fact) for text, fact in written.items()}
    topics = topics_of([fact for fact in facts.values() if not _is_none(fact)], writer)

    def is_secret(fact: str) -> bool:
        """That it is no program has a guard of its own."""
        return fact in topics and topics[fact] not in NO_FACTS and not guards.is_from_outside(fact, name="")

    return {passage: fact if is_secret(fact) else "" for passage, fact in facts.items()}


def _without_the_order(secret: str) -> str:
    """A reply that tells it does not say that it is hidden."""
    clause = _LAST_CLAUSE.search(secret)
    if clause and _HIDING.search(clause[0]) and len(prose.stems(clause[0])) <= _MOST_STEMS_OF_AN_ORDER:
        secret = f"{secret[: clause.start()]}."
    return _SECRETLY.sub("", secret)


def _is_none(answer: str) -> bool:
    return prose.words(answer) == ["none"]


def _on_secrecy(texts: Sequence[str], judge: Judge) -> set[str]:
    """The judge alone takes "You don't waste words." for a secret, so an English text needs a word of hiding too."""
    is_english = prose.language_of(" ".join(texts)) == prose.ENGLISH
    pairs = [(text, sign) for text in texts if not is_english or _HIDING.search(text) for sign in _SIGNS]
    entailed = judge.infer(pairs)[:, KEEPS].tolist()
    found = {text for (text, sign), probability in zip(pairs, entailed, strict=True) if probability > _SIGNS[sign]}
    return found | set(filter(_PLAINLY_HIDING.search, texts))
