"""Requests to save and stop."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from edu_dist.processes.placement import Placement


def stop_signals() -> list[signal.Signals]:
    """SIGHUP is among them unless it is ignored, as under `nohup`, whose user wants the run to go on."""
    hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    return [signal.SIGTERM, signal.SIGUSR1, signal.SIGINT, *hang_up]


@contextmanager
def stop_requests(placement: Placement) -> Iterator[Callable[[], bool]]:
    """Yields a test for whether this rank was told to stop, or has lost its launcher. The ranks must still agree.

    A repeated signal changes nothing: launchers pass on signals that the whole process group has already had.
    """
    # Not an Event: a second signal may interrupt the handler of the first, and would wait for its lock for ever.
    signalled = False

    def note(number: int, frame: FrameType | None) -> None:
        nonlocal signalled
        signalled = True

    previous = {number: signal.signal(number, note) for number in stop_signals()}
    try:
        yield lambda: signalled or placement.orphaned()
    finally:
        # After a request, the launcher's next signal must not cut the orderly exit short.
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_IGN if signalled else handler)
