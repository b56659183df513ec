"""A terminal that goes away, as when an SSH connection drops."""

import os
import pty
import signal
import subprocess

import pytest

from tests.support.harness import EDU_DIST, ENDLESS, arguments, environment, started, steps


@pytest.mark.slow
def test_ranks_whose_terminal_is_closed_save_and_stop(small, tmp_path):
    run, (window, terminal) = tmp_path / "run", pty.openpty()
    command = ["setsid", "--ctty", *EDU_DIST, "train", "--ranks=2", *arguments([*small, *ENDLESS, f"run.dir={run}"])]
    process = subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal, env=environment())
    os.close(terminal)
    try:
        with open(window, "rb", buffering=0) as screen:
            while len(steps(run)) < 3:
                screen.read(4096)
        assert process.wait(120) == 75
    finally:
        process.kill()
    assert max(run.glob("checkpoints/step-*")).name == f"step-{len(steps(run)):08d}"


@pytest.mark.slow
def test_under_nohup_a_run_goes_on(small, tmp_path):
    run = tmp_path / "run"
    command = ["nohup", *EDU_DIST, "train", *arguments([*small, *ENDLESS, f"run.dir={run}"])]
    with started(command, tmp_path / "log") as job:
        job.until(lambda: steps(run))
        job.process.send_signal(signal.SIGHUP)
        reached = len(steps(run))
        job.until(lambda: len(steps(run)) > reached + 5)
        job.process.terminate()
        assert job.wait() == 75
