"""Starting the ranks of one node, for `edu-dist train --ranks N`."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from types import FrameType

from edu_dist.common.console import say
from edu_dist.processes.failure import ended_by_signal
from edu_dist.processes.placement import OUR_LAUNCHER, STOPPED_EXIT_CODE
from edu_dist.processes.stopping import stop_signals

_SECONDS_AFTER_FAILURE = 20


def default_ranks() -> int:
    """One for each GPU, or one."""
    import torch

    return 1 if os.environ.get("DS_ACCELERATOR") == "cpu" else max(torch.cuda.device_count(), 1)


def launch(ranks: int, command: Sequence[str], stdout: int | None = None) -> int:
    """Run `python *command` once for each rank, pass signals on, and leave no process behind."""
    processes: list[subprocess.Popen[bytes]] = []

    def forward(number: int, frame: FrameType | None) -> None:
        for process in processes:
            process.send_signal(signal.SIGTERM)

    previous = {number: signal.signal(number, forward) for number in stop_signals()}
    try:
        for rank in range(ranks):
            place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": ranks, "LOCAL_WORLD_SIZE": ranks, OUR_LAUNCHER: 1}
            environment = os.environ | {name: str(value) for name, value in place.items()}
            processes.append(subprocess.Popen([sys.executable, *command], env=environment, stdout=stdout))
        return _wait(processes)
    finally:
        for process in processes:
            process.kill()
            process.wait()
        for number, handler in previous.items():
            signal.signal(number, handler)


def _wait(processes: Sequence[subprocess.Popen[bytes]]) -> int:
    while True:
        codes = [process.poll() for process in processes]
        if failed := [(rank, code) for rank, code in enumerate(codes) if code and code != STOPPED_EXIT_CODE]:
            break
        if None not in codes:
            return max(code or 0 for code in codes)
        time.sleep(0.05)

    rank, code = failed[0]
    if code < 0:
        say(f"error: {ended_by_signal(rank, -code)}.")
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + _SECONDS_AFTER_FAILURE
    while time.monotonic() < deadline and any(process.poll() is None for process in processes):
        time.sleep(0.05)
    return code if code > 0 else 128 - code
