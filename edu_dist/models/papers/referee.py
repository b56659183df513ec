"""The network of a referee that `edu-dist referee` trains: a backbone with an output for each NLI label.

It trains on ordinary shards: the premise is a row's persona, the hypothesis its query, and its response is the digit
of its label's place in `LABELS`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edu_dist.common.errors import UserError
from edu_dist.config import Config
from edu_dist.corpora import LABELS
from edu_dist.models.base import DIALOGUES, Decoding, Model, Output, Phase, RowsBySplit, Sums, Term, Work
from edu_dist.models.spec import Spec
from edu_dist.nn.basic import Embedding, Linear
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.pretrained import Origin
from edu_dist.nn.stack import Stack
from edu_dist.tokens.batch import Row, Sequences, to_device, to_grid


@dataclass(frozen=True)
class Batch:
    text: Sequences  # start, premise, separator, hypothesis, separator
    labels: Tensor


class RefereeModel(Model):
    speaks = False

    def __init__(self, spec: Spec, dropouts: Dropouts) -> None:
        super().__init__(spec)
        width = spec.backbone.width
        self.table = Embedding(spec.vocabulary, width)
        self.encoder = Stack(spec.backbone, dropouts)
        self.dense = Linear(width, width)
        self.classes = Linear(width, len(LABELS))

    def phases(self, config: Config, steps_per_epoch: int) -> list[Phase]:
        return [Phase.whole_run({"nll": Term(DIALOGUES, entries=lambda row: 1)})]

    def collate(self, rows: RowsBySplit, decoders: Sequence[str]) -> Batch:
        pairs = rows[DIALOGUES]
        label_tokens = self.spec.label_tokens
        assert label_tokens
        if not all(len(row.response) > 0 and row.response[-1] in label_tokens for row in pairs):
            raise UserError("these shards hold dialogues. Train a referee with `edu-dist referee`.")
        labels = torch.tensor([label_tokens.index(row.response[-1]) for row in pairs])
        return Batch(self._text(pairs), labels)

    def _text(self, rows: Sequence[Row]) -> Sequences:
        truncation, markers = self.truncation, self.truncation.markers
        premises = [np.append(markers.start, truncation.persona(row)) for row in rows]
        hypotheses = [np.append(truncation.query(row), markers.separator) for row in rows]
        sequences = [np.concatenate(pair) for pair in zip(premises, hypotheses, strict=True)]
        return Sequences.pack(sequences, second_type_from=[len(premise) for premise in premises])

    def _logits(self, text: Sequences) -> Tensor:
        states = self.encoder(self.encoder.embeddings(self.table(text.ids), text), text.layout, causal=False)
        first_states = to_grid(states, text.layout)[:, 0]
        return self.classes(self.dense(first_states).tanh()).float()

    def forward(self, batch: Batch, weights: Mapping[str, float]) -> Output:
        logits = self._logits(batch.text)
        nll = F.cross_entropy(logits, batch.labels, reduction="none")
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

    def origins(self) -> Mapping[nn.Module, Origin]:
        return {self.table: Origin(self.spec.backbone, "table"), self.encoder: Origin(self.spec.backbone, "stack")}
