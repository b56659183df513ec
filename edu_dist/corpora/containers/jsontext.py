"""Rows of JSON lines, of a JSON array, of an object with an array for each split, and of indented objects."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from edu_dist.corpora.containers.source import Source

MAX_DOCUMENT_CHARS = 1 << 29  # a document is read whole; JSON lines are streamed, and have no such limit
_SPLITS = re.compile(r'\s*\{\s*"(train|valid|validation|dev|test)"\s*:\s*\[', re.IGNORECASE)
_ARRAY = re.compile(r"\s*\[\s*([\[{]|\]\s*$)")
_INDENTED = re.compile(r"\s*\{(.*[\[{,])?[ \t]*\n")  # its first line is left open
_SPACE = re.compile(r"\s*")
_PEEK_CHARS = 4096
_COUNTED_AT_ONCE = 1 << 18


def is_document(source: Source) -> bool:
    top = _top(source)
    return any(pattern.match(top) for pattern in (_ARRAY, _INDENTED, _SPLITS))


def has_splits(source: Source) -> bool:
    return bool(_SPLITS.match(_top(source)))


def _top(source: Source) -> str:
    with source.opened() as stream:
        source.line = 1
        return source.checked(stream.read(_PEEK_CHARS))


def line_rows(source: Source) -> Iterator[Any]:
    return (parsed_line(source, line) for line in source.filled_lines())


def parsed_line(source: Source, line: str) -> Any:
    with _parsing(source, "one JSON value on a line", source.line):
        return json.loads(line)


def document_rows(source: Source) -> Iterator[Any]:
    _check_length(source)
    with source.opened() as stream:
        source.line = 1
        text = source.checked(stream.read())
    start = _skip_space(text, 0)
    if text.startswith("{", start) and not _SPLITS.match(text):
        yield from _values(source, text, start, separator="")  # one object, or several, as `jq` prints them
        return
    with _parsing(source, "valid JSON", 1):
        document = json.loads(text)
    if isinstance(document, dict):
        splits = source.mapping(document, "the file")
        for split in source.chosen_splits(list(splits)):
            yield from source.items(splits, split)
        return
    # The text is known to be sound. It is walked once more, only so that an error can name a row's line.
    del document
    yield from _values(source, text, _skip_space(text, start + 1), separator=",")


def _values(source: Source, text: str, start: int, separator: str) -> Iterator[Any]:
    """Up to the end of the text; or with a separator, of their array."""
    decoder = json.JSONDecoder()
    line, seen = 1, 0
    while start < len(text) and not (separator and text[start] == "]"):
        line += text.count("\n", seen, start)
        source.line, seen = line, start
        with _parsing(source, "valid JSON", 1):
            row, end = decoder.raw_decode(text, start)
        yield row
        start = _skip_space(text, _skip_space(text, end) + len(separator))


def _check_length(source: Source) -> None:
    """Counted before any of it is kept: a small compressed file may hold gigabytes."""
    characters = 0
    with source.opened() as stream:
        source.line = 1
        while chunk := stream.read(_COUNTED_AT_ONCE):
            characters += len(chunk)
            if characters > MAX_DOCUMENT_CHARS:
                raise source.error(
                    f"a JSON document may have {MAX_DOCUMENT_CHARS:,} characters, once it is unpacked. "
                    "Save it as JSON lines, which have no such limit."
                )


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    assert space
    return space.end()


@contextmanager
def _parsing(source: Source, expected: str, first_line: int) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        source.line = first_line + error.lineno - 1
        raise source.error(f"not {expected} ({error.msg}, column {error.colno}).") from None
    except RecursionError:
        raise source.error("the JSON is nested too deeply.") from None
    except ValueError:
        raise source.error("a number has too many digits.") from None
