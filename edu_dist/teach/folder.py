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
from edu_dist.character.files import FACTS, PROBES
from edu_dist.character.records import Character
from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.common.locks import locked
from edu_dist.common.versioned import parse_versioned
from edu_dist.corpora.persona_file import Persona
from edu_dist.training.record import MODEL

FORMAT_VERSION = 2
RECORD, CONVERSATIONS, VALIDATION = "teach.json", "conversations.jsonl", "validation.jsonl"
TRAINING = "training"


class Record(BaseModel):
    format_version: int = FORMAT_VERSION
    characters: dict[str, Character] = {}  # under their folders' names
    conversations: WrittenFile = WrittenFile()
    validation: WrittenFile = WrittenFile()
    exchanges: dict[str, int] = {}  # that were written and kept, by kind
    dropped: dict[str, int] = {}  # replies, by their fault
    model_from: str = ""  # the folder of `training/` whose model is in `model/`
    summary: dict[str, Any] = {}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Record":
        if stored["format_version"] == 1:  # it knew the characters that were written for, and no writer or judge
            made_from = {"characters": stored.get("written_from", "")}
            stored["conversations"] = {"versions": dict.fromkeys(stored.get("as_written", ()), made_from)}
        return cls.model_validate(stored | {"format_version": FORMAT_VERSION})

    def counts(self) -> list[str]:
        kept, dropped = Counter(self.exchanges), Counter(self.dropped)
        return [
            f"written: {kept.total():,} exchanges ({', '.join(f'{count} {kind}' for kind, count in kept.items())})",
            f"dropped: {dropped.total():,} of the writer's replies",
            *(f"{count:>6,}  {fault}" for fault, count in dropped.most_common()),
        ]


@dataclass
class Folder:
    path: Path
    conversations: Path
    record: Record
    keys: Sequence[str]  # of the characters that the command names

    @property
    def validation(self) -> Path:
        return self.path / VALIDATION

    def of_character(self, key: str) -> Path:
        return self.path / CHARACTERS / key

    def store(self) -> None:
        write_text(self.path / RECORD, self.record.model_dump_json(indent=2))


@contextmanager
def opened(path: Path, personas: dict[str, Persona], conversations: Path | None = None) -> Iterator[Folder]:
    conversations = conversations or path / CONVERSATIONS
    with locked(path):
        folder = Folder(path, conversations, _record(path, conversations), list(personas))
        for key, persona in personas.items():
            folder.of_character(key).mkdir(parents=True, exist_ok=True)
            known = folder.record.characters.get(key, Character(persona=persona.text))
            has_facts = any((folder.of_character(key) / name).exists() for name in (FACTS, PROBES))
            if has_facts and known.persona != persona.text:
                raise UserError(
                    f"{folder.of_character(key)} holds the facts of another description. Move that folder away, or "
                    "choose another --out."
                )
            folder.record.characters[key] = Character.of(persona).with_findings_of(known)
        folder.store()
        yield folder


def _record(path: Path, conversations: Path) -> Record:
    if (path / RECORD).exists():
        return parse_versioned((path / RECORD).read_bytes(), path / RECORD, FORMAT_VERSION, Record.from_stored)
    for taken in (conversations, *(path / name for name in (VALIDATION, MODEL, REPORT, TRAINING, CACHE))):
        if taken.exists():
            raise UserError(f"{taken} exists, and `write` or `teach` did not make it. Choose another --out.")
    return Record()
