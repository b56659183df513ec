"""Why a rank failed. It tells a sweep that started it through a scratch file, which the sweep names."""

import json
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from edu_dist.common.errors import DivergedError, UserError, first_line

FAILURE_FILE = "EDU_DIST_FAILURE_FILE"


class Failure(NamedTuple):
    cause: str
    diverged: bool = False  # then trying again is of no use


@contextmanager
def reporting_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if path := os.environ.get(FAILURE_FILE):
            is_expected = isinstance(error, UserError | OSError)
            cause = first_line(error) if is_expected else f"{type(error).__name__}: {first_line(error)}"
            with suppress(OSError):  # a full disk must not hide the error itself
                Path(path).write_text(json.dumps(Failure(cause, isinstance(error, DivergedError))))
        raise


def reported_failure(path: Path) -> Failure | None:
    """None if the rank ended without a report, as when it is killed."""
    try:
        return Failure(*json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return None


def ended_by_signal(rank: int, number: int) -> str:
    hint = " (out of memory?)" if number == signal.SIGKILL else ""
    return f"rank {rank} was ended by {signal.Signals(number).name}{hint}"
