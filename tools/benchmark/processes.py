"""Each side lives in processes of its own, and computes only when asked, so that sides can take turns."""

import multiprocessing
import os
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from multiprocessing.connection import Connection, wait
from typing import Any

from edu_dist.common.errors import UserError
from edu_dist.processes.placement import Placement

Start = Callable[[Placement], AbstractContextManager[object]]


class Remote:
    def __init__(self, pipes: Sequence[Connection]) -> None:
        self._pipes = pipes

    def each(self, method: str, *arguments: object) -> list[Any]:
        """Call a method of the side on every rank."""
        answers: dict[object, Any] = {}
        try:
            for pipe in self._pipes:
                pipe.send((method, arguments))
            while waiting := [pipe for pipe in self._pipes if pipe not in answers]:
                answers |= {pipe: pipe.recv() for pipe in waiting if pipe in wait(waiting)}
        except (EOFError, ConnectionError):
            raise UserError("a side's process ended. If memory ran out, try --sequential or a lower --batch.") from None
        return [answers[pipe] for pipe in self._pipes]

    def __call__(self, method: str, *arguments: object) -> Any:
        """The first rank's answer."""
        return self.each(method, *arguments)[0]


@contextmanager
def running(start: Start, cores: Sequence[int | None] = (None,)) -> Iterator[Remote]:
    """One rank for each entry of `cores`, held to that core unless it is None."""
    context = multiprocessing.get_context("spawn")
    pipes = []
    processes = []
    rendezvous = f"bench-{uuid.uuid4().hex}"
    try:
        for rank, core in enumerate(cores):
            ours, theirs = context.Pipe()
            placement = Placement(rank, len(cores), rank, len(cores), rendezvous=rendezvous)
            processes.append(context.Process(target=_serve, args=(start, placement, core, theirs), daemon=True))
            processes[-1].start()
            theirs.close()
            pipes.append(ours)
        yield Remote(pipes)
    finally:
        for pipe in pipes:
            pipe.close()
        for process in processes:
            process.join(10)
            process.kill()
            process.join()


def _serve(start: Start, placement: Placement, core: int | None, pipe: Connection) -> None:
    if core is not None:
        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), {core})
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # libraries print there, and `--json` must stay JSON
    with start(placement) as side:
        while True:
            try:
                method, arguments = pipe.recv()
            except EOFError:
                return
            pipe.send(getattr(side, method)(*arguments))
