"""Processes that share the work of `prepare`. Results keep their order, so no byte depends on how many there are."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from edu_dist.common.errors import UserError
from edu_dist.tokens.tokenizer import Tokenizer

Job = TypeVar("Job")
Result = TypeVar("Result")
MAX_WORKERS = 16  # one process reads the lines and writes the shards for all of them
_JOBS_AHEAD = 3  # for each worker; this keeps memory flat
_tokenizer: Tokenizer | None  # in a worker


@dataclass
class Workers:
    """Without a pool, the calling process does the work."""

    tokenizer: Tokenizer | None
    pool: ProcessPoolExecutor | None = None
    count: int = 1

    def map(self, work: Callable[[Job, Tokenizer | None], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        if self.pool is None:
            yield from (work(job, self.tokenizer) for job in jobs)
            return
        pending: deque[Future[Result]] = deque()
        for job in jobs:
            pending.append(self.pool.submit(_run, work, job))
            if len(pending) >= _JOBS_AHEAD * self.count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MAX_WORKERS)


@contextmanager
def started(tokenizer: Tokenizer | None, count: int) -> Iterator[Workers]:
    """Enter this before taking a lock or loading a model: a forked worker would inherit them."""
    if count == 1:
        yield Workers(tokenizer)
        return
    # Forked, since a fresh interpreter would spend seconds and hundreds of megabytes on its imports.
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _set_up, (tokenizer,))
    try:
        pool.submit(os.getpid).result()  # the first job forks them all
        yield Workers(tokenizer, pool, count)
    except BrokenExecutor:
        raise UserError("a worker process was killed, perhaps for lack of memory. No shards were changed.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _set_up(tokenizer: Tokenizer | None) -> None:
    global _tokenizer
    _tokenizer = tokenizer
    os.putenv("TOKENIZERS_PARALLELISM", "false")  # each core has a worker already
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the parent ends the pool
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _run(work: Callable[[Job, Tokenizer | None], Result], job: Job) -> Result:
    return work(job, _tokenizer)
