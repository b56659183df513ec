"""Replies per second: E+D beside transformers' `generate` on an encoder-decoder with the same weights.

Random weights never end a reply, so every reply has the mean length. No row leaves a batch early, which would favour
our search.
"""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmark.comparisons import Report, spread
from benchmark.processes import running
from benchmark.workload import LENGTHS
from edu_dist.common.console import say
from edu_dist.common.errors import UserError
from edu_dist.config import Config
from edu_dist.config.search import Search
from edu_dist.decoding.search import TokenIds, generate
from edu_dist.models import DIALOGUES
from edu_dist.processes import hardware
from edu_dist.processes.placement import Placement
from edu_dist.tokens.batch import AnyRow, Row
from edu_dist.training.feed import Feed
from edu_dist.training.plan import Plan

BEAMS = {"greedy": 1, "beam_5": 5}
TOKENS = round(LENGTHS["response"][0])
# Rounding may turn a near tie the other way.
LEAST_SAME_REPLIES = 0.9
# From the padded baseline's parameter names to transformers' own.
_RENAMES = [
    (r"^e\.", "encoder."),
    (r"^d\.", "decoder.bert."),
    (r"^d_head\.", "decoder.cls.predictions."),
    (r"^table\.", "encoder.embeddings.word_embeddings."),
    (r"\.layers\.", ".encoder.layer."),
    (r"attention\.0", "attention"),
    (r"attention\.1", "crossattention"),
]
Replier = Callable[[Sequence[AnyRow], int], list[TokenIds]]
Make = Callable[[Plan, torch.device], Replier]


def against_generate(config: Config, batches: int) -> Report:
    return compare(config, batches, _ours, _theirs, BEAMS)


def compare(config: Config, batches: int, make_ours: Make, make_theirs: Make, searches: dict[str, int]) -> Report:
    report: Report = {"reply_tokens": TOKENS}
    start = partial(Side.start, config)
    with running(partial(start, make_ours)) as ours, running(partial(start, make_theirs)) as theirs:
        for name, beams in searches.items():
            seconds, same = [], []
            for number in range(1, batches + 2):
                (fast, said) = ours("reply", number, beams)
                (slow, expected) = theirs("reply", number, beams)
                say(f"{name}, batch {number}: edu-dist {fast:.3f} s, transformers {slow:.3f} s")
                if number > 1:  # the first warms up
                    seconds.append((fast, slow))
                same += [a == b for a, b in zip(said, expected, strict=True)]
            if (share := sum(same) / len(same)) < LEAST_SAME_REPLIES:
                raise UserError(f"only {share:.0%} of the sides' replies are the same: no timing is reported.")
            rates = (config.train.batch_size / median(side) for side in zip(*seconds, strict=True))
            report[name] = {
                "replies_per_second": dict(zip(("edu_dist", "transformers"), rates, strict=True)),
                "speedup": spread(slow / fast for fast, slow in seconds),
                "same_replies": share,
            }
    return report


class Side:
    @classmethod
    @contextmanager
    def start(cls, config: Config, make: Make, placement: Placement) -> Iterator["Side"]:
        plan = Plan.make(config, 1)
        yield cls(Feed(plan, 0, pin_memory=False), make(plan, hardware.device_for(placement)))

    def __init__(self, feed: Feed, replier: Replier) -> None:
        self._feed, self._replier = feed, replier

    def reply(self, number: int, beams: int) -> tuple[float, list[TokenIds]]:
        rows = self._feed.global_batch(number)[DIALOGUES]
        started = time.perf_counter()
        replies = self._replier(rows, beams)
        return time.perf_counter() - started, replies


def _weights(plan: Plan) -> Iterator[tuple[str, Tensor]]:
    weights = plan.meta_model.initial_weights(plan.tokenizer, plan.config.train.seed, pretrained=False)
    return zip(plan.shapes, weights, strict=True)


def _ours(plan: Plan, device: torch.device) -> Replier:
    model = plan.build_model().to(device).eval()
    for name, weight in _weights(plan):
        model.get_parameter(name).data.copy_(weight)

    def reply(rows: Sequence[Row], beams: int) -> list[TokenIds]:
        search = Search(num_beams=beams, min_new_tokens=TOKENS, max_new_tokens=TOKENS)
        return [best for best, *_ in generate(model, plan.tokenizer, rows, "D", search)]

    return reply


def _theirs(plan: Plan, device: torch.device) -> Replier:
    from benchmark.padded import renamed

    model = _encoder_decoder(plan).to(device).eval()
    frame = plan.meta_model.truncation
    for name, weight in renamed(_weights(plan)):
        for old, new in _RENAMES:
            name = re.sub(old, new, name)
        model.get_parameter(name).data.copy_(weight)
    options = {"decoder_start_token_id": frame.markers.start, "eos_token_id": frame.markers.end, "pad_token_id": 0}
    options |= {"min_new_tokens": TOKENS, "max_new_tokens": TOKENS}
    unspeakable = sorted(plan.tokenizer.special_ids - {frame.markers.end})

    @torch.no_grad()
    def reply(rows: Sequence[Row], beams: int) -> list[TokenIds]:
        pad = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True)
        contexts = [torch.from_numpy(np.append(frame.persona(row), frame.query(row))).long() for row in rows]
        ids = pad(contexts).to(device)
        real = pad(list(map(torch.ones_like, contexts))).to(device)
        types = torch.arange(ids.shape[1]) >= torch.tensor([len(frame.persona(row)) for row in rows])[:, None]
        inputs = {"encoder_outputs": model.encoder(ids, real, types.long().to(device)), "attention_mask": real}
        return list(model.generate(**inputs, num_beams=beams, suppress_tokens=unspeakable, **options)[:, 1:].tolist())

    return reply


def _encoder_decoder(plan: Plan) -> Any:
    from transformers import BertConfig, BertLMHeadModel, BertModel, EncoderDecoderModel, logging

    logging.set_verbosity_error()
    spec = plan.meta_model.spec
    shape = partial(BertConfig.from_pretrained, spec.backbone.name, attn_implementation="sdpa")
    encoder = BertModel(shape(vocab_size=spec.vocabulary), add_pooling_layer=False)
    decoder = BertLMHeadModel(shape(vocab_size=spec.vocabulary, is_decoder=True, add_cross_attention=True))
    table = encoder.embeddings.word_embeddings.weight
    decoder.bert.embeddings.word_embeddings.weight = decoder.cls.predictions.decoder.weight = table
    return EncoderDecoderModel(encoder=encoder, decoder=decoder)
