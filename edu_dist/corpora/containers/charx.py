"""A character card inside a CHARX file, which is a zip archive with a `card.json`."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from edu_dist.common.errors import UserError, first_line
from edu_dist.corpora.containers.source import Source

MAX_BYTES = 32 << 20  # of the card once it is unpacked; the pictures beside it are not read
_CARD = "card.json"
_SIGNATURES = (b"PK\x03\x04", b"\xff\xd8\xff")  # RisuAI also puts the archive behind a JPEG picture
_FAULTS = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)


def recognises(source: Source) -> bool:
    if not source.path.is_file():
        return False
    if source.path.suffix.lower() == ".charx":
        return True
    with source.path.open("rb") as stream:
        if not stream.read(4).startswith(_SIGNATURES):
            return False
    try:
        with zipfile.ZipFile(source.path) as archive:
            return _CARD in archive.namelist()
    except _FAULTS:
        return False


def rows(source: Source) -> Iterator[Any]:
    source.line = 1
    try:
        with zipfile.ZipFile(source.path) as archive, archive.open(_CARD) as stream:
            content = stream.read(MAX_BYTES + 1)
        card = json.loads(content) if len(content) <= MAX_BYTES else None
    except KeyError:
        raise UserError(f"{source.path} is an archive with no {_CARD} at its top.") from None
    except _FAULTS as error:
        raise UserError(f"{source.path} is no character card: {first_line(error)}.") from None
    if len(content) > MAX_BYTES:
        raise UserError(f"{source.path}: its {_CARD} is larger than {MAX_BYTES >> 20} MiB, the limit.")
    yield card
