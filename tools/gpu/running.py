"""Running one command of a stage against a deadline, and keeping what it measured."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from gpu.wheels import ROOT

FORMAT_VERSION = 1
FIGURES, LOG = "figures.jsonl", "output.log"
PASSED, FAILED, OUT_OF_TIME = "passed", "failed", "out of time"
# tests/gpu/conftest.py adds a line for each test to the file that the first names.
FIGURES_VARIABLE, STAGE_VARIABLE = "EDU_DIST_GPU_FIGURES", "EDU_DIST_GPU_STAGE"


class Outcome(NamedTuple):
    outcome: str
    seconds: float
    figures: Any  # the command's last line of output, if that is a JSON object


def record(results: Path, stage: str, **fields: Any) -> None:
    """Lines are only ever added, so that a stage that is killed, or run again, loses none."""
    with (results / FIGURES).open("a") as stream:
        stream.write(json.dumps({"format_version": FORMAT_VERSION, "stage": stage, **fields}) + "\n")


def run(arguments: Sequence[str], stage: str, seconds: float, results: Path, variables: Mapping[str, str]) -> Outcome:
    """Its output goes to the log. However it ends, its processes and its temporary files are gone."""
    if seconds <= 0:
        return Outcome(OUT_OF_TIME, 0.0, None)
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch, (results / LOG).open("ab", buffering=0) as log:
        log.write(f"\n==== {stage}: python {' '.join(arguments)}\n".encode())
        start = log.tell()
        own = {"TMPDIR": scratch, FIGURES_VARIABLE: str(results / FIGURES), STAGE_VARIABLE: stage}
        environment = {**os.environ, **variables, **own}
        command = [sys.executable, *arguments]
        process = subprocess.Popen(command, cwd=ROOT, env=environment, stdout=log, stderr=log, start_new_session=True)
        try:
            outcome = PASSED if process.wait(seconds) == 0 else FAILED
        except subprocess.TimeoutExpired:
            outcome = OUT_OF_TIME
        finally:
            _kill_family(process)
    return Outcome(outcome, round(time.monotonic() - started, 1), _last_object(results / LOG, start))


def _kill_family(process: subprocess.Popen[bytes]) -> None:
    """Tests start commands in sessions of their own, which would go on holding the GPU."""
    descendants = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    for descendant in descendants:
        with suppress(psutil.NoSuchProcess):
            descendant.kill()
    process.wait()


def _last_object(log: Path, start: int) -> Any:
    for line in reversed(log.read_bytes()[start:].splitlines()):
        if line.startswith(b'{"'):
            with suppress(ValueError):
                return json.loads(line)
    return None
