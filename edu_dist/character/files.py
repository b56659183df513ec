"""A character's facts and probes, as JSON lines that people can edit."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from edu_dist.character.records import Fact, Probe
from edu_dist.common.errors import UserError
from edu_dist.common.versioned import check_version
from edu_dist.corpora import Options, Source
from edu_dist.corpora.containers import jsontext

FORMAT_VERSION = 2  # 1 had fewer kinds of probe
MAX_LINES = 10_000
FACTS, PROBES = "facts.jsonl", "probes.jsonl"
Line = TypeVar("Line", Fact, Probe)


def to_text(lines: Iterable[Fact | Probe]) -> str:
    written = [line.model_dump_json(exclude={name for name, value in line if not value}) for line in lines]
    return "\n".join([f'{{"format_version": {FORMAT_VERSION}}}', *written]) + "\n"


def read(path: Path, kind: type[Line], encoding: str = "utf-8") -> list[Line]:
    """A file that a person began needs no line with the version."""
    source = Source(path, Options(encoding))
    found = []
    for value in jsontext.document_rows(source) if jsontext.is_document(source) else jsontext.line_rows(source):
        row = {name: item for name, item in source.mapping(value, "a line").items() if item is not None}
        if "format_version" in row:
            check_version(path, row.pop("format_version"), FORMAT_VERSION)
            if not row:
                continue
        try:
            texts = {name: item if name == "secret" else source.text(item, repr(name)) for name, item in row.items()}
            found.append(kind.model_validate(texts))
        except ValidationError as error:
            problem = error.errors()[0]
            field = f"{problem['loc'][0]}: " if problem["loc"] else ""
            raise source.error(f"{field}{problem['msg'].removeprefix('Value error, ')}.") from None
        if len(found) > MAX_LINES:
            raise UserError(f"{path} has more than {MAX_LINES:,} lines, the limit.")
    return found
