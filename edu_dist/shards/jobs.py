"""The portions that `prepare` hands to a worker, and what the worker does with each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from edu_dist.corpora import Dialogue
from edu_dist.corpora.containers.tally import Tally
from edu_dist.corpora.splitting import holdout
from edu_dist.corpora.splitting.excerpts import Excerpt
from edu_dist.corpora.splitting.overlaps import Outline
from edu_dist.shards import conversations
from edu_dist.shards.block import Draft
from edu_dist.shards.pieces import Piece
from edu_dist.tokens.tokenizer import Tokenizer

JOB_EXAMPLES = 2048


@dataclass
class Drafts:
    """Dialogues that have been read, and wait to be tokenized."""

    pairs: dict[str, Draft] = field(default_factory=lambda: defaultdict(Draft))
    lines: dict[str, list[bytes]] = field(default_factory=lambda: defaultdict(list))
    with_rejected: Counter[str] = field(default_factory=Counter)
    examples: int = 0

    def add(self, split: str, dialogue: Dialogue) -> None:
        draft = self.pairs[split]
        before = len(draft.examples)
        draft.add(dialogue, draft.dialogues)
        # Only `evaluate` reads candidates, and they are twenty times the rest of ConvAI2.
        self.lines[split].append(conversations.to_line(dialogue, with_candidates=split == "valid"))
        self.with_rejected[split] += dialogue.has_rejected
        self.examples += max(len(draft.examples) - before, 1)


class Unread(NamedTuple):
    """Lines that the worker parses too."""

    excerpt: Excerpt
    split: str
    held: holdout.Held


class Portion(NamedTuple):
    """What a job gives to one split."""

    split: str
    piece: Piece
    responses: list[str]  # of each dialogue. They show the corpus's language and punctuation
    with_negatives: int
    with_rejected: int


def drafted(dialogues: Iterable[tuple[str, Dialogue]]) -> Iterator[Drafts]:
    drafts = Drafts()
    for split, dialogue in dialogues:
        drafts.add(split, dialogue)
        if drafts.examples >= JOB_EXAMPLES:
            yield drafts
            drafts = Drafts()
    yield drafts


def with_splits(dialogues: Iterable[Dialogue], split: str, held: holdout.Held) -> Iterator[tuple[str, Dialogue]]:
    for dialogue in dialogues:
        if (valid := holdout.held_out(dialogue, held)) is None:
            yield split, dialogue
        elif valid.has_replies:
            yield "valid", valid


def tokenize(drafts: Drafts, tokenizer: Tokenizer | None) -> list[Portion]:
    portions = []
    for split, draft in drafts.pairs.items():
        piece = Piece(drafts.lines[split], np.array(draft.starts), draft.tokenize(tokenizer) if tokenizer else None)
        with_negatives = sum(example[-1] > example[-2] for example in draft.examples)
        portions.append(Portion(split, piece, draft.responses(), with_negatives, drafts.with_rejected[split]))
    return portions


def read_and_tokenize(job: Unread, tokenizer: Tokenizer | None) -> tuple[list[Portion], Tally]:
    drafts = Drafts()
    dialogues, tally = job.excerpt.read()
    for split, dialogue in with_splits(dialogues, job.split, job.held):
        drafts.add(split, dialogue)
    return tokenize(drafts, tokenizer), tally


def read_outlines(excerpt: Excerpt, _: Tokenizer | None) -> list[Outline]:
    dialogues, _tally = excerpt.read()
    return list(map(holdout.outline, dialogues))
