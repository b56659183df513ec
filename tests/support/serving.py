"""A real server on loopback, in a thread of this process."""

import socket
import threading
import time
from contextlib import contextmanager

import openai

from edu_dist.decoding.streaming import Stream
from edu_dist.export.bundle import load_dialogue_model
from edu_dist.judges.chat_judge import open_judge
from edu_dist.serving.app import address_of, server_for
from edu_dist.serving.scheduler import Scheduler


@contextmanager
def serving(folders, checker=None, api_key=None, port=0):
    """Gives its address."""
    models = {name: load_dialogue_model(str(folder)) for name, folder in folders.items()}
    referee = open_judge(str(checker)) if checker else None
    with socket.create_server(("127.0.0.1", port)) as listening, server_for(models, referee, api_key) as server:
        thread = threading.Thread(target=server.run, args=([listening],))
        address = address_of(listening)
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


def client_for(address, api_key="unused"):
    """It checks every answer against OpenAI's schema, from which its types are generated."""
    return openai.OpenAI(base_url=f"{address}/v1", api_key=api_key, max_retries=0, _strict_response_validation=True)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Gate:
    """Holds the real decoding before each step after a reply's first, and records each step's rows."""

    def __init__(self, monkeypatch):
        self.steps, self.jobs, self.permits = [], [], threading.Semaphore(0)
        step, add = Stream.step, Scheduler.add

        def held(stream):
            self.steps.append(len(stream))
            assert self.permits.acquire(timeout=60)
            step(stream)

        monkeypatch.setattr(Stream, "step", held)
        monkeypatch.setattr(Scheduler, "add", lambda own, job: (add(own, job), self.jobs.append(job)))

    def open(self):
        self.permits.release(10_000)
