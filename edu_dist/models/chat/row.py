"""What a chat model trains on, or replies to."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from edu_dist.corpora.records import Message
from edu_dist.tokens.batch import Ids, draw_for
from edu_dist.tokens.template import Transcript


class ChatRow(NamedTuple):
    """A conversation, or as much of one as fits the maximum lengths."""

    messages: Sequence[Message]
    transcripts: Sequence[Transcript]  # one, unless the template rewrites earlier turns
    is_cut: bool = False
    seed: int = 0
    is_question: bool = False  # whether `prepare --questions` made it
    # Where preferences are learned or scored, a row may be a pair: its only reply is the chosen one.
    rejected: Transcript | None = None  # the same prompt, with the other reply
    reference_margin: float = 0.0  # log p(chosen) − log p(rejected), under the model at step 0

    @property
    def sequences(self) -> list[Transcript]:
        """All that are computed."""
        return [*self.transcripts, self.rejected] if self.rejected else list(self.transcripts)

    @property
    def pair_key(self) -> str:
        """The same for pairs of the same tokens."""
        parts = [np.append([len(each.ids), each.prompt_length], each.ids) for each in self.sequences]
        return blake2b(np.concatenate(parts).astype("<u4").tobytes(), digest_size=8).hexdigest()

    @property
    def prompt(self) -> Ids:
        """That of its last reply."""
        last = self.transcripts[-1]
        return last.ids[: last.prompt_length]

    def draw(self, purpose: str) -> np.random.RandomState:
        """As `Row.draw`."""
        return draw_for(self.seed, purpose, self.prompt)
