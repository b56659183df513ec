"""The ranks of a job: agreeing, and noticing that one is gone."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from datetime import timedelta
from typing import Any, TypeVar, cast

import torch
import torch.distributed as dist

from edu_dist.common.console import say
from edu_dist.common.errors import DataError, UserError
from edu_dist.processes.placement import Placement
from edu_dist.processes.rendezvous import rendezvous

T = TypeVar("T")
# Collectives may wait long, for a download or a checkpoint on the first rank. Deaths are the heartbeat's to notice.
PATIENCE = timedelta(hours=2)
SILENCE = timedelta(seconds=40)
_GRACE_SECONDS = 5
_RUNNING, _DONE, _FAILED = 0, 1, 2
_PEER_GONE = "another rank failed or fell silent, so this one stops. The same command resumes from the last checkpoint."


class Ranks:
    def __init__(self, placement: Placement, device: torch.device) -> None:
        self.rank = placement.rank
        self.size = placement.size
        self.device = device
        self.placement = placement
        # Small host-side messages have a group of their own, so that they never queue behind the device's work.
        self._group = dist.new_group(backend="gloo", timeout=PATIENCE)

    def sum(self, values: Sequence[float]) -> list[float]:
        tensor = torch.tensor(values, dtype=torch.float64)
        if self.size > 1:
            dist.all_reduce(tensor, group=self._group)
        return tensor.tolist()

    def gather(self, value: T) -> list[T]:
        """Every rank's value, on every rank."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value, group=self._group)
        return values

    def broadcast(self, tensor: torch.Tensor) -> torch.Tensor:
        """The first rank's tensor."""
        shared = tensor.cpu().contiguous()
        if self.size > 1:
            dist.broadcast(shared, src=0, group=self._group)
        return shared.to(tensor.device)

    def on_first_rank(self, action: Callable[[], T], then: Callable[[], object] = lambda: None) -> T:
        """Run `action` on the first rank alone. Every rank gets its result, or raises its error.

        `then` runs on all ranks before they hear of either, and is where the others join the action's collectives.
        """
        result: Any = None
        failure = None
        if self.rank == 0:
            try:
                result = action()
            except (UserError, OSError) as error:
                failure = str(error)
        then()
        if self.size > 1:
            outcome = [result, failure]
            dist.broadcast_object_list(outcome, src=0, group=self._group)
            result, failure = outcome
        if failure is not None:
            raise UserError(failure)
        return cast(T, result)

    def read_together(self, read: Callable[[], T]) -> T:
        """Each rank's own result. If any of them fails to read, all raise `DataError`, and so can still save."""
        result: Any = None
        failure = None
        try:
            result = read()
        except (UserError, OSError) as error:
            failure = str(error)
        if self.sum([failure is not None])[0]:
            raise DataError(next(message for message in self.gather(failure) if message is not None))
        return cast(T, result)

    def alone(self) -> "Ranks":
        """For work that this rank does without the others."""
        alone = copy(self)
        alone.rank, alone.size = 0, 1
        return alone

    def say(self, message: str) -> None:
        if self.rank == 0:
            say(message)


@contextmanager
def joined(placement: Placement, device: torch.device) -> Iterator[Ranks]:
    """Start the process group."""
    backend = "nccl" if device.type == "cuda" else "gloo"
    if device.type == "cuda":
        torch.cuda.set_device(device)
    # DeepSpeed takes LOCAL_RANK for the index of the rank's GPU.
    local_rank = device.index if device.type == "cuda" else placement.local_rank
    os.environ.update(RANK=str(placement.rank), WORLD_SIZE=str(placement.size), LOCAL_RANK=str(local_rank))
    with rendezvous(placement) as store:
        dist.init_process_group(backend, store=store, rank=placement.rank, world_size=placement.size, timeout=PATIENCE)
        ranks = Ranks(placement, device)
        heartbeat = _Heartbeat() if placement.size > 1 else None
        try:
            yield ranks
            ranks.sum([0])  # nobody leaves while another still needs them
        except BaseException as error:
            if heartbeat and heartbeat.leave(_FAILED) and isinstance(error, RuntimeError):
                raise UserError(_PEER_GONE) from error
            if not heartbeat:
                dist.destroy_process_group()
            raise
        if heartbeat:
            heartbeat.leave(_DONE)
        dist.destroy_process_group()


class _Heartbeat:
    """Ends this process if another rank dies or falls silent, even while the main thread waits in a collective."""

    def __init__(self) -> None:
        self._group = dist.new_group(backend="gloo", timeout=SILENCE)
        self._state, self._peer_gone = _RUNNING, False
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=self._beat, name="heartbeat", daemon=True)
        self._thread.start()

    def leave(self, state: int) -> bool:
        """Returns whether another rank went first."""
        self._state = state
        self._leaving.set()
        self._thread.join(_GRACE_SECONDS)
        return self._peer_gone

    def _beat(self) -> None:
        worst = torch.tensor([_RUNNING])
        try:
            while worst == _RUNNING:
                self._leaving.wait(1)
                sent = self._state
                worst.fill_(sent)
                dist.all_reduce(worst, dist.ReduceOp.MAX, self._group)
            self._peer_gone = bool(worst == _FAILED) and sent != _FAILED
        except RuntimeError:
            self._peer_gone = True
        # A rank that only reports a shared refusal is about to leave by itself, with the better message.
        if self._peer_gone and not self._leaving.wait(3 * _GRACE_SECONDS if worst == _FAILED else _GRACE_SECONDS):
            say(f"error: {_PEER_GONE}")
            os._exit(1)
