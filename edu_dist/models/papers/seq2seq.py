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
        framing = self.framing
        dialogues = rows[DIALOGUES]
        context = Sequences.pack([framing.context_ids(row) for row in dialogues])
        response = Sequences.pack([framing.shifted(row) for row in dialogues])
        return Batch(context, response, join([framing.targets(row) for row in dialogues]))
