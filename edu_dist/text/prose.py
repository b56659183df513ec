"""Sentences, words and the language of running text."""

import re
from functools import cache
from typing import Any

from edu_dist.text.chinese import CJK

ENGLISH, CHINESE = "en", "zh"
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z][a-z]\.)(?<!\b\w\.)(?<!Mrs\.)\s+|(?<=[。！？])|\n")
_LIST_MARK = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")
_WORD = re.compile(f"[{CJK}]|[^\\W_{CJK}]+")
_ENDING = re.compile("(?<=...)(?:ing|ed|es|e|s)$")
_STEM_LETTERS = 6
_FUNCTION_WORDS = frozenset(
    word
    for line in (
        "i me my mine you your yours he him his she her it its we our they them their a an the this that",
        "am is are was were be been has have had do does did will would can m s t d ve re ll",
        "name named call called only just now there here out up about",
        "and or but so of to in on at by for from with as who which what not no very too also 我 你 他 她 的 了 是",
    )
    for word in line.split()
)
_KINDS_OF_CHINESE = ("zh", "wuu", "yue")
_ODDS_AGAINST_ENGLISH = 30  # a few words say little, and are taken for English unless the odds are this high


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(text) if part.strip()]


def list_items(text: str) -> list[str]:
    """Its lines, without their bullets or numbers."""
    return [_LIST_MARK.sub("", line).strip() for line in text.splitlines() if line.strip()]


def is_finished(sentence: str) -> bool:
    """Unlike one that was cut off."""
    return sentence.rstrip("\"'”’)*").endswith(tuple(".!?…。！？"))


def words(text: str) -> list[str]:
    """In lower case, without punctuation. Each Chinese character is one."""
    return [word for word in _WORD.findall(text.lower()) if word.isalnum()]


def stems(text: str) -> set[str]:
    """Of the words that carry its content. They show roughly whether two texts speak of the same thing."""
    return {_ENDING.sub("", word)[:_STEM_LETTERS] for word in words(text) if word not in _FUNCTION_WORDS}


def language_of(text: str) -> str:
    """Its ISO 639 code."""
    ranked = _identifier().rank(text)
    likeliest, probability = ranked[0]
    if probability <= _ODDS_AGAINST_ENGLISH * dict(ranked)[ENGLISH]:
        return ENGLISH
    return CHINESE if likeliest in _KINDS_OF_CHINESE else str(likeliest)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
