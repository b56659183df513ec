"""Spaces in Chinese text."""

import re

# Han characters, kana, and CJK and full-width punctuation.
CJK = "\u2e80-\u2fdf\u3001-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uff01-\uff65\U00020000-\U0003134f"
IS_CJK = re.compile(f"[{CJK}]")
_SPACES_AT_CJK = re.compile(rf" (?:(?=[{CJK}])|(?<=[{CJK}] ))")
_SPACED_CHARACTERS = re.compile(f"[{CJK}] [{CJK}]")
_JOINED_CHARACTERS = re.compile(f"[{CJK}][{CJK}]")
_SPACE_BETWEEN_SINGLES = re.compile(r"(?<!\S\S) (?!\S\S)")


def is_spaced_by_character(text: str) -> bool:
    return bool(_SPACED_CHARACTERS.search(text)) and not _JOINED_CHARACTERS.search(text)


def join_characters(text: str) -> str:
    """For text with a space after every character, digits and letters included: `1 1 点` is `11点`."""
    return join_words(_SPACE_BETWEEN_SINGLES.sub("", " ".join(text.split())))


def join_words(text: str) -> str:
    """Drop the spaces that a word segmenter or tokenizer put beside Chinese characters. Latin words keep theirs."""
    return _SPACES_AT_CJK.sub("", " ".join(text.split()))
