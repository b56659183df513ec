"""Writing files so that a crash leaves the old state or the new one, and nothing between."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import BinaryIO


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Make a failing write say where it went: on a full disk, the system's own error names no file."""
    try:
        yield
    except OSError as error:
        if error.errno is not None and error.filename is None:
            error.filename = str(path)
        raise


def publish(source: Path, target: Path) -> None:
    """Rename a finished file or folder into place, durably."""
    source.replace(target)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        with naming(target):
            os.fsync(folder)
    finally:
        os.close(folder)


def move_aside(path: Path) -> Path:
    """Gives its new place, beside the old one."""
    homes = (path.with_name(f"{path.name}.earlier-{number}") for number in count(1))
    return path.rename(next(each for each in homes if not each.exists()))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of `path` once the block ends without an error."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with naming(path), partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        publish(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode())
