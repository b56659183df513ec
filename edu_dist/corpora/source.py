"""An input file as numbered lines, and the errors that point into it."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edu_dist.errors import UserError

MAX_LINE_CHARS = 1_000_000
_SURROGATE = re.compile("[\ud800-\udfff]")


class Source:
    """A text file that knows which line is being read, and counts the rows that readers skip."""

    def __init__(self, path: Path, encoding: str = "utf-8") -> None:
        self.path, self.encoding = path, encoding
        self.line = 0
        self.skipped: Counter[str] = Counter()

    def error(self, message: str) -> UserError:
        return UserError(f"{self.path}:{self.line}: {message}")

    def skip_report(self) -> Iterator[str]:
        for cause, count in self.skipped.items():
            yield f"{self.path}: skipped {count:,} row{'s' * (count != 1)} {cause}"

    def lines(self) -> Iterator[str]:
        """Every line from the top, without its ending."""
        self.line = 0
        self.skipped.clear()
        if not self.path.is_file():  # a pipe will not do: recognising the layout reads the top twice
            raise UserError(f"{self.path}: {'not a regular file' if self.path.exists() else 'no such file'}.")
        not_text = f"this is not {self.encoding} text. Name the file's encoding with --encoding."
        try:
            # Bad bytes are let through the decoder, which reads ahead, so that the error has the right line.
            with self.path.open(encoding=self.encoding, errors="surrogateescape") as stream:
                while line := stream.readline(MAX_LINE_CHARS + 1):
                    self.line += 1
                    line = line.removesuffix("\n")
                    if len(line) > MAX_LINE_CHARS:
                        raise self.error(f"the line is longer than {MAX_LINE_CHARS:,} characters, the limit.")
                    if _SURROGATE.search(line) or "\0" in line:
                        raise self.error(not_text)
                    yield line.removeprefix("\ufeff")
        except UnicodeError:
            raise self.error(not_text) from None
        except LookupError:
            raise UserError(f"--encoding {self.encoding}: unknown encoding.") from None

    def objects(self) -> Iterator[dict[str, Any]]:
        """The file as JSON lines."""
        for line in self.lines():
            if line.strip():
                yield self.parse(line)

    def parse(self, line: str) -> dict[str, Any]:
        try:
            return self.mapping(json.loads(line), "a line")
        except json.JSONDecodeError as error:
            raise self.error(f"not one JSON object on a line ({error.msg}, column {error.colno}).") from None
        except RecursionError:
            raise self.error("the JSON is nested too deeply.") from None

    def mapping(self, value: Any, name: str) -> dict[str, Any]:
        """A JSON object, with lower-case keys."""
        if not isinstance(value, dict):
            raise self.error(f"{name} must be a JSON object.")
        return {key.strip().lower(): item for key, item in value.items()}

    def field(self, row: dict[str, Any], *names: str) -> Any:
        """The value under the first of the names that the row has."""
        for name in names:
            if name in row:
                return row[name]
        raise self.error(f"the row has no {' or '.join(map(repr, names))}.")

    def text(self, value: Any, name: str) -> str:
        if not isinstance(value, str):
            raise self.error(f"{name} must be text, not {json.dumps(value)[:40]}.")
        if _SURROGATE.search(value):
            raise self.error(f"{name} holds half of a \\u surrogate pair.")
        return value.strip()

    def texts(self, value: Any, name: str) -> list[str]:
        """A list of texts, or a single text standing for a list of one."""
        return [self.text(item, name) for item in (value if isinstance(value, list) else [value])]
