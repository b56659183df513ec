"""A script: a text file with lines such as `Ann: hello`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.fields import placeholders
from edu_dist.corpora.fields.names import ROLES
from edu_dist.corpora.fields.personas import Personas
from edu_dist.corpora.fields.replies import build_dialogue
from edu_dist.corpora.fields.transcripts import line_speakers, read_transcript
from edu_dist.corpora.records import Dialogue
from edu_dist.text import prose

_DIVIDER = re.compile(r"\s*(?:([-=*_#])\1{2,}|<start>)\s*", re.IGNORECASE)
_FRONT_MATTER = ("title", "author", "date", "scene", "setting", "characters", "cast", "source")
_BLANKS_DIVIDE = "blank lines are read as the ends of conversations. If it is all one conversation, take them out."


class _Line(NamedTuple):
    number: int
    text: str
    speaker: str  # empty in a line that begins no turn
    follows_blank: bool


def recognises(lines: Sequence[str]) -> bool:
    """Unlike the labels of "Name: Ann" and "Age: 30", speakers come back, are roles, or speak in sentences."""
    spoken = [(name, line) for name, line in zip(_speakers(lines), lines, strict=True) if name]
    names = {name for name, _ in spoken}
    if len(names) < 2:
        return False
    in_sentences = len(names) == 2 and all(prose.is_finished(line.strip()) for _, line in spoken)
    return len(names) < len(spoken) or names <= ROLES.keys() or in_sentences


def read(source: Source) -> Iterator[Dialogue]:
    numbered = [(source.line, text) for text in source.filled_lines()]
    speakers = _speakers([text for _, text in numbered])
    known = {name for name, count in Counter(speakers).items() if name and count > 1}
    parts: list[list[_Line]] = [[]]
    for (number, text), speaker in zip(numbered, speakers, strict=True):
        if _DIVIDER.fullmatch(text):
            parts.append([])
        elif speaker or parts[-1]:
            follows_blank = bool(parts[-1]) and number > parts[-1][-1].number + 1
            parts[-1].append(_Line(number, text, speaker, follows_blank))
        else:
            source.skip("above the first turn", noun="line")

    parts = list(filter(None, parts))
    for lines in _between_blank_lines(source, parts[0]) if len(parts) == 1 else parts:
        source.line = lines[0].number
        turns = read_transcript(source, "\n".join(line.text for line in lines), "the script", known)
        personas = Personas()
        placeholders.expand_macros(turns, personas)
        dialogue = build_dialogue(source, turns, personas)
        if dialogue.has_replies:
            yield dialogue


def _speakers(lines: Sequence[str]) -> list[str]:
    return ["" if name in _FRONT_MATTER else name for name in line_speakers(lines)]


def _between_blank_lines(source: Source, lines: list[_Line]) -> list[list[_Line]]:
    """Blank lines end conversations only if each then has two speakers. Otherwise they just space the turns out."""
    blocks: list[list[_Line]] = [[]]
    for line in lines:
        if line.follows_blank and line.speaker:
            blocks.append([])
        blocks[-1].append(line)
    if len(blocks) == 1 or any(len({line.speaker for line in block} - {""}) < 2 for block in blocks):
        return [lines]
    source.remark("blank lines", _BLANKS_DIVIDE)
    return blocks
