"""Ollama's Modelfile: its `SYSTEM` text is the persona, and its `MESSAGE`s are an example conversation."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.fields.turns import Turn
from edu_dist.corpora.records import SYSTEM

_INSTRUCTIONS = "FROM|SYSTEM|PARAMETER|TEMPLATE|MESSAGE|ADAPTER|LICENSE|RENDERER|PARSER|REQUIRES|DRAFT"
_GAP = re.compile(r"(?:\s+|#.*)*+")  # blank lines and comments
_INSTRUCTION = re.compile(rf"({_INSTRUCTIONS})[ \t]+", re.IGNORECASE)
_QUALIFIERS = {
    "PARAMETER": re.compile(r"(\w+)[ \t]+"),
    "MESSAGE": re.compile(r"(system|user|assistant)[ \t]+", re.IGNORECASE),
}
# As for Ollama, a quotation ends only with quotes that end a line.
_VALUE = re.compile(r'"""(.*?)"""[ \t]*$|"(?!"")(.*?)"[ \t]*$|(?!")([^\n]*)', re.DOTALL | re.MULTILINE)


class Modelfile(NamedTuple):
    system: str
    turns: list[Turn]


def recognises(source: Source, text: str) -> bool:
    """Prose may begin with "From", so a file with another name needs capitals there, or a second instruction."""
    if "modelfile" in source.path.name.lower().split("."):
        return True
    if not _INSTRUCTION.match(text, _after_gap(text, 0)):
        return False
    base = re.search(r"^[ \t]*(from)[ \t]+(\S+)[ \t]*(.*)$", text, re.IGNORECASE | re.MULTILINE)
    if not base:
        return bool(re.search(r'^[ \t]*SYSTEM[ \t]+"', text, re.MULTILINE))
    has_second = re.search(r"^[ \t]*(?:system|parameter|template)[ \t]", text, re.IGNORECASE | re.MULTILINE)
    return sum(map(bool, [base[1] == "FROM", not base[3], has_second])) >= 2


def read(source: Source, text: str) -> Modelfile:
    system = ""
    turns = []
    for instruction, qualifier, value in _instructions(source, text):
        if instruction == "SYSTEM":
            system = value  # the last one counts
        elif instruction == "MESSAGE":
            turns.append(Turn(value, qualifier.lower()))
    system = "\n".join([system, *(turn.text for turn in turns if turn.speaker == SYSTEM)]).strip()
    if not system:
        source.line = 1
        raise source.error("this Modelfile has no SYSTEM text, which would be the persona.")
    return Modelfile(system, [turn for turn in turns if turn.speaker != SYSTEM])


def _instructions(source: Source, text: str) -> Iterator[tuple[str, str, str]]:
    """Each one's name, the word that follows it in `PARAMETER` and `MESSAGE`, and its value."""
    source.line, counted = 1, 0
    position = _after_gap(text, 0)
    while position < len(text):
        source.line += text.count("\n", counted, position)
        counted = position
        if not (found := _INSTRUCTION.match(text, position)):
            raise source.error('this is no instruction of a Modelfile. A text of several lines goes between """.')
        instruction, qualifier = found[1].upper(), ""
        if instruction in _QUALIFIERS:
            if not (found := _QUALIFIERS[instruction].match(text, found.end())):
                raise source.error("write PARAMETER NAME VALUE, or MESSAGE system|user|assistant TEXT.")
            qualifier = found[1]
        if not (value := _VALUE.match(text, found.end())):
            raise source.error(f"the quotes after {instruction} are never closed at the end of a line.")
        yield instruction, qualifier, (value[1] or value[2] or value[3] or "").strip()
        position = _after_gap(text, value.end())


def _after_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    assert gap
    return gap.end()
