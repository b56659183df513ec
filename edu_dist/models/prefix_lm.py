"""One stack over context and response: EDU's ablation with E alone, and the GPT-2 baseline.

E reads the context both ways and the response from left to right. GPT-2 reads everything from left to right.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import torch
from torch import Tensor

from edu_dist.models.base import DIALOGUES, FILLER, Decoder, Decoding, Model, Output, Rows, Work
from edu_dist.models.spec import Spec
from edu_dist.nn.architecture import Architecture
from edu_dist.nn.attention import Cache
from edu_dist.nn.basic import Embedding
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.head import Head
from edu_dist.nn.losses import Part, Targets
from edu_dist.nn.stack import Stack
from edu_dist.tokens.batch import NO_IDS, Row, Sequences, join, to_device


@dataclass(frozen=True)
class Batch:
    text: Sequences  # persona, separator, query, then the shifted response
    scored: Tensor  # the places in `text` that predict `targets`
    targets: Tensor
    filler: bool


class PrefixLM(Model):
    def __init__(self, spec: Spec, dropouts: Dropouts) -> None:
        super().__init__(spec)
        self.table = Embedding(spec.vocabulary, spec.backbone.width)
        self.e = Stack(spec.backbone, dropouts)
        self.head = Head(spec.backbone, self.table)
        self.ablation = spec.kind == "edu"
        if self.ablation:  # E does D's job, under D's names
            self.decoders = {"D": Decoder("nll_d", "ppl_d")}

    def collate(self, rows: Rows, decoders: Sequence[str]) -> Batch:
        frame, dialogues = self.framing, rows.get(DIALOGUES) or [FILLER]
        pieces = [[*(turn.ids for turn in frame.context(row)), frame.shifted(row)] for row in dialogues]
        text = Sequences.pack([np.concatenate(row) for row in pieces], [len(row[0]) for row in pieces])
        context_lengths = torch.tensor([sum(map(len, row[:-1])) for row in pieces])
        prefix = torch.arange(text.layout.longest) < context_lengths[:, None]
        scored = (~prefix.flatten()[text.layout.slots]).nonzero()[:, 0]
        if self.ablation:
            text = replace(text, layout=replace(text.layout, prefix=prefix))
        return Batch(text, scored, join([frame.targets(row) for row in dialogues]), not rows.get(DIALOGUES))

    def forward(self, batch: Batch, weights: Mapping[str, float]) -> Output:
        term = self.decoders["D"].term
        part = Part(len(batch.targets), 0.0 if batch.filler else weights.get(term, 0.0))
        total, losses = self.head(self._states(batch.text)[batch.scored], Targets(batch.targets, [part]))
        return Output(total, {} if batch.filler else {term: losses})

    def _states(self, text: Sequences, cache: Cache | None = None) -> Tensor:
        return self.e(self.e.embeddings(self.table(text.ids), text), text.layout, True, (), cache)

    def start_decoding(self, rows: Sequence[Row], decoder: str) -> Decoding:
        # With no response, each row's text is its context and the start marker.
        batch = to_device(self.collate({DIALOGUES: [row._replace(response=NO_IDS) for row in rows]}, []), self.device)
        cache, steps, starts = Cache(), count(), batch.text.positions[batch.scored]

        def step(ids: Tensor) -> Tensor:
            if done := next(steps):
                return self.head(self._states(Sequences.single(ids, starts + done, token_type=1), cache))
            return self.head(self._states(batch.text, cache)[batch.scored])

        def keep(rows: Tensor, contexts: Tensor | None) -> None:
            nonlocal starts
            starts = starts[rows]
            cache.keep(rows, contexts)

        return Decoding(step, keep)

    def work(self, batch: Batch) -> Work:
        return Work(len(batch.text), 3 * (self.e.flops(batch.text.layout) + self.head.flops(len(batch.targets))))

    def origin(self, parameter: str) -> tuple[Architecture, str]:
        return self.spec.backbone, parameter.removeprefix("e.")
