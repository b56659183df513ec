"""Dialogues in their stored form that can be cut and joined, so that blocks do not depend on who did the work."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edu_dist.shards import conversations
from edu_dist.shards.block import Block


@dataclass(frozen=True)
class Piece:
    """Consecutive dialogues of one split, numbered from 0."""

    lines: list[bytes]  # one for each dialogue
    starts: NDArray[np.int64]  # (dialogues + 1, 2): each dialogue's first text and first example, and then the totals
    block: Block | None  # without a tokenizer, there are no ids

    @property
    def dialogues(self) -> int:
        return len(self.lines)

    @property
    def examples(self) -> int:
        return int(self.starts[-1, 1])

    def dialogues_to_reach(self, examples: int) -> int:
        """How many dialogues, from the first on, it takes to have this many examples."""
        return int(np.searchsorted(self.starts[:, 1], examples))

    def cut(self, start: int, stop: int) -> "Piece":
        """The dialogues from `start` up to `stop`."""
        first_text, first_example = self.starts[start]
        text_stop, example_stop = self.starts[stop]
        block = None
        if self.block:
            offsets = self.block.offsets[first_text : text_stop + 1]
            block = Block(
                tokens=self.block.tokens[offsets[0] : offsets[-1]],
                offsets=offsets - offsets[0],
                roles=self.block.roles[first_text:text_stop],
                examples=_shifted(self.block.examples[first_example:example_stop], -start, -first_text),
            )
        return Piece(self.lines[start:stop], self.starts[start : stop + 1] - self.starts[start], block)

    def followed_by(self, other: "Piece") -> "Piece":
        first, second = self.block, other.block
        block = None
        if first and second:
            block = Block(
                tokens=np.concatenate([first.tokens, second.tokens]),
                offsets=np.concatenate([first.offsets, second.offsets[1:] + first.offsets[-1]]),
                roles=np.concatenate([first.roles, second.roles]),
                examples=np.concatenate([first.examples, _shifted(second.examples, self.dialogues, len(first.roles))]),
            )
        starts = np.concatenate([self.starts, other.starts[1:] + self.starts[-1]])
        return Piece(self.lines + other.lines, starts, block)

    def to_sample(self, first_dialogue: int) -> dict[str, bytes]:
        """As it is stored, with the dialogues numbered through their whole split."""
        sample = {conversations.MEMBER: b"\n".join(self.lines) + b"\n"}
        if self.block:
            sample |= replace(self.block, examples=_shifted(self.block.examples, first_dialogue, 0)).to_sample()
        return sample


def _shifted(examples: NDArray[np.uint32], dialogues: int, texts: int) -> NDArray[np.uint32]:
    """The first column of `Block.examples` counts dialogues, and the other six count texts."""
    return (examples.reshape(-1, 7) + np.array([dialogues, *[texts] * 6])).astype(np.uint32)
