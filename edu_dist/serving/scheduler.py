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

from edu_dist.common.console import warn
from edu_dist.common.errors import describe_out_of_memory, is_out_of_memory
from edu_dist.decoding.memory import cache_bytes_per_token
from edu_dist.decoding.streaming import Reply, Stream
from edu_dist.nn.device_memory import free_bytes
from edu_dist.nn.serving_cache import SPARE_PLACES
from edu_dist.serving.errors import ApiError
from edu_dist.serving.job import Job

# That one decoder writes at a time. Requests for several replies get half, so that they cannot shut the others out.
MOST_ROWS = 64
# Of the memory that is free once the models are loaded, for the keys and values of all replies in progress. The rest is
# for reading prompts, for those that are kept, and for the other thread.
CACHE_SHARE = 0.4


@dataclass
class _Lane:
    """One decoder of one model."""

    stream: Stream
    token_bytes: int
    running: list["_Request"] = field(default_factory=list)
    admitted: list["_Request"] = field(default_factory=list)  # that join the stream in its next turn

    def has_rows_for(self, replies: int) -> bool:
        rows = len(self.stream) + sum(len(each.replies) for each in self.admitted)
        return rows + replies <= (MOST_ROWS // 2 if replies > 1 else MOST_ROWS)


@dataclass(eq=False)
class _Request:
    job: Job
    lane: _Lane
    replies: list[Reply]

    @property
    def most_bytes(self) -> int:
        """Of its cache, if every reply reaches its maximum length."""
        tokens = sum(self.job.prompt_tokens + reply.most_tokens + SPARE_PLACES for reply in self.replies)
        return tokens * self.lane.token_bytes


class Scheduler:
    def __init__(self) -> None:
        self._new: list[Job] = []
        self._waiting: list[_Request] = []  # the earliest first
        self._lanes: dict[tuple[int, str], _Lane] = {}  # under a model's id and its decoder
        self._cache_bytes = 0.0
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
                with _failing([job]):
                    self._waiting.append(_Request(job, self._lane_of(job), job.replies()))
            self._admit()
            for lane in self._lanes.values():
                self._take_turn(lane)

    def _is_busy(self) -> bool:
        return bool(self._waiting) or any(lane.stream for lane in self._lanes.values())

    def _lane_of(self, job: Job) -> _Lane:
        model = job.served.model
        if (id(model), job.decoder) not in self._lanes:
            stream = Stream(model.open_session(job.decoder), model.device)
            self._lanes[id(model), job.decoder] = _Lane(stream, cache_bytes_per_token(model))
        return self._lanes[id(model), job.decoder]

    def _admit(self) -> None:
        """Moves the waiting requests for which there are rows and memory to their lanes."""
        self._waiting = [each for each in self._waiting if not each.job.has_ended]
        taken = sum(each.most_bytes for lane in self._lanes.values() for each in lane.running)
        if self._waiting and not taken:  # now no cache is held, and a checker has loaded what it needs
            self._cache_bytes = CACHE_SHARE * free_bytes(self._waiting[0].job.served.model.device)
        for request in list(self._waiting):
            if not request.lane.has_rows_for(len(request.replies)):
                continue
            # One that is too large by itself runs alone. None overtakes it, or it might wait for ever.
            if taken and taken + request.most_bytes > self._cache_bytes:
                return
            taken += request.most_bytes
            self._waiting.remove(request)
            request.lane.admitted.append(request)

    def _take_turn(self, lane: _Lane) -> None:
        if admitted := lane.admitted:
            lane.admitted = []
            with _failing([each.job for each in admitted]):
                lane.stream.add([reply for each in admitted for reply in each.replies])
            lane.running += admitted
            self._pass_on_written(lane)
        if lane.stream:
            with _failing([each.job for each in lane.running]):
                lane.stream.step()
            self._pass_on_written(lane)

    def _pass_on_written(self, lane: _Lane) -> None:
        written = [each.job for each in lane.running if each.job.is_written]
        lane.running = [each for each in lane.running if each.job not in written and not each.job.has_ended]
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
        failure = error
        if is_out_of_memory(error):
            cause = describe_out_of_memory(error)
            warn(f"{cause}. Serve fewer or smaller models, or use --precision bf16 (fp16 on a GPU without bf16).")
            advice = "Try again, or send fewer messages, or a lower n or max_tokens."
            failure = ApiError(503, f"Decoding failed: {cause}. {advice}", code="out_of_memory")
        else:
            traceback.print_exc()
        for job in jobs:
            job.end(failure)
