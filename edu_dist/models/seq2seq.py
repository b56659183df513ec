"""What the plain encoder-decoder baselines share: their batch."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from edu_dist.models.base import DIALOGUES, FILLER, Model, Rows
from edu_dist.tokens.batch import Sequences, join


@dataclass(frozen=True)
class Batch:
    context: Sequences
    response: Sequences  # shifted
    targets: Tensor
    filler: bool


class Seq2Seq(Model):
    def collate(self, rows: Rows, decoders: Sequence[str]) -> Batch:
        frame, dialogues = self.framing, rows.get(DIALOGUES) or [FILLER]
        context = Sequences.pack([frame.context_ids(row) for row in dialogues])
        response = Sequences.pack([frame.shifted(row) for row in dialogues])
        return Batch(context, response, join([frame.targets(row) for row in dialogues]), not rows.get(DIALOGUES))
