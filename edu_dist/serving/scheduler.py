"""The one thread that runs the models. Jobs that wait together are decoded together.

Batches take steps in turn, so several models answer at once. While a model decodes, its new jobs wait and gather, since
one batch is faster than two of half its size. But they wait for no more than `_PATIENCE_SECONDS`.
"""

import threading
import time
import traceback
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from edu_dist.decoding.streaming import stream
from edu_dist.serving.job import Job

MOST_ROWS = 32  # that one model decodes at a time
_PATIENCE_SECONDS = 5.0
_GATHERING_SECONDS = 0.02  # for requests that were sent together, and arrive a little apart


class _Batch(NamedTuple):
    jobs: list[Job]
    steps: Iterator[bool]


class Scheduler:
    def __init__(self) -> None:
        self._waiting: list[Job] = []
        self._batches: list[_Batch] = []
        self._changed = threading.Condition()
        self._is_closed = False
        self._thread = threading.Thread(target=self._run, name="decoding")
        self._thread.start()

    def add(self, job: Job) -> None:
        with self._changed:
            self._waiting.append(job)
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._batches or self._is_closed)
                if self._is_closed:
                    return
            if not self._batches:
                time.sleep(_GATHERING_SECONDS)
            with self._changed:
                self._start_batches()
            self._batches = [batch for batch in self._batches if _take_step(batch)]

    def _start_batches(self) -> None:
        groups: dict[Hashable, list[Job]] = {}
        for job in self._waiting:
            if not job.is_cancelled:
                groups.setdefault(_group(job), []).append(job)
        self._waiting = []
        for group, jobs in groups.items():
            running = [job for batch in self._batches for job in batch.jobs if job.loaded is jobs[0].loaded]
            is_busy = any(_group(job) == group for job in running)
            may_start = not is_busy or time.monotonic() - jobs[0].created > _PATIENCE_SECONDS
            room = MOST_ROWS - sum(job.is_wanted(index) for job in running for index in range(len(job.rows)))
            chosen = []
            while may_start and jobs and len(jobs[0].rows) <= room:
                room -= len(jobs[0].rows)
                chosen.append(jobs.pop(0))
            if chosen:
                self._batches.append(
                    _Batch(chosen, (_token_by_token if chosen[0].goes_token_by_token else _whole)(chosen))
                )
            self._waiting += jobs


def _group(job: Job) -> Hashable:
    """Equal for jobs that can share a batch."""
    return id(job.loaded), job.decoder, None if job.goes_token_by_token else job.replier.search


def _take_step(batch: _Batch) -> bool:
    """Whether there are more."""
    try:
        return next(batch.steps, False)
    except Exception as error:  # one batch's failure, such as a lack of memory, must not end the server
        traceback.print_exc()
        for job in batch.jobs:
            job.fail(error)
        return False


def _token_by_token(jobs: list[Job]) -> Iterator[bool]:
    owners = [(job, index) for job in jobs for index in range(len(job.rows))]
    rows = [job.rows[index] for job, index in owners]
    searches = [job.replier.search for job, _ in owners]

    def is_wanted(row: int) -> bool:
        job, index = owners[row]
        return job.is_wanted(index)

    loaded = jobs[0].loaded
    for progress in stream(loaded.model, loaded.tokenizer, rows, jobs[0].decoder, searches, is_wanted):
        for row, reply, is_finished in progress:
            job, index = owners[row]
            job.advance(index, reply, is_finished)
        yield True


def _whole(jobs: list[Job]) -> Iterator[bool]:
    for job, replies in zip(jobs, jobs[0].replier.with_verdicts([job.example for job in jobs]), strict=True):
        job.finish(replies)
    yield False
