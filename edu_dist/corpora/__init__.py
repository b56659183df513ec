"""Readers for dialogue and NLI corpora. A file's layout is recognised from its content."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from edu_dist.common.errors import UserError
from edu_dist.corpora.containers.source import Options, Source
from edu_dist.corpora.containers.tally import Tally
from edu_dist.corpora.layouts import recognising
from edu_dist.corpora.records import LABELS, Dialogue, Inference

__all__ = ["LABELS", "Dialogue", "Inference", "Options", "Source", "read", "read_all"]

Record = TypeVar("Record", Dialogue, Inference)
_KIND_NAMES = {Dialogue: "dialogues", Inference: "NLI rows"}


def read(source: Source) -> Iterator[Dialogue | Inference]:
    """Stream a file's records."""
    source.tally = Tally()
    return source.counting(source.stored_records() or recognising.recognise(source)(source))


def read_all(sources: Sequence[Source], kind: type[Record]) -> Iterator[Record]:
    """Stream several files that must all hold one kind of record."""
    for source in sources:
        for record in read(source):
            if not isinstance(record, kind):
                raise UserError(f"{source.path} holds {_KIND_NAMES[type(record)]}; {_KIND_NAMES[kind]} belong here.")
            yield record
