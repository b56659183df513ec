"""Readers for dialogue and NLI corpora. A file's layout is recognised from its content."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeVar

from edu_dist.corpora import convai2, native, nli, personaldialog
from edu_dist.corpora.records import LABELS, Dialogue, Inference
from edu_dist.corpora.source import Source
from edu_dist.errors import UserError

__all__ = ["LABELS", "Dialogue", "Inference", "Source", "read", "read_all"]

Record = TypeVar("Record", Dialogue, Inference)
_KIND_NAMES = {Dialogue: "dialogues", Inference: "NLI rows"}
# A table's header may stand below a title and notes.
_LINES_TO_RECOGNISE = 20
_EXPECTED = "Expected ConvAI2 text, PersonalDialog, NLI rows, or JSON lines with persona, history and response."


def read(source: Source) -> Iterator[Dialogue | Inference]:
    """Stream a file's records."""
    return _recognise(source)(source)


def read_all(sources: list[Source], kind: type[Record]) -> Iterator[Record]:
    """Stream several files that must all hold one kind of record."""
    for source in sources:
        for record in read(source):
            if not isinstance(record, kind):
                raise UserError(f"{source.path} holds {_KIND_NAMES[type(record)]}; {_KIND_NAMES[kind]} belong here.")
            yield record


def _recognise(source: Source) -> Callable[[Source], Iterator[Dialogue | Inference]]:
    first = 0
    for line in islice(filter(str.strip, source.lines()), _LINES_TO_RECOGNISE):
        first = first or source.line
        if line.lstrip().startswith("{"):
            row = source.parse(line)
            if personaldialog.recognises(row):
                return personaldialog.read
            if nli.recognises(row):
                return nli.read
            if native.recognises(row):
                return native.read
            raise source.error(f"unknown layout, with the keys {', '.join(list(row)[:8])}. {_EXPECTED}")
        if nli.header_separator(line):
            return nli.read_table
        if convai2.recognises(line):
            return convai2.read
    raise UserError(f"{source.path}:{first}: unknown layout. {_EXPECTED}" if first else f"{source.path} is empty.")
