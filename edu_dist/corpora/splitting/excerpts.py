"""A file in portions of lines, which other processes can parse."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from edu_dist.corpora.containers import jsontext
from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.containers.tally import Tally
from edu_dist.corpora.layouts import recognising
from edu_dist.corpora.records import Dialogue

EXCERPT_CHARS = 200_000


@dataclass
class Excerpt:
    source: Source
    reader: recognising.DialogueReader
    lines: list[tuple[int, str]]  # with their numbers

    def read(self) -> tuple[list[Dialogue], Tally]:
        """The dialogues, and what to add to the tally of their file."""
        source = self.source.quiet_copy()
        dialogues = list(source.counting(self.reader(source, recognising.field_rows(source, self._values(source)))))
        return dialogues, source.tally

    def _values(self, source: Source) -> Iterator[Any]:
        for number, line in self.lines:
            source.line = number
            yield jsontext.parsed_line(source, line)


def excerpts(source: Source) -> Iterator[Excerpt] | None:
    """None unless each line is a whole conversation in JSON: in other files, a row needs those before it."""
    reader = recognising.reader_of_single_lines(source)
    return _excerpts(source, reader) if reader else None


def _excerpts(source: Source, reader: recognising.DialogueReader) -> Iterator[Excerpt]:
    lines: list[tuple[int, str]] = []
    characters = 0
    for line in source.filled_lines():
        lines.append((source.line, line))
        characters += len(line)
        if characters >= EXCERPT_CHARS:
            yield Excerpt(source.quiet_copy(), reader, lines)
            lines = []
            characters = 0
    yield Excerpt(source.quiet_copy(), reader, lines)
