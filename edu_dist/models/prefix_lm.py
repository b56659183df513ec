"""The ablation with E alone: one stack that reads the context both ways, and the response from left to right."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import torch
from torch import Tensor

from edu_dist.batch import NO_IDS, Row, Sequences, join, to_device
from edu_dist.config import Config
from edu_dist.models.base import DIALOGUES, FILLER, Decoder, DecodeStep, Model, Output, Phase, Rows, Term, Work
from edu_dist.models.spec import Spec
from edu_dist.nn.architecture import Architecture
from edu_dist.nn.basic import Embedding
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.head import Head
from edu_dist.nn.losses import Part, Targets
from edu_dist.nn.stack import Cache, Stack, new_cache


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
        self.decoders = {"D": Decoder("nll_d", "ppl_d")}  # E does D's job here, under D's names

    def phases(self, config: Config, steps_per_epoch: int) -> list[Phase]:
        return [Phase("training", 1, {"nll_d": Term(DIALOGUES)}, ["D"], "D")]

    def collate(self, rows: Rows, decoders: Sequence[str]) -> Batch:
        frame, dialogues = self.framing, rows.get(DIALOGUES) or [FILLER]
        pieces = [(frame.persona(row), frame.query(row), frame.shifted(row)) for row in dialogues]
        text = Sequences.pack([np.concatenate(row) for row in pieces], [len(persona) for persona, _, _ in pieces])
        context_lengths = torch.tensor([len(persona) + len(query) for persona, query, _ in pieces])
        prefix = torch.arange(text.layout.longest) < context_lengths[:, None]
        scored = (~prefix.flatten()[text.layout.slots]).nonzero()[:, 0]
        text = replace(text, layout=replace(text.layout, prefix=prefix))
        return Batch(text, scored, join([frame.targets(row) for row in dialogues]), not rows.get(DIALOGUES))

    def forward(self, batch: Batch, weights: Mapping[str, float]) -> Output:
        part = Part(len(batch.targets), 0.0 if batch.filler else weights.get("nll_d", 0.0))
        total, losses = self.head(self._states(batch.text)[batch.scored], Targets(batch.targets, [part]))
        return Output(total, {} if batch.filler else {"nll_d": losses})

    def _states(self, text: Sequences, cache: Cache | None = None) -> Tensor:
        return self.e(self.e.embeddings(self.table(text.ids), text), text.layout, True, (), cache)

    def start_decoding(self, rows: Sequence[Row], decoder: str) -> DecodeStep:
        # With no response, each row's text is its context and the start marker.
        batch = to_device(self.collate({DIALOGUES: [row._replace(response=NO_IDS) for row in rows]}, []), self.device)
        cache, steps, starts = new_cache(), count(), batch.text.positions[batch.scored]

        def step(ids: Tensor) -> Tensor:
            if done := next(steps):
                return self.head(self._states(Sequences.single(ids, starts + done, token_type=1), cache))
            return self.head(self._states(batch.text, cache)[batch.scored])

        return step

    def work(self, batch: Batch) -> Work:
        return Work(len(batch.text), 3 * (self.e.flops(batch.text.layout) + self.head.flops(len(batch.targets))))

    def origin(self, parameter: str) -> tuple[Architecture, str]:
        return self.spec.backbone, parameter.removeprefix("e.")
