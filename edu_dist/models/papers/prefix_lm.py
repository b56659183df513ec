"""One stack over context and response: EDU's ablation with E alone, and the GPT-2 baseline.

E reads the context both ways and the response from left to right. GPT-2 reads everything from left to right.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import torch
from torch import Tensor, nn

from edu_dist.models.base import DIALOGUES, Decoder, Decoding, Model, Output, RowsBySplit, Work
from edu_dist.models.spec import Spec
from edu_dist.nn.attention import KVCache
from edu_dist.nn.basic import Embedding
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.head import Head
from edu_dist.nn.losses import Part, Targets
from edu_dist.nn.pretrained import Origin
from edu_dist.nn.stack import Stack
from edu_dist.tokens.batch import NO_IDS, Row, Sequences, join, to_device


@dataclass(frozen=True)
class Batch:
    text: Sequences  # persona, separator, query, then the shifted response
    scored: Tensor  # the places in `text` that predict `targets`
    targets: Tensor


class PrefixLM(Model):
    def __init__(self, spec: Spec, dropouts: Dropouts) -> None:
        super().__init__(spec)
        self.table = Embedding(spec.vocabulary, spec.backbone.width)
        self.e = Stack(spec.backbone, dropouts)
        self.head = Head(spec.backbone, self.table)
        self.ablation = spec.kind == "edu"
        if self.ablation:  # E does D's job, under D's names
            self.decoders = {"D": Decoder("nll_d", "ppl_d")}

    def collate(self, rows: RowsBySplit, decoders: Sequence[str]) -> Batch:
        truncation = self.truncation
        dialogues = rows[DIALOGUES]
        contexts = [truncation.context(row) for row in dialogues]
        sequences = [
            np.concatenate([*(turn.ids for turn in context), truncation.shifted(row)])
            for context, row in zip(contexts, dialogues, strict=True)
        ]
        # The first turn, which is the persona, has token type 0, and all that follows type 1.
        text = Sequences.pack(sequences, second_type_from=[len(context[0].ids) for context in contexts])
        context_lengths = torch.tensor([sum(len(turn.ids) for turn in context) for context in contexts])
        prefix = torch.arange(text.layout.longest) < context_lengths[:, None]  # (rows, longest)
        in_response = ~prefix.flatten()[text.layout.slots]  # (tokens,)
        scored = in_response.nonzero()[:, 0]
        if self.ablation:
            text = replace(text, layout=replace(text.layout, prefix=prefix))
        return Batch(text, scored, join([truncation.targets(row) for row in dialogues]))

    def forward(self, batch: Batch, weights: Mapping[str, float]) -> Output:
        term = self.decoders["D"].term
        part = Part(len(batch.targets), weights.get(term, 0.0))
        total, losses = self.head(self._states(batch.text)[batch.scored], Targets(batch.targets, [part]))
        return Output(total, {term: losses})

    def _states(self, text: Sequences, cache: KVCache | None = None) -> Tensor:
        return self.e(self.e.embeddings(self.table(text.ids), text), text.layout, causal=True, cache=cache)

    def start_decoding(self, rows: Sequence[Row], decoder: str) -> Decoding:
        # With no response, each row's text is its context and the start marker.
        batch = to_device(self.collate({DIALOGUES: [row._replace(response=NO_IDS) for row in rows]}, []), self.device)
        cache = KVCache()
        steps = count()
        starts = batch.text.positions[batch.scored]

        def step(ids: Tensor) -> Tensor:
            done = next(steps)
            if done == 0:  # the prefill, whose text already ends with the start marker
                return self.head(self._states(batch.text, cache)[batch.scored])
            return self.head(self._states(Sequences.single(ids, starts + done, token_type=1), cache))

        def reorder(rows: Tensor, contexts: Tensor | None) -> None:
            nonlocal starts
            starts = starts[rows]
            cache.reorder(rows, contexts)

        return Decoding(step, reorder)

    def work(self, batch: Batch) -> Work:
        return Work(len(batch.text), 3 * (self.e.flops(batch.text.layout) + self.head.flops(len(batch.targets))))

    def origins(self) -> Mapping[nn.Module, Origin]:
        backbone = self.spec.backbone
        return {
            self.table: Origin(backbone, "table"),
            self.e: Origin(backbone, "stack"),
            self.head: Origin(backbone, "head"),
        }
