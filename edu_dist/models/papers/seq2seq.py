"""What the plain encoder-decoder baselines share: their batch."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from edu_dist.models.base import DIALOGUES, Model, RowsBySplit
from edu_dist.tokens.batch import Sequences, join


@dataclass(frozen=True)
class Batch:
    context: Sequences
    response: Sequences  # shifted
    targets: Tensor


class Seq2Seq(Model):
    def collate(self, rows: RowsBySplit, decoders: Sequence[str]) -> Batch:
        truncation = self.truncation
        dialogues = rows[DIALOGUES]
        context = Sequences.pack([truncation.context_ids(row) for row in dialogues])
        response = Sequences.pack([truncation.shifted(row) for row in dialogues])
        return Batch(context, response, join([truncation.targets(row) for row in dialogues]))
