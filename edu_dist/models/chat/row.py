"""What a chat model trains on, or replies to."""

from collections.abc import Sequence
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

    @property
    def prompt(self) -> Ids:
        """That of its last reply."""
        last = self.transcripts[-1]
        return last.ids[: last.prompt_length]

    def draw(self, purpose: str) -> np.random.RandomState:
        """As `Row.draw`."""
        return draw_for(self.seed, purpose, self.prompt)
