"""The threads that run the models.

One takes a step of each model in turn, and lets requests join and leave between any two. The other does what cannot be
cut into steps: beam searches, and a checker's work. So neither holds up the other.
"""

import threading
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from edu_dist.decoding.streaming import Stream
from edu_dist.serving.job import Job

# That one decoder writes at a time. Requests for several replies get half, so that they cannot shut the others out.
MOST_ROWS = 64


@dataclass
class _Lane:
    stream: Stream
    jobs: list[Job] = field(default_factory=list)  # that are in the stream
    waiting: list[Job] = field(default_factory=list)

    def admitted(self) -> list[Job]:
        """Takes those for which there is room from the waiting."""
        rows, chosen = len(self.stream), []
        for job in self.waiting:
            if not job.has_ended and rows + len(job.choices) <= (MOST_ROWS // 2 if len(job.choices) > 1 else MOST_ROWS):
                rows += len(job.choices)
                chosen.append(job)
        self.waiting = [job for job in self.waiting if job not in chosen and not job.has_ended]
        return chosen


class Scheduler:
    def __init__(self) -> None:
        self._new: list[Job] = []
        self._lanes: dict[tuple[int, str], _Lane] = {}  # under a model's id and its decoder
        self._changed = threading.Condition()
        self._is_closed = False
        self._slow = ThreadPoolExecutor(1, "checking")
        self._thread = threading.Thread(target=self._run, name="decoding")
        self._thread.start()

    def add(self, job: Job) -> None:
        if not job.goes_token_by_token:
            self._slow.submit(_finish, job)
            return
        with self._changed:
            self._new.append(job)
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._thread.join()
        self._slow.shutdown(cancel_futures=True)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._new or self._is_busy() or self._is_closed)
                if self._is_closed:
                    return
                new, self._new = self._new, []
            for job in new:
                self._lane_of(job).waiting.append(job)
            for lane in self._lanes.values():
                self._take_turn(lane)

    def _is_busy(self) -> bool:
        return any(lane.stream or lane.waiting for lane in self._lanes.values())

    def _lane_of(self, job: Job) -> _Lane:
        model = job.served.model
        if (id(model), job.decoder) not in self._lanes:
            self._lanes[id(model), job.decoder] = _Lane(Stream(model.open_session(job.decoder), model.device))
        return self._lanes[id(model), job.decoder]

    def _take_turn(self, lane: _Lane) -> None:
        if jobs := lane.admitted():
            with _failing(jobs):
                lane.stream.add([reply for job in jobs for reply in job.replies()])
            lane.jobs += jobs
            self._pass_on_written(lane)
        if lane.stream:
            with _failing(lane.jobs):
                lane.stream.step()
            self._pass_on_written(lane)

    def _pass_on_written(self, lane: _Lane) -> None:
        written = [job for job in lane.jobs if job.is_written]
        lane.jobs = [job for job in lane.jobs if job not in written and not job.has_ended]
        for job in written:
            if job.is_checked:
                self._slow.submit(_finish, job)
            else:
                job.finish()


def _finish(job: Job) -> None:
    if job.has_ended:
        return
    with _failing([job]):
        if not job.goes_token_by_token:
            job.write_whole()
        job.finish()


@contextmanager
def _failing(jobs: Sequence[Job]) -> Iterator[None]:
    """A failure, such as a lack of memory, must not end the server."""
    try:
        yield
    except Exception as error:
        traceback.print_exc()
        for job in jobs:
            job.end(error)
