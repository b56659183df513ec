"""A block's pairs as token ids, for the papers' models: the `.npy` members of one WebDataset sample."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from edu_dist.corpora.records import ASSISTANT, USER, Dialogue, Message
from edu_dist.tokens.batch import Row
from edu_dist.tokens.tokenizer import Tokenizer

MAX_ROLE = 255


@dataclass(frozen=True)
class Block:
    tokens: NDArray[Any]  # every text's ids, end to end
    offsets: NDArray[np.uint32]  # (texts + 1,): where each text starts in `tokens`
    roles: NDArray[np.uint8]  # (texts,): a turn's speaker, numbered in order of first speaking; 0 for other texts
    # (examples, 7): the dialogue's index in its split, then indices of texts: persona start and stop, history start,
    # the response (which is also the history's stop), and negatives start and stop.
    examples: NDArray[np.uint32]

    def to_sample(self) -> dict[str, bytes]:
        sample = {}
        for name, array in vars(self).items():
            stream = io.BytesIO()
            np.save(stream, array, allow_pickle=False)
            sample[f"{name}.npy"] = stream.getvalue()
        return sample

    @classmethod
    def from_sample(cls, sample: Mapping[str, bytes]) -> "Block":
        arrays = (np.load(io.BytesIO(sample[f"{name}.npy"]), allow_pickle=False) for name in cls.__annotations__)
        return cls(*arrays)

    def row(self, index: int) -> Row:
        _, persona, persona_stop, history, response, negatives, negatives_stop = self.examples[index].tolist()
        tokens, offsets = self.tokens, self.offsets.data  # a memoryview gives plain ints, which slice faster
        turns = []
        for text in range(history, response + 1):
            turns.append(tokens[offsets[text] : offsets[text + 1]])
        others = []
        for text in range(negatives, negatives_stop):
            others.append(tokens[offsets[text] : offsets[text + 1]])
        reply = turns.pop()
        speakers = self.roles[history : response + 1]
        return Row(tokens[offsets[persona] : offsets[persona_stop]], turns, reply, speakers, others)

    def dialogues(self, decode: Callable[[list[int]], str]) -> Iterator[Dialogue]:
        """For shards of version 1, which hold no text. Each ends with its last response."""
        texts = [decode(self.tokens[start:stop].tolist()) for start, stop in pairwise(self.offsets.tolist())]
        speakers = self.roles.tolist()
        for index, group in groupby(self.examples.tolist(), key=lambda example: example[0]):
            examples = list(group)
            first, last = examples[-1][3:5]
            messages = [Message(USER, texts[turn], speakers[turn]) for turn in range(first, last + 1)]
            for _, persona, persona_stop, _, response, negatives, negatives_stop in examples:
                messages[response - first] = messages[response - first]._replace(
                    role=ASSISTANT,
                    learned=True,
                    persona=tuple(texts[persona:persona_stop]),
                    negatives=tuple(texts[negatives:negatives_stop]),
                )
            yield Dialogue(messages, f"dialogue {index + 1:,} of the shards")


@dataclass
class Draft:
    """A block's texts before tokenizing. A dialogue's turns and personas are stored once for all of its examples."""

    texts: list[str] = field(default_factory=list)
    roles: list[int] = field(default_factory=list)
    examples: list[Sequence[int]] = field(default_factory=list)
    # Each dialogue's first text and first example, and then the totals.
    starts: list[tuple[int, int]] = field(default_factory=lambda: [(0, 0)])

    @property
    def dialogues(self) -> int:
        return len(self.starts) - 1

    def add(self, dialogue: Dialogue, index: int) -> None:
        first_turn = len(self.texts)
        roles: dict[int, int] = {}
        spoken = dialogue.spoken
        self.texts += [message.text for message in spoken]
        self.roles += [roles.setdefault(message.speaker, min(len(roles), MAX_ROLE)) for message in spoken]
        persona_starts: dict[tuple[str, ...], int] = {}
        for turn, _, message in dialogue.pairs:
            persona, negatives = message.persona, message.negatives
            if persona not in persona_starts:
                persona_starts[persona] = len(self.texts)
                self.texts += persona
                self.roles += [0] * len(persona)
            start = persona_starts[persona]
            stored = len(self.texts), len(self.texts) + len(negatives)
            self.texts += negatives
            self.roles += [0] * len(negatives)
            self.examples.append((index, start, start + len(persona), first_turn, first_turn + turn, *stored))
        self.starts.append((len(self.texts), len(self.examples)))

    def responses(self) -> list[str]:
        """For each dialogue, its responses as the lines of one text."""
        responses = [self.texts[example[4]] for example in self.examples]
        return ["\n".join(responses[start:stop]) for (_, start), (_, stop) in pairwise(self.starts)]

    def tokenize(self, tokenizer: Tokenizer) -> Block:
        distinct = list(dict.fromkeys(self.texts))  # persona sentences repeat a lot
        ids = dict(zip(distinct, tokenizer.encode(distinct), strict=True))
        texts = [ids[text] for text in self.texts]
        return Block(
            tokens=np.fromiter(chain.from_iterable(texts), token_dtype(tokenizer)),
            offsets=np.cumsum([0, *map(len, texts)], dtype=np.uint32),
            roles=np.array(self.roles, np.uint8),
            examples=np.array(self.examples, np.uint32).reshape(-1, 7),
        )


def token_dtype(tokenizer: Tokenizer) -> Literal["uint16", "uint32"]:
    return "uint16" if tokenizer.size <= 1 << 16 else "uint32"
