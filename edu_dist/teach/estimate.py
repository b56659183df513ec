"""How long `teach` will take: each stage's work in tokens, at the speed that this machine and the writer show now."""

import random
import time
from collections.abc import Sequence
from functools import cache

import torch

from edu_dist.audit.models import Models
from edu_dist.audit.records import AUDIT
from edu_dist.corpora.records import USER, Message
from edu_dist.export import bundle
from edu_dist.inference import Request, is_url, open_client
from edu_dist.models.chat.spec import ChatSpec
from edu_dist.teach import stages
from edu_dist.teach.conversations import Conversation
from edu_dist.teach.folder import Folder
from edu_dist.teach.stages import AFTER, BEFORE
from edu_dist.teach.training import Training
from edu_dist.text import prose

_FACTS_IN_A_SENTENCE = 1.3
# Each pair is the part that is fixed, and the part for each fact. They were counted in runs with the defaults.
_PROBE_REQUESTS = (0, 9)
_CONVERSATION_REQUESTS = (60, 28)
_EXCHANGES = (35, 15)
_AUDIT_REPLIES = (70, 14)
_MADE_UP_EXCHANGES = 240  # with those that are context alone, which cost a pass too
_TOKENS_IN_AN_EXCHANGE = 45
# An embedded model's reply takes as long as a training batch's forward pass over this many tokens.
_TOKENS_FOR_A_REQUEST = 150
_JUDGE_OPERATIONS = 5e10  # for one reply
_GPU_SECONDS_FOR_A_REQUEST = 0.1  # a guess at the time that no arithmetic explains
_TIMED_NUMBERS = 7  # about as many tokens as a writer's usual answer
_TIMED_TOKENS = 60


def minutes(folder: Folder, own: Sequence[Conversation], models: Models, training: Training) -> dict[str, float]:
    """For each stage that is still to come."""
    config, backbone = training.config, training.backbone
    cast = stages.read_cast(folder)
    members = cast.values()
    is_written = stages.conversations_stay(folder, cast, own, models)
    is_trained = is_written and training.is_done(folder, training.data_of(folder))
    facts = [len(each.facts) or _FACTS_IN_A_SENTENCE * len(prose.sentences(each.character.persona)) for each in members]

    def count(parts: tuple[int, int], of: Sequence[float] = facts) -> float:
        return sum(parts[0] + parts[1] * each for each in of)

    unprobed = [number for number, each in zip(facts, members, strict=True) if not each.probes]
    requests = count(_PROBE_REQUESTS, unprobed) + (0 if is_written else count(_CONVERSATION_REQUESTS))
    audits = sum(not (folder.of_character(key) / BEFORE / AUDIT).exists() for key in cast) / len(members)
    audits += 1 - is_trained * sum((folder.of_character(key) / AFTER / AUDIT).exists() for key in cast) / len(members)
    exchanges = count(_EXCHANGES) + sum(message.learned for each in own for message in each)
    exchanges += _MADE_UP_EXCHANGES
    passes = 2 if config.model.lora_rank else 3
    tokens = 0 if is_trained else config.train.epochs * exchanges * _TOKENS_IN_AN_EXCHANGE

    judging = _JUDGE_OPERATIONS / _operations_a_second()
    seconds = {
        "writing": requests and requests * (_request_seconds(models.writer_name, models.concurrency) + judging),
        "audits": audits * count(_AUDIT_REPLIES) * (_request_seconds(backbone, 1) + judging),
        "training": passes * tokens * _token_seconds(backbone),
    }
    return {stage: each / 60 for stage, each in seconds.items() if each}


def _request_seconds(name: str, concurrency: int) -> float:
    if not is_url(name):
        return max(_TOKENS_FOR_A_REQUEST * _token_seconds(name), _GPU_SECONDS_FOR_A_REQUEST)
    starts = random.sample(range(100, 900), concurrency)  # so that the server has none of them in its cache
    requests = [
        Request([Message(USER, f"Count from {start} to {start + _TIMED_NUMBERS}.")], _TIMED_TOKENS) for start in starts
    ]
    client = open_client(name, None, concurrency, role="writer")
    started = time.monotonic()
    client.generate(requests)
    return (time.monotonic() - started) / concurrency


def _token_seconds(model: str) -> float:
    if not bundle.is_transformers(bundle.locate(model, [bundle.CONFIG])):
        return 0  # one of the papers' models, which are small
    chat = ChatSpec.from_pretrained(model)
    sizes = chat.architecture()
    weights = sizes.layers * sizes.width * (4 * sizes.width + 3 * sizes.inner_width)
    return 2 * weights / _operations_a_second()


@cache
def _operations_a_second() -> float:
    has_gpu = torch.cuda.is_available()
    size = 4096 if has_gpu else 768
    matrix = torch.ones(size, size, device="cuda" if has_gpu else "cpu")
    times = []
    for _ in range(5):
        started = time.perf_counter()
        float((matrix @ matrix)[0, 0])
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)
