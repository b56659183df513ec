"""`edu-dist serve`: eight clients against one, a short request beside a long one, a known card, and its memory."""

import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from statistics import mean, median
from typing import Any

import psutil

from benchmark.comparisons import Report, spread
from edu_dist.common.console import say
from edu_dist.common.errors import UserError
from edu_dist.config import Config
from edu_dist.models import DIALOGUES
from edu_dist.training.feed import Feed
from edu_dist.training.plan import Plan

CLIENTS = 8
# Batching saves nothing on reading the prompts, so its gain grows with the replies. 13 is ConvAI2's mean.
MAX_TOKENS = (13, 64)
MEMORY_REQUESTS = 1000
_MEMORY_READINGS = 4
_QUESTION, _STORY = ({"role": "user", "content": text} for text in ("Any hobbies?", "Tell me a long story."))
_HIVES = 100  # which make a card of about 1,000 tokens
Messages = list[dict[str, str]]


def many_clients_against_one(config: Config, rounds: int) -> Report:
    from openai import OpenAI

    feed = Feed(Plan.make(config, 1), 0, pin_memory=False)
    command = [sys.executable, "-m", "edu_dist", "serve", config.model.backbone, "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            if not (address := server.stdout.readline().strip()):
                raise UserError("the server did not start.")
            client = OpenAI(base_url=f"{address}/v1", api_key="unused", max_retries=0)
            ask = partial(client.chat.completions.create, model=config.model.backbone, temperature=0)
            batches = [_requests(feed, number) for number in range(1, rounds + 1)]
            _replies(ask, batches[0], CLIENTS, max_tokens=2)  # warms up
            report = {f"max_tokens_{length}": _compare(ask, batches, length) for length in MAX_TOKENS}
            report |= {"beside_a_long_stream": _beside_a_stream(ask, rounds), "same_card": _same_card(ask, rounds)}
            return report | {"memory_gib_after_requests": _memory(ask, psutil.Process(server.pid))}
        finally:
            server.terminate()


def _requests(feed: Feed, number: int) -> list[Messages]:
    """Each from another conversation, at its first response, its second, and so on, as a server meets them."""
    requests = []
    for index, row in enumerate(feed.global_batch(number)[DIALOGUES]):
        messages = row.messages
        responses = [place for place, message in enumerate(messages) if message.learned]
        prompt = messages[: responses[index % len(responses)]]
        requests.append([{"role": message.role, "content": message.text} for message in prompt])
    return requests


def _replies(ask: Any, requests: Sequence[Messages], clients: int, max_tokens: int) -> tuple[float, list[Any]]:
    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        answers = list(pool.map(lambda messages: ask(messages=messages, max_tokens=max_tokens), requests))
    return time.perf_counter() - started, answers


def _compare(ask: Any, batches: Sequence[Sequence[Messages]], max_tokens: int) -> Report:
    seconds, usages, same = [], [], []
    for requests in batches:
        alone, expected = _replies(ask, requests, 1, max_tokens)
        together, found = _replies(ask, requests, CLIENTS, max_tokens)
        say(f"up to {max_tokens} tokens: one client {alone:.2f} s, {CLIENTS} clients {together:.2f} s")
        seconds.append((alone, together))
        usages += [answer.usage for answer in found]
        same += [a.choices == b.choices for a, b in zip(expected, found, strict=True)]
    rates = (len(batches[0]) / median(side) for side in zip(*seconds, strict=True))
    return {
        "replies_per_second": dict(zip(("one_client", "eight_clients"), rates, strict=True)),
        "speedup": spread(alone / together for alone, together in seconds),
        "prompt_tokens": mean(usage.prompt_tokens for usage in usages),
        "reply_tokens": mean(usage.completion_tokens for usage in usages),
        "same_replies": mean(same),
    }


def _seconds_to_first_token(ask: Any, messages: Messages) -> float:
    started = time.perf_counter()
    ask(messages=messages, max_tokens=1)
    return time.perf_counter() - started


def _beside_a_stream(ask: Any, rounds: int) -> Report:
    """A request for two tokens. Its prompts all differ, so that none is known."""

    def seconds(number: int) -> float:
        return _replies(ask, [[{"role": "system", "content": f"{number} bees."}, _QUESTION]], 1, max_tokens=2)[0]

    pairs = []
    for number in range(rounds):
        alone = seconds(2 * number)
        # The penalty rewards repeating, so this reply does not end by itself.
        with ask(messages=[_STORY], max_tokens=2000, frequency_penalty=-2, stream=True) as stream:
            for _ in islice(stream, 20):
                pass
            pairs.append((alone, seconds(2 * number + 1)))
        seconds(-number - 1)  # by its end, the stream has left
    return {"seconds_alone": median(alone for alone, _ in pairs), "ratio": spread(b / a for a, b in pairs)}


def _same_card(ask: Any, rounds: int) -> Report:
    """The first token of two requests, which share a long persona and nothing else."""
    pairs = []
    for number in range(rounds):
        card = {"role": "system", "content": " ".join(f"Hive {number}-{hive} has bees." for hive in range(_HIVES))}
        pairs.append([_seconds_to_first_token(ask, [card, query]) for query in (_QUESTION, _STORY)])
    return {
        "prompt_tokens": ask(messages=[card, _QUESTION], max_tokens=1).usage.prompt_tokens,
        "first_seconds": median(first for first, _ in pairs),
        "speedup": spread(first / second for first, second in pairs),
    }


def _memory(ask: Any, server: psutil.Process) -> dict[int, float]:
    """Resident memory. The requests are short, and all differ."""
    readings = {}
    size = MEMORY_REQUESTS // _MEMORY_READINGS
    for done in range(size, MEMORY_REQUESTS + 1, size):
        requests = [[{"role": "system", "content": str(number)}] for number in range(done - size, done)]
        _replies(ask, requests, CLIENTS, max_tokens=2)
        readings[done] = server.memory_info().rss / 2**30
    return readings
