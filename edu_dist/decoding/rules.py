"""What may be said next: transformers' logits processors, applied to each context on its own."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module

import torch
from torch import Tensor

from edu_dist.batch import Row
from edu_dist.config.search import Search
from edu_dist.models import Model
from edu_dist.tokenizer import Tokenizer

Processor = Callable[[Tensor, Tensor], Tensor]


class Rules:
    def __init__(self, model: Model, tokenizer: Tokenizer, rows: Sequence[Row], search: Search) -> None:
        self.end, self.start = tokenizer.markers.end, tokenizer.markers.start
        self.longest = min(search.max_new_tokens or model.framing.response_cap, model.framing.response_cap - 1)
        self._shortest = search.min_new_tokens
        self._unspeakable = torch.tensor(sorted(tokenizer.special_ids - {self.end}), dtype=torch.long).to(model.device)
        self._limits, self._warpers = _processors(search)
        self._by_context: list[Processor] = []
        if size := search.encoder_no_repeat_ngram_size:
            from transformers import EncoderNoRepeatNGramLogitsProcessor

            for row in rows:
                ids = torch.from_numpy(model.framing.context_ids(row))
                self._by_context.append(EncoderNoRepeatNGramLogitsProcessor(size, ids[None]))

    def speakable(self, scores: Tensor) -> Tensor:
        return scores.index_fill_(1, self._unspeakable, -torch.inf)

    def __call__(self, said: Tensor, scores: Tensor, contexts: Sequence[int]) -> Tensor:
        """`said` is `(rows, tokens so far)`. Each of `contexts` has equally many rows. `scores` may be overwritten."""
        scores = self.speakable(scores)
        if said.shape[1] < self._shortest:
            scores[:, self.end] = -torch.inf
        if said.shape[1]:
            for processor in self._limits:
                scores = processor(said, scores)
        if self._by_context:
            groups = zip(contexts, said.chunk(len(contexts)), scores.chunk(len(contexts)), strict=True)
            ending = scores[:, self.end].clone()  # a context's separator may be the end token too
            scores = torch.cat([self._by_context[context](ids, part) for context, ids, part in groups])
            scores[:, self.end] = ending
        for processor in self._warpers:
            scores = processor(said, scores)
        return scores


def _processors(search: Search) -> tuple[list[Processor], list[Processor]]:
    """Those that look at the reply so far, and those that shape sampling. Plain search needs no transformers."""
    limits = {
        "RepetitionPenaltyLogitsProcessor": search.repetition_penalty != 1 and search.repetition_penalty,
        "NoRepeatNGramLogitsProcessor": search.no_repeat_ngram_size,
    }
    warpers = {
        "TemperatureLogitsWarper": search.temperature != 1 and search.temperature,
        "TopKLogitsWarper": search.top_k,
        "TopPLogitsWarper": search.top_p != 1 and search.top_p,
    }

    def made(wanted: Mapping[str, float]) -> list[Processor]:
        return [getattr(import_module("transformers"), name)(value) for name, value in wanted.items() if value]

    return made(limits), made(warpers) if search.do_sample else []
