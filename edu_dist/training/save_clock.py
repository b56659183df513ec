"""When a checkpoint is due by the clock."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

_TRAINING_FOR_EACH_SECOND_OF_SAVING = 9  # so that saving takes at most a tenth of the time


class SaveClock:
    def __init__(self, minutes: float | None) -> None:
        self._seconds = None if minutes is None else 60 * minutes
        self._saved_at = monotonic()
        self._save_seconds = 0.0

    def is_due(self) -> bool:
        if self._seconds is None:
            return False
        interval = max(self._seconds, _TRAINING_FOR_EACH_SECOND_OF_SAVING * self._save_seconds)
        return monotonic() - self._saved_at >= interval

    @contextmanager
    def saving(self) -> Iterator[None]:
        started = monotonic()
        yield
        self._saved_at = monotonic()
        self._save_seconds = self._saved_at - started
