"""Sentences, words and the language of running text."""

import math
import re
from functools import cache
from itertools import pairwise
from typing import Any

from edu_dist.text.chinese import CJK

ENGLISH, CHINESE = "en", "zh"
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z][a-z]\.)(?<!\b\w\.)(?<!Mrs\.)\s+|(?<=[。！？])|\n")
_LIST_MARK = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")
_BLANK_LINE = re.compile(r"\n\s*\n")
_LABEL = re.compile(r"[\s*]*(?:(?![a-z])[^\W\d][\w'’]{0,20}(?: [\w'’]+){0,2}|\w+|the user)\**(?::(?!\S)|:\*|：| ?=)")
_OWN_LINE = re.compile(r"[-*•#\[{<>|]|\d{1,2}[.)]\s|\w+\(")  # an item, a heading or markup
_LEFT_OPEN = re.compile(r"(?:[,，、]|\b(?:an?|the|and|or|my|your|(?:Mrs?|Ms|Dr)\.))$")
_UNSPACED = re.compile(f"[{CJK}\u3000-\u30ff\uff00-\uffef]")
_NARROWEST_MARGIN, _USUAL_MARGIN = 30, 60  # in columns
_FULL_LINE = 0.9  # of the longest: people who wrap by hand keep to no exact margin
_WORD = re.compile(f"[{CJK}]|[^\\W_{CJK}]+")
_ENDING = re.compile("(?<=...)(?:ing|ed|es|e|s)$")
_NAME_OR_NUMBER = re.compile(r"(?<=[\w,] )[A-Z]\w+|\d+")
_DENIAL = re.compile(r"\b(?:not|no|never|cannot|refuse)\b|n['’]t\b|[不没]", re.IGNORECASE)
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
    """A line's end also ends one, unless the text is wrapped there."""
    return [part.strip() for part in _SENTENCE_END.split(unwrapped(text)) if part.strip()]


def unwrapped(text: str) -> str:
    """Without the line breaks that a margin put into its sentences. Lists and labelled lines keep theirs."""
    if "\n" not in text:
        return text
    return "\n\n".join(map(_unwrapped_paragraph, _BLANK_LINE.split(text)))


def _unwrapped_paragraph(paragraph: str) -> str:
    lines = [line.strip() for line in paragraph.strip().split("\n")]
    has_inner_end = any(_SENTENCE_END.search(_LIST_MARK.sub("", line).rstrip("。！？")) for line in lines)
    if not has_inner_end and not any(map(is_finished, lines[1:])):  # a list, with no full stops
        return paragraph
    margin = max(map(_width, lines))
    pieces = [lines[0]]
    is_capitalised = False  # the sentence that a line leaves open
    for line, following in pairwise(lines):
        *ended, rest = _SENTENCE_END.split(_LIST_MARK.sub("", line))
        if ended or len(pieces) == 1 or pieces[-2] == "\n":
            is_capitalised = rest[:1].isupper()
        # Whether the next word would not have fitted. Of a few short lines, that says nothing.
        is_full = _width(f"{line} {_first_word(following)}") > _FULL_LINE * margin
        is_full &= margin >= (_NARROWEST_MARGIN if has_inner_end else _USUAL_MARGIN if is_capitalised else math.inf)
        goes_on = is_capitalised and following[:1].islower() and (" " in line or has_inner_end)
        if _may_be_wrapped(line, following) and (is_full or goes_on or _LEFT_OPEN.search(line)):
            pieces += ["" if _UNSPACED.match(line[-1]) and _UNSPACED.match(following) else " ", following]
        else:
            pieces += ["\n", following]
    return "".join(pieces)


def _may_be_wrapped(line: str, following: str) -> bool:
    if not line or not following or line.startswith("#") or _OWN_LINE.match(following) or has_label(following):
        return False
    return bool(_LEFT_OPEN.search(line)) or not (is_finished(line) or line.endswith(tuple(":：]}>*")))


def _first_word(line: str) -> str:
    return line[:1] if _UNSPACED.match(line) else line.partition(" ")[0]


def _width(line: str) -> int:
    return len(line) + len(_UNSPACED.findall(line))


def has_label(line: str) -> bool:
    """As "Age: 47" has."""
    return bool(_LABEL.match(line))


def list_items(text: str) -> list[str]:
    """Its lines, without their bullets or numbers."""
    return [_LIST_MARK.sub("", line).strip() for line in text.splitlines() if line.strip()]


def is_finished(sentence: str) -> bool:
    """Unlike one that was cut off."""
    return sentence.rstrip("\"'”’)*").endswith(tuple(".!?…。！？"))


def words(text: str) -> list[str]:
    """In lower case, without punctuation. Each Chinese character is one."""
    return [word for word in _WORD.findall(text.lower()) if word.isalnum()]


def word_runs(text: str, length: int) -> list[tuple[str, ...]]:
    """Every run of so many of its words, in order."""
    found = words(text)
    return [tuple(found[start : start + length]) for start in range(len(found) - length + 1)]


def sentence_words(text: str, fewest: int = 1) -> list[tuple[str, ...]]:
    """The words of each sentence that has at least so many."""
    return [tuple(found) for found in map(words, sentences(text)) if len(found) >= fewest]


def stems(text: str) -> set[str]:
    """Of the words that carry its content. They show roughly whether two texts speak of the same thing."""
    return {_ENDING.sub("", word)[:_STEM_LETTERS] for word in words(text) if word not in _FUNCTION_WORDS}


def is_question(sentence: str) -> bool:
    return sentence.endswith(("?", "？"))


def is_denial(sentence: str) -> bool:
    return bool(_DENIAL.search(sentence))


def is_unspaced(text: str) -> bool:
    """Whether it has a script that puts no spaces between words."""
    return bool(_UNSPACED.search(text))


def names_and_numbers(text: str) -> set[str]:
    """As stems. A sentence's first word has its capital anyway, so it is taken for no name."""
    return stems(" ".join(_NAME_OR_NUMBER.findall(text)))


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
