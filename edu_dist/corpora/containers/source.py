"""An input file as numbered lines, and the errors that point into it."""

import bz2
import gzip
import json
import lzma
import re
import zlib
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO, TypeVar

from edu_dist.common.console import warn
from edu_dist.common.errors import UserError, first_line
from edu_dist.common.wording import counted
from edu_dist.corpora.containers import cells
from edu_dist.corpora.containers.documents import refuse_document
from edu_dist.corpora.containers.tally import IDENTIFIER, Tally, filled, holds_text
from edu_dist.corpora.records import Dialogue, Inference

Record = TypeVar("Record", bound=Dialogue | Inference)
MAX_LINE_CHARS = 1_000_000
MAX_BLANK_LINES = 1_000_000  # in a row
_MOST_UNUSED = 100  # field names that are warned of, should every row bring new ones
_SURROGATE = re.compile("[\ud800-\udfff]")
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ARCHIVES = {".zip", ".tar", ".tgz", ".zst", ".7z", ".rar", ".xlsx"}


def listed(names: Iterable[str], most: int = 20) -> str:
    """Field names for a message."""
    quoted = [repr(name[:40]) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")


def _shown(value: Any) -> str:
    return json.dumps(value, default=str, ensure_ascii=False, skipkeys=True)[:40]


@dataclass(frozen=True)
class Options:
    """What the user says about files, where their content does not."""

    encoding: str = "utf-8"
    columns: Sequence[str] = ()  # of the premise, the hypothesis and the label
    labels: Mapping[str, str] = field(default_factory=dict)  # from a label as it is written to its meaning
    fields: tuple[tuple[str, str], ...] = ()  # each a purpose, such as "response", and the field that serves it
    responder: str = ""  # the speaker whose turns are learned
    character: str = ""  # for `{{char}}`, where the file has no name for it
    user: str = ""  # the same for `{{user}}`
    names_speakers: bool = False  # every message has its speaker's name, by which the caller decides what is learned


class Source:
    """A file or data set that knows which line or row is being read, and counts what readers keep and skip."""

    def __init__(self, path: Path, options: Options | None = None, splits: Sequence[str] = ()) -> None:
        """Of a data set with several splits, the first of `splits` that it has is read; without any, all are."""
        self.path = path
        self.options = options or Options()
        self.splits = splits
        self.line = 0
        self.tally = Tally()
        self._quiet = False
        self._warned: set[str] = set()  # outlasts a tally, since a command may read a file several times

    def quiet_copy(self) -> "Source":
        """For another look at the file, with a tally of its own and no warnings."""
        copy = Source(self.path, self.options, self.splits)
        copy._quiet = True
        return copy

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    def error(self, message: str) -> UserError:
        return UserError(f"{self.place}: {message}")

    def stored_records(self) -> Iterator[Dialogue | Inference] | None:
        """For a source that needs no reader, as a folder of shards."""
        return None

    def counting(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if isinstance(record, Dialogue):
                record.origin = record.origin or self.place
                self.tally.dialogues += 1
                self.tally.examples += len(record.pairs)
            else:
                self.tally.examples += 1
            self._warn_of_unused()
            yield record
        self._warn_of_unused()

    def skip(self, cause: str, count: int = 1, noun: str = "row") -> None:
        if count:
            self.tally.skipped[noun, cause] += count

    def remark(self, topic: str, text: str) -> None:
        """For the report. The first on a topic stands for all."""
        self.tally.remarks.setdefault(topic, text)

    def check_unused(self, row: dict[str, Any], used: Container[str], prefix: str = "", is_turn: bool = False) -> None:
        """Of a turn, even a number or a flag may say that it is not to be learned, or who speaks."""
        matters = filled if is_turn else holds_text
        rest = [name for name in row if name not in used and prefix + name not in self.tally.unused]
        if unused := [prefix + name for name in rest if not IDENTIFIER.search(name) and matters(row[name])]:
            self.note_unused(unused)

    def note_unused(self, names: Iterable[str]) -> None:
        """Fields that reach no example."""
        new = [name for name in dict.fromkeys(names) if name not in self.tally.unused]
        self.tally.unused += new[: _MOST_UNUSED - len(self.tally.unused)]

    def _warn_of_unused(self) -> None:
        unsaid = [name for name in self.tally.unused if name not in self._warned]
        if unsaid and not self._quiet:
            self._warned.update(unsaid)
            warn(f"{self.path}: what is in {listed(unsaid)} is not used. If it should be, name it with --columns.")

    def add_tally(self, part: Tally) -> None:
        self.tally.dialogues += part.dialogues
        self.tally.examples += part.examples
        self.tally.skipped += part.skipped
        self.tally.remarks = part.remarks | self.tally.remarks
        self.note_unused(part.unused)
        self._warn_of_unused()

    def skip_report(self) -> Iterator[str]:
        for (noun, cause), count in self.tally.skipped.items():
            yield f"{self.path}: skipped {counted(count, noun)} {cause}".rstrip()
        for remark in self.tally.remarks.values():
            yield f"{self.path}: {remark}"

    def chosen_splits(self, available: Sequence[str]) -> Sequence[str]:
        wanted = [name for name in self.splits if name in available][:1]
        if self.splits and not wanted:
            names = ", ".join(available)
            raise UserError(f"{self.path} has no split {self.splits[0]}. Add :SPLIT to its name, one of {names}.")
        return wanted or available

    @contextmanager
    def opened(self) -> Iterator[TextIO]:
        """The text, from the top. Pass what is read through `checked`."""
        self.line = 0
        if not self.path.is_file():  # a pipe will not do: recognising the layout reads the top twice
            raise UserError(f"{self.path}: {'not a regular file' if self.path.exists() else 'no such file'}.")
        if _ARCHIVES.intersection(map(str.lower, self.path.suffixes[-2:])):
            raise UserError(f"{self.path} is an archive or a workbook. Unpack it, or save it as CSV.")
        opener = _OPENERS.get(self.path.suffix.lower(), open)
        try:
            refuse_document(self.path)
            # Bad bytes are let through the decoder, which reads ahead, so that the error has the right line.
            with opener(self.path, "rt", encoding=self.options.encoding, errors="surrogateescape") as stream:
                yield stream
        except UnicodeError:
            raise self._not_text() from None
        except LookupError:
            raise UserError(f"--encoding {self.options.encoding}: unknown encoding.") from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise self.error(f"cannot be read: {first_line(error)}.") from None

    def checked(self, text: str) -> str:
        """`text` starts at the current line."""
        if bad := _SURROGATE.search(text):
            self.line += text.count("\n", 0, bad.start())
            raise self._not_text()
        if "\0" in text:
            self.line += text.count("\n", 0, text.index("\0"))
            raise self.error("the line holds a NUL character. Remove it, or copy the file again if it is damaged.")
        return text.removeprefix("\ufeff").replace("\xa0", " ")  # byte-level tokenizers know no no-break space

    def lines(self) -> Iterator[str]:
        """Every line from the top, without its ending."""
        last_filled = 0
        with self.opened() as stream:
            while line := stream.readline(MAX_LINE_CHARS + 1):
                self.line += 1
                line = line.removesuffix("\n")
                if len(line) > MAX_LINE_CHARS:
                    raise self.error(f"the line is longer than {MAX_LINE_CHARS:,} characters, the limit.")
                if line.strip():
                    last_filled = self.line
                elif self.line - last_filled > MAX_BLANK_LINES:
                    raise self.error(f"more than {MAX_BLANK_LINES:,} blank lines in a row, the limit.")
                yield self.checked(line)

    def filled_lines(self) -> Iterator[str]:
        return filter(str.strip, self.lines())

    def mapping(self, value: Any, name: str) -> dict[str, Any]:
        """A JSON object, with lower-case keys."""
        if not isinstance(value, dict):
            raise self.error(f"{name} must be a JSON object.")
        return {str(key).strip().lower(): item for key, item in value.items()}

    def field(self, row: dict[str, Any], *names: str) -> Any:
        """The value under the first of the names that the row has."""
        for name in names:
            if name in row:
                return row[name]
        raise self.error(f"the row has no {' or '.join(map(repr, names[:2]))}.")

    def items(self, row: dict[str, Any], name: str) -> list[Any]:
        items = self.list_in(self.field(row, name))
        if items is None:
            raise self.error(f"{name!r} must be a list.")
        return items

    def list_in(self, value: Any) -> list[Any] | None:
        """The list that the value is, or that a table's cell spells."""
        value = cells.parsed(value) if isinstance(value, cells.Cell) and value.lstrip().startswith("[") else value
        return value if isinstance(value, list) else None

    def structured(self, value: Any, name: str) -> Any:
        """For a field that may hold a list or an object: that, if it was stored as text. Any other value as it is."""
        if not isinstance(value, str) or not cells.looks_structured(value):
            return value
        if (found := cells.parsed(value)) is None:
            raise self.error(f"{name!r} looks like a list, but is neither JSON nor Python: {value[:40]!r}.")
        return found

    def text(self, value: Any, name: str) -> str:
        if not isinstance(value, str):
            raise self.error(f"{name} must be text, not {_shown(value)}.")
        if len(value) > MAX_LINE_CHARS:
            raise self.error(f"{name} is longer than {MAX_LINE_CHARS:,} characters, the limit.")
        if _SURROGATE.search(value):
            raise self.error(f"{name} holds half of a \\u surrogate pair.")
        return value.strip().replace("\xa0", " ")

    def texts(self, value: Any, name: str) -> list[str]:
        """A list of texts, or a single text standing for a list of one."""
        value = self.structured(value, name.strip("'")) if isinstance(value, cells.Cell) else value
        return [self.text(item, name) for item in (value if isinstance(value, list) else [value])]

    def _not_text(self) -> UserError:
        return self.error(f"this is not {self.options.encoding} text. Name the file's encoding with --encoding.")
