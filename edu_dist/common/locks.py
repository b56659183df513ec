"""One writer for a folder."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from filelock import BaseFileLock, FileLock, LeaseCompromise, SoftFileLease, Timeout

from edu_dist.common.console import say
from edu_dist.common.errors import UserError

LOCK, MARKER = ".lock", ".lease"
# A marker that its holder has not renewed for this long is taken over. All who share a folder must agree on it.
LEASE_SECONDS = 30.0
_NO_FLOCK = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP}
_ONE_NODE_OPTIONS = {"localflock", "local_lock=flock", "local_lock=all", "nolock"}  # Lustre's, and NFS's


@contextmanager
def locked(folder: Path, wait_seconds: float | None = None) -> Iterator[None]:
    """Be the only writer of a folder, creating it if needed. The lock does not outlast a killed process.

    By default it waits only as long as it takes to tell a live holder from a dead one.
    """
    folder.mkdir(parents=True, exist_ok=True)
    lock = (not _locks_one_node(folder) and _flock(folder, wait_seconds)) or _lease(folder / MARKER, wait_seconds)
    try:
        yield
    finally:
        lock.release()


def _locks_one_node(folder: Path) -> bool:
    """Some shared file systems are mounted so that `flock` succeeds, and other nodes never hear of it."""
    mounts = [each for each in psutil.disk_partitions(all=True) if folder.resolve().is_relative_to(each.mountpoint)]
    innermost = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
    return bool(innermost and _ONE_NODE_OPTIONS.intersection(innermost.opts.split(",")))


def _flock(folder: Path, wait_seconds: float | None) -> BaseFileLock | None:
    """None if the file system has no `flock`."""
    lock = FileLock(folder / LOCK, fallback_to_soft=False)
    try:
        lock.acquire(timeout=wait_seconds or 0)
    except Timeout:
        raise UserError(f"another process is writing to {folder}. Wait for it, or choose another folder.") from None
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        return None
    return lock


def _lease(marker: Path, wait_seconds: float | None) -> SoftFileLease:
    """For a file system without `flock`, such as Lustre: a marker file, which its holder keeps renewing."""
    lease = SoftFileLease(marker, lease_duration=LEASE_SECONDS, on_compromise=_leave_if_replaced)
    if wait_seconds is None:
        wait_seconds = 1.2 * LEASE_SECONDS
        if marker.exists():
            say(f"{marker} marks the folder as in use. Waiting up to {wait_seconds:.0f} s to see whether it still is.")
    try:
        lease.acquire(timeout=wait_seconds)
    except Timeout:
        raise UserError(
            f"another process is writing to {marker.parent}: it holds {marker}. Wait for it, or choose another folder."
        ) from None
    return lease


def _leave_if_replaced(loss: LeaseCompromise) -> None:
    """A process that was suspended for longer than its lease must not write beside its successor."""
    if loss.reason == "owner-changed":
        say(f"error: another process has taken over {loss.lock_file}, so this one stops.")
        os._exit(1)
