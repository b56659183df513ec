"""An NLI classifier on a backbone, for C.Score and re-ranking.

It trains on ordinary shards: the premise is a row's persona, the hypothesis its query, and its response is the digit
of its label's place in `LABELS`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from edu_dist.common.errors import UserError
from edu_dist.config import Config
from edu_dist.corpora import LABELS
from edu_dist.models.base import DIALOGUES, FILLER, Decoding, Model, Output, Phase, Rows, Sums, Term, Work
from edu_dist.models.spec import Spec
from edu_dist.nn.architecture import Architecture
from edu_dist.nn.basic import Embedding, Linear
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.stack import Stack
from edu_dist.tokens.batch import Row, Sequences, to_device, to_grid


@dataclass(frozen=True)
class Batch:
    text: Sequences  # start, premise, separator, hypothesis, separator
    labels: Tensor
    filler: bool


class Classifier(Model):
    speaks = False

    def __init__(self, spec: Spec, dropouts: Dropouts) -> None:
        super().__init__(spec)
        width = spec.backbone.width
        self.table, self.encoder = Embedding(spec.vocabulary, width), Stack(spec.backbone, dropouts)
        self.dense, self.classes = Linear(width, width), Linear(width, len(LABELS))

    def phases(self, config: Config, steps_per_epoch: int) -> list[Phase]:
        return [Phase("training", 1, {"nll": Term(DIALOGUES, entries=lambda row: 1)}, ["D"], "D")]

    def collate(self, rows: Rows, decoders: Sequence[str]) -> Batch:
        pairs, digits = rows.get(DIALOGUES, ()), self.spec.details["label_tokens"]
        if not all(len(row.response) and row.response[-1] in digits for row in pairs):
            raise UserError("these shards hold dialogues. Train a referee with `edu-dist referee`.")
        labels = torch.tensor([digits.index(row.response[-1]) for row in pairs] or [0])
        return Batch(self._text(pairs or [FILLER]), labels, not pairs)

    def _text(self, rows: Sequence[Row]) -> Sequences:
        frame, markers = self.framing, self.framing.markers
        parts = [([markers.start], frame.persona(row), frame.query(row), [markers.separator]) for row in rows]
        return Sequences.pack([np.concatenate(row) for row in parts], [1 + len(row[1]) for row in parts])

    def _logits(self, text: Sequences) -> Tensor:
        states = self.encoder(self.encoder.embeddings(self.table(text.ids), text), text.layout, False)
        return self.classes(self.dense(to_grid(states, text.layout)[:, 0]).tanh()).float()

    def forward(self, batch: Batch, weights: Mapping[str, float]) -> Output:
        logits = self._logits(batch.text)
        nll = F.cross_entropy(logits, batch.labels, reduction="none")
        if batch.filler:
            return Output(0 * nll.sum(), {})
        right = logits.argmax(1) == batch.labels
        return Output(weights.get("nll", 0.0) * nll.sum(), {"nll": nll.detach(), "right": right})

    @torch.inference_mode()
    def probabilities(self, rows: Sequence[Row]) -> Tensor:
        """`(rows, LABELS)`"""
        return self._logits(to_device(self._text(rows), self.device)).softmax(1)

    def validation_sums(self, rows: Sequence[Row], losses: Mapping[str, Tensor], phase: Phase) -> Sums:
        return super().validation_sums(rows, losses, phase) | {"right": losses["right"].sum()}

    def validation_metrics(self, sums: Sums, phase: Phase) -> dict[str, float]:
        label_perplexity = super().validation_metrics(sums, phase)["ppl"]
        return {"ppl": label_perplexity, "accuracy": float(sums["right"] / sums["entries"])}

    def start_decoding(self, rows: Sequence[Row], decoder: str) -> Decoding:
        raise UserError("this model is a referee: it judges replies, and writes none.")

    def work(self, batch: Batch) -> Work:
        return Work(len(batch.text), 3 * self.encoder.flops(batch.text.layout))

    def origin(self, parameter: str) -> tuple[Architecture, str] | None:
        pretrained = parameter.startswith(("table.", "encoder."))
        return (self.spec.backbone, parameter.removeprefix("encoder.")) if pretrained else None
