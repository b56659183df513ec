"""Progress and warnings on standard error, and results on standard output."""

import json
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from datetime import timedelta
from types import TracebackType
from typing import IO, Any

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar
from rich.text import Text

from edu_dist.common.files import naming

LOG_SECONDS = 15.0
_STANDARD_OUTPUT = "standard output"
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def discard_output(stream: IO[str]) -> None:
    """For a stream that has lost its reader. Later writes, and Python's own flush at exit, then do not fail."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


class _StandardOutput:
    """Text or bytes. Its errors name it, since it may be a file on a full disk."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @property
    def buffer(self) -> "_StandardOutput":
        return _StandardOutput(self._stream.buffer)

    def write(self, content: Any) -> int:
        with naming(_STANDARD_OUTPUT):
            return int(self._stream.write(content))

    def flush(self) -> None:
        with naming(_STANDARD_OUTPUT):
            self._stream.flush()


@contextmanager
def checked_output() -> Iterator[None]:
    """Results that cannot be written raise an error in this block, and not at exit, where none can be handled."""
    if sys.stdout is None:  # the command was started with it closed
        yield
        return
    with redirect_stdout(_StandardOutput(sys.stdout)):
        try:
            yield
        except SystemExit:  # after --help
            _flush_for_the_last_time()
            raise
        except BaseException:
            with suppress(OSError):  # it must not hide the first error
                _flush_for_the_last_time()
            raise
        _flush_for_the_last_time()


def _flush_for_the_last_time() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        discard_output(sys.stdout)
        raise


class _Expendable:
    """A stream whose reader may go away, as a terminal does when an SSH connection drops. The work must still save."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> None:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:
            discard_output(self._stream)


class _Console(Console):
    @property  # type: ignore[misc]
    def file(self) -> Any:
        return _Expendable(super().file)


# Messages quote users' paths and text, which must never be read as markup.
_console = _Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    _console.print(message)


def warn(message: str) -> None:
    _console.print(f"WARNING: {message}", style="bold yellow")


def print_json(value: object) -> None:
    """One line of UTF-8, whatever the locale."""
    sys.stdout.buffer.write(json.dumps(value, ensure_ascii=False).encode() + b"\n")


def print_highlighted(text: str, spans: Sequence[tuple[int, int]]) -> None:
    """For a terminal, under a rule. Control characters are shown, and not obeyed."""
    shown = Text(_CONTROL_CHARACTERS.sub("\ufffd", text))
    for start, stop in spans:
        shown.stylize("bold green", start, stop)
    console = Console(highlight=False, soft_wrap=True)
    console.rule(style="dim")
    console.print(shown)


class Progress:
    """A live bar on a terminal; in a log file, a plain line now and then."""

    def __init__(self, title: str, total: int | None = None, done: int = 0) -> None:
        self._title = title
        self._total = total
        self._first = self._done = done
        self._started = self._logged = time.monotonic()
        self._is_quiet = os.environ.get("LOCAL_RANK", "0") != "0"  # ranks do the same work, and share a terminal
        self._bar = Bar(
            BarColumn(bar_width=12),
            TextColumn("{task.description}", markup=False),
            console=_console,
            transient=True,
            redirect_stdout=False,
            disable=self._is_quiet or not sys.stderr.isatty(),
        )
        self._task = self._bar.add_task(title, total=total, completed=done)

    def advance(self, count: int = 1) -> None:
        self._done += count
        self.update(self._done)

    def update(self, done: int, detail: str = "") -> None:
        if self._is_quiet:
            return
        now = time.monotonic()
        line = f"{self._title} {done:,}" + (f"/{self._total:,}" if self._total else "") + f"  {detail}"
        if self._total and done > self._first:
            left = (now - self._started) * (self._total - done) / (done - self._first)
            line += f"  {timedelta(seconds=round(left))} left"
        self._bar.update(self._task, completed=done, description=line)
        if self._bar.disable and (now - self._logged >= LOG_SECONDS or done == self._total):
            self._logged = now
            say(line)

    def __enter__(self) -> "Progress":
        self._bar.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if not self._bar.disable:
            self._bar.stop()
