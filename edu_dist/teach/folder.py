"""What `write` and `teach` keep in their folder, and `teach.json`, which says how far they have come."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from edu_dist.audit.models import CACHE
from edu_dist.audit.records import CHARACTERS, REPORT
from edu_dist.audit.stages import WrittenFile
from edu_dist.character.records import Character
from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.common.locks import locked
from edu_dist.common.versioned import parse_versioned
from edu_dist.training.record import MODEL

FORMAT_VERSION = 3
RECORD, CONVERSATIONS, VALIDATION = "teach.json", "conversations.jsonl", "validation.jsonl"
TRAINING = "training"


class Part(BaseModel):
    """The record of one of the files that `conversations.jsonl` is joined from."""

    file: WrittenFile = WrittenFile()
    joined_as: str = ""  # the fingerprint of its conversations in the joined file
    validation: str = ""  # its rows of `validation.jsonl`
    exchanges: dict[str, int] = {}  # that were written and kept, by kind
    dropped: dict[str, int] = {}  # the writer's replies, by their fault
    own_replies: int = 0  # exchanges whose reply is the student's


class Record(BaseModel):
    format_version: int = FORMAT_VERSION
    characters: dict[str, Character] = {}  # under their folders' names
    parts: dict[str, Part] = {}  # under their paths in the folder. Versions 1 and 2 had the joined file alone
    conversations: WrittenFile = WrittenFile()
    validation: WrittenFile = WrittenFile()
    model_from: str = ""  # the folder of `training/` whose model is in `model/`
    summary: dict[str, Any] = {}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Record":
        if stored["format_version"] == 1:
            stored["conversations"] = {"versions": {each: {} for each in stored.get("as_written", ())}}
        return cls.model_validate(stored | {"format_version": FORMAT_VERSION})

    def counts(self) -> list[str]:
        """Of what is in the joined file."""
        parts = [part for part in self.parts.values() if part.joined_as]
        kept = sum((Counter(part.exchanges) for part in parts), Counter[str]())
        dropped = sum((Counter(part.dropped) for part in parts), Counter[str]())
        own = sum(part.own_replies for part in parts)
        return [
            f"written: {kept.total():,} exchanges ({', '.join(f'{count} {kind}' for kind, count in kept.items())})",
            *([f"the student's own: {own:,} of their replies"] if own else []),
            f"dropped: {dropped.total():,} of the writer's replies",
            *(f"{count:>6,}  {fault}" for fault, count in dropped.most_common()),
        ]


@dataclass
class Folder:
    path: Path
    conversations: Path  # the joined file
    record: Record
    keys: Sequence[str]  # of the characters that the command names

    @classmethod
    def read(cls, path: Path, keys: Sequence[str], conversations: Path | None = None) -> "Folder":
        """It need not exist, and nothing is written."""
        conversations = conversations or path / CONVERSATIONS
        return cls(path, conversations, _record(path, conversations), keys)

    @property
    def validation(self) -> Path:
        return self.path / VALIDATION

    def of_character(self, key: str) -> Path:
        return self.path / CHARACTERS / key

    def store(self) -> None:
        write_text(self.path / RECORD, self.record.model_dump_json(indent=2))


@contextmanager
def opened(path: Path, keys: Sequence[str], conversations: Path | None = None) -> Iterator[Folder]:
    with locked(path):
        folder = Folder.read(path, keys, conversations)
        folder.store()
        yield folder


def _record(path: Path, conversations: Path) -> Record:
    if (path / RECORD).exists():
        return parse_versioned((path / RECORD).read_bytes(), path / RECORD, FORMAT_VERSION, Record.from_stored)
    for taken in (conversations, *(path / name for name in (VALIDATION, MODEL, REPORT, TRAINING, CACHE))):
        if taken.exists():
            raise UserError(f"{taken} exists, and `write` or `teach` did not make it. Choose another --out.")
    return Record()
