"""The part of a persona that is said of the character, and so may give facts.

Cards also hold sample dialogue, whose `{{user}}:` lines are somebody else's, and a scenario, whose "you" is the reader.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from edu_dist.text import prose

_USER = r"(?:\{\{(?:user|random_user_\d+)\}\}|the user\b|(?-i:User)\b)"
_USERS_MARK = re.compile(rf"[\s*]*(?:{_USER}|user|human|interviewer)\** ?[:：]", re.IGNORECASE)
_YOUR_MARK = re.compile(r"\s*you ?[:：]", re.IGNORECASE)
_DIVIDER = re.compile(r"\s*(?:<start>|end_of_dialog)\s*", re.IGNORECASE)
_SCENARIO = re.compile(r"[\s*#]*(\[?)\s*scenario\** ?[:：=(]", re.IGNORECASE)
_INTRODUCTION = re.compile(r"You are ([^\n.,]{1,60})\.\n")  # as a card's persona begins
_OPENING = r"[\s\[(*\"-]*(?:(?:scenario|personality) ?[:：=]\s*)?"
_OF_THE_USER = re.compile(_OPENING + _USER, re.IGNORECASE)
_OF_YOU = re.compile(_OPENING + r"(?:your?\b|你)", re.IGNORECASE)
_OF_THE_SAME = re.compile(r"(?:he|she|they|his|her|their)\b", re.IGNORECASE)
_YOU = re.compile(r"\byou(?:rs?|rself)?\b|你", re.IGNORECASE)


class _Line(NamedTuple):
    kind: Literal["description", "scenario", "speech"]  # speech is the character's own
    text: str


def own_text(persona: str) -> str:
    """Of any system message. One with no dialogue, scenario or sentence about the user comes back as it is."""
    introduction = _INTRODUCTION.match(persona)
    name = introduction[1] if introduction else ""
    lines = list(_lines(persona, name))
    description, scenario = _text_of(lines, "description"), _text_of(lines, "scenario")
    if introduction and _names(scenario, name):  # the first line is then no sign of whom "you" means
        description = description.removeprefix(introduction[0].strip())
    return _kept(lines, name, you_is_user={"scenario"} if not _YOU.search(description) else set())


def own_text_of_card(name: str, description: str, scenario: str) -> str:
    """Most cards speak of the character by name, and to the user as "you". Some address the character instead."""
    lines = [*_lines(description, name), *_lines(scenario, name, "scenario")]
    described = _text_of(lines, "description")
    is_addressed = re.search(rf"\byou(?: are|['’]re| play|r name is) {_name(name)}|你是{_name(name)}", described, re.I)
    if is_addressed or (_YOU.search(described) and not _names(described, name)):
        return _kept(lines, name, you_is_user=set())
    return _kept(lines, name, you_is_user={"description", "scenario"})


def _name(name: str) -> str:
    """A pattern for the character, by the whole name or its first word."""
    spellings = filter(None, ["{{char}}", name, *name.split()[:1]])
    words = (re.escape(each) for each in spellings if each.lower() not in ("a", "an", "the"))
    return rf"(?<![A-Za-z])(?:{'|'.join(words)})(?![A-Za-z])"


def _names(text: str, name: str) -> bool:
    return bool(re.search(_name(name), text))


def _text_of(lines: list[_Line], kind: str) -> str:
    return "\n".join(line.text for line in lines if line.kind == kind)


def _lines(text: str, name: str, usual: Literal["description", "scenario"] = "description") -> Iterator[_Line]:
    """Without the user's turns. A turn or a scenario goes on to the next one, a blank line or a bracket."""
    own_mark = re.compile(rf"^[ \t*]*{_name(name)}\** ?[:：]\**[ \t]*", re.IGNORECASE | re.MULTILINE)
    has_dialogue = bool(own_mark.search(text))
    kind: Literal["description", "scenario", "speech"] | None = usual  # None in a turn of the user's
    for line in text.split("\n"):
        if _DIVIDER.fullmatch(line):
            kind = usual
            continue
        if _USERS_MARK.match(line) or (has_dialogue and _YOUR_MARK.match(line)):
            kind = None
        elif mark := own_mark.match(line):
            kind, line = "speech", line[mark.end() :]
        elif _SCENARIO.match(line):
            kind = "scenario"
        elif not line.strip() or line.lstrip().startswith("[") or prose.has_label(line):
            kind = usual
        if kind:
            yield _Line(kind, line)
        # Without turns of the character's, "User: a traveller" is a label, and what follows is not the user's.
        if line.rstrip().endswith("]") or (kind is None and not has_dialogue):
            kind = usual


def _kept(lines: list[_Line], name: str, you_is_user: set[str]) -> str:
    kept = []
    for kind, text in _passages(lines):
        sentences = prose.sentences(text)
        own = sentences if kind == "speech" else list(_own_sentences(sentences, name, kind, kind in you_is_user))
        kept += [text] if own == sentences else own
    return "\n".join(kept).strip()


def _passages(lines: list[_Line]) -> list[_Line]:
    """Runs of lines of one kind, since a sentence may be wrapped."""
    return [
        _Line(kind, "\n".join(line.text for line in run)) for kind, run in groupby(lines, key=lambda line: line.kind)
    ]


def _own_sentences(sentences: list[str], name: str, kind: str, you_is_user: bool) -> Iterator[str]:
    is_users = False
    for sentence in sentences:
        if you_is_user and (_YOU.search(sentence) if kind == "scenario" else _OF_YOU.match(sentence)):
            is_users = False  # a "she" after this is not the reader
            continue
        goes_on = is_users and _OF_THE_SAME.match(sentence)
        involves_character = _names(sentence, name) or (_YOU.search(sentence) and not you_is_user)
        is_users = bool(_OF_THE_USER.match(sentence) or goes_on) and not involves_character
        if not is_users:
            yield sentence
