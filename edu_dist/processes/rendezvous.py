"""Where the ranks of a job find each other. Those of one node meet through a file, and talk over loopback alone."""

import ipaddress
import os
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import psutil
import torch.distributed as dist

from edu_dist.common.console import say
from edu_dist.common.errors import UserError, first_line
from edu_dist.processes.placement import Placement

TIMEOUT = timedelta(minutes=10)
QUIET_SECONDS = 3  # of waiting, before a rank says for whom
_POLL_SECONDS = 0.05
_MOST_NAMED_RANKS = 8
_ANY_PORT = 9


@contextmanager
def rendezvous(placement: Placement) -> Iterator[dist.Store]:
    """A store that every rank has reached."""
    if placement.local_size == placement.size:
        for library in ("GLOO", "NCCL"):
            os.environ.setdefault(f"{library}_SOCKET_IFNAME", _interface("127.0.0.1") or "lo")
    if placement.size == 1:
        yield dist.HashStore()
    elif placement.rendezvous:
        with _meet_on_this_node(placement) as store:
            yield store
    else:
        yield _meet_at_master(placement)


@contextmanager
def _meet_on_this_node(placement: Placement) -> Iterator[dist.Store]:
    folder = Path(tempfile.gettempdir()) / f"edu-dist-{os.getuid()}-{placement.rendezvous}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise UserError(f"{folder} belongs to another user. Set TMPDIR to a folder of your own.")
    try:
        store = dist.FileStore(str(folder / "store"), placement.size)
        store.set_timeout(TIMEOUT)
        _roll_call(store, placement, "127.0.0.1", place="on this node")
        yield store
    finally:
        if placement.rank == 0:
            shutil.rmtree(folder, ignore_errors=True)


def _meet_at_master(placement: Placement) -> dist.Store:
    master = os.environ.get("MASTER_ADDR")
    port = os.environ.setdefault("MASTER_PORT", "29500")
    if not master:
        raise UserError(f"set MASTER_ADDR to the first node's address, for the ranks to meet at. {placement.explain()}")
    place = f"at MASTER_ADDR={master}, MASTER_PORT={port}"
    serves = placement.rank == 0 and os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True"  # or torchrun serves
    try:
        own_address = _address_towards(master)
        with _announced_if_slow(placement, place):
            connection = dist.TCPStore(master, int(port), None, serves, TIMEOUT, wait_for_workers=False)
        store = dist.PrefixStore(f"attempt-{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}", connection)
        addresses = _roll_call(store, placement, own_address, place)
        # Debian and Ubuntu map a host's own name to 127.0.1.1. The first node then takes its way towards another one.
        remote = [address for address in addresses if not _is_loopback(address)]
        if _is_loopback(own_address) and remote:
            own_address = _address_towards(remote[0])
    except UserError:
        raise
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise UserError(f"the ranks could not meet {place}: {first_line(error)} {placement.explain()}") from None
    if interface := _interface(own_address):  # gloo would take the address of the host's name
        os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
    return store


def _roll_call(store: dist.Store, placement: Placement, own_address: str, place: str) -> list[str]:
    """Waits for all ranks, and returns their addresses."""
    keys = [f"address-of-{rank}" for rank in range(placement.size)]

    def absent() -> list[int]:
        return [rank for rank, key in enumerate(keys) if not store.check([key])]

    def all_came(seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not (came := store.check(keys)) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return came

    store.set(keys[placement.rank], own_address)
    if not all_came(QUIET_SECONDS):
        is_lowest_present = not any(store.check([key]) for key in keys[: placement.rank])
        if is_lowest_present and (missing := absent()):
            _say_waiting(placement, missing, place)
        if not all_came(TIMEOUT.total_seconds()):
            raise UserError(f"{_named(absent())} did not come to meet {place}. {placement.explain()}")
    return [address.decode() for address in store.multi_get(keys)]


@contextmanager
def _announced_if_slow(placement: Placement, place: str) -> Iterator[None]:
    """Says so if the first rank cannot be reached at once. One rank speaks for a launcher's whole node."""
    timer = threading.Timer(QUIET_SECONDS, _say_waiting, (placement, [0], place))
    spoken_for = placement.local_rank > 0 and (placement.launchers or placement.by_srun)
    if placement.rank > 0 and not spoken_for:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _say_waiting(placement: Placement, ranks: list[int], place: str) -> None:
    say(f"Waiting for {_named(ranks)} {place}, for up to {TIMEOUT.seconds // 60} minutes. {placement.explain()}")


def _named(ranks: list[int]) -> str:
    more = len(ranks) - _MOST_NAMED_RANKS
    listed = ", ".join(map(str, ranks[:_MOST_NAMED_RANKS])) + (f" and {more} more" if more > 0 else "")
    return f"rank {listed}" if len(ranks) == 1 else f"ranks {listed}"


def _address_towards(host: str) -> str:
    """This node's address on its route to `host`."""
    family, kind, _, _, target = socket.getaddrinfo(host, _ANY_PORT, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as probe:
        probe.connect(target)  # asks the routing table, and sends nothing
        return str(probe.getsockname()[0])


def _is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def _interface(address: str) -> str | None:
    holders = (name for name, entries in psutil.net_if_addrs().items() if any(e.address == address for e in entries))
    return next(holders, None)
