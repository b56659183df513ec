"""Locks where `flock` fails, as it does on Lustre unless that is mounted with the option."""

import errno
import fcntl
import signal
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import psutil
import pytest

from edu_dist.common import locks
from edu_dist.common.errors import UserError
from edu_dist.common.locks import locked
from tests.support.harness import started

LEASE_SECONDS = 2.0
# It takes another host's name, so that nobody here can ask the kernel whether it is alive.
HOLDER = f"""
import errno, fcntl, pathlib, socket, sys, time

def flock(*arguments):
    raise OSError(errno.ENOSYS, "Function not implemented")

fcntl.flock = flock
socket.gethostname = lambda: "another-node"
from edu_dist.common import locks

locks.LEASE_SECONDS = {LEASE_SECONDS}
with locks.locked(pathlib.Path(sys.argv[1])):
    print("holding", flush=True)
    time.sleep(600)
"""


@pytest.fixture(autouse=True)
def without_flock(monkeypatch):
    def flock(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(locks, "LEASE_SECONDS", LEASE_SECONDS)


@contextmanager
def held(folder):
    with started([sys.executable, "-c", HOLDER, folder], folder / "log") as holder:
        holder.until(lambda: "holding" in holder.output)
        assert "another-node" in (folder / locks.MARKER).read_text()
        yield holder


def test_a_live_holder_keeps_its_folder_and_the_message_names_the_marker(tmp_path):
    with held(tmp_path), pytest.raises(UserError, match=f"it holds {tmp_path / locks.MARKER}"), locked(tmp_path):
        pass


def test_a_killed_holders_marker_is_taken_over(tmp_path, capsys):
    with held(tmp_path) as holder:
        holder.process.kill()
    with locked(tmp_path):
        assert "another-node" not in (tmp_path / locks.MARKER).read_text()
    assert str(tmp_path / locks.MARKER) in capsys.readouterr().err
    assert not (tmp_path / locks.MARKER).exists()


def test_a_holder_that_wakes_up_to_find_a_successor_stops(tmp_path):
    with held(tmp_path) as holder:
        holder.process.send_signal(signal.SIGSTOP)
        with locked(tmp_path):
            holder.process.send_signal(signal.SIGCONT)
            assert holder.wait(60) == 1 and "has taken over" in holder.output


@pytest.mark.parametrize("options", ["rw,localflock", "rw,vers=3,local_lock=all"])
def test_a_flock_that_only_this_node_hears_of_is_not_trusted(tmp_path, monkeypatch, options):
    mounts = [SimpleNamespace(mountpoint="/", opts="rw"), SimpleNamespace(mountpoint=str(tmp_path), opts=options)]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    monkeypatch.setattr(fcntl, "flock", lambda *arguments: None)
    with held(tmp_path), pytest.raises(UserError, match="it holds"), locked(tmp_path):
        pass
