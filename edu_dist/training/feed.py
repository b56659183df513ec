"""A rank's share of each step. Every rank draws the same global batch, so none needs to ask another anything."""

import zlib
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from edu_dist.models import DIALOGUES, Phase, Rows
from edu_dist.shards.stream import Stream
from edu_dist.tokens.batch import Row, map_tensors
from edu_dist.training.plan import Plan


@dataclass(frozen=True)
class Share:
    phase: Phase
    micro_batches: list[Any]
    counts: dict[str, int]  # each term's entries in the global batch; a term without any is left out
    coefficients: dict[str, float]  # what the mean of those entries is multiplied by, in the loss


class Feed:
    """Builds the next step's share on a thread while this one trains."""

    def __init__(self, plan: Plan, rank: int, pin_memory: bool) -> None:
        self._plan, self._rank, self._pin_memory = plan, rank, pin_memory
        config = plan.config
        extra = {split for phase in plan.phases for split in phase.extra_rows}
        self._streams = {split: Stream(plan.shards, split, config.train.seed) for split in extra}
        self._streams[DIALOGUES] = Stream(plan.shards, DIALOGUES, config.train.seed, config.data.max_dialogues)
        self._thread = ThreadPoolExecutor(1, "feed")
        self._ahead: dict[int, Future[Share]] = {}

    def take(self, step: int) -> Share:
        future = self._ahead.pop(step, None) or self._thread.submit(self._share, step)
        share = future.result()
        self._ahead = {step + 1: self._thread.submit(self._share, step + 1)} if step < self._plan.steps else {}
        return share

    def global_batch(self, step: int) -> Rows:
        train = self._plan.config.train
        dialogues = enumerate(self._streams[DIALOGUES].epoch_batch(step, train.batch_size))
        rows = {DIALOGUES: [row._replace(seed=zlib.crc32(b"%d %d %d" % (train.seed, step, n))) for n, row in dialogues]}
        extra = self._plan.phase(step).extra_rows
        return rows | {split: self._streams[split].cycling_batch(step, size) for split, size in extra.items()}

    def _share(self, step: int) -> Share:
        plan, rows = self._plan, self.global_batch(step)
        model, phase = plan.outline, plan.phase(step)
        counts, coefficients = {}, {}
        for name, term in phase.terms.items():
            if count := sum(map(term.entries or model.framing.target_count, rows[term.split])):
                counts[name] = count
                ramp = min(1.0, step / term.ramp_steps) if term.ramp_steps else 1.0
                coefficients[name] = ramp * term.coefficient * (count / counts[term.per or name])

        hands: list[dict[str, list[Row]]] = [{} for _ in range(plan.ranks * plan.micro_batches)]
        for split, members in rows.items():
            dealt = deal([model.framing.length(row) for row in members], len(hands))
            # The first hands get the longest dialogues and any odd ones, so the other splits start from the far end.
            for hand, indices in zip(hands, dealt if split == DIALOGUES else dealt[::-1], strict=True):
                hand[split] = [members[index] for index in indices]
        batches = [model.collate(hand, phase.decoders) for hand in hands[self._rank :: plan.ranks]]
        if self._pin_memory:
            batches = [map_tensors(batch, Tensor.pin_memory) for batch in batches]
        return Share(phase, batches, counts, coefficients)


def deal(lengths: Sequence[int], hands: int) -> list[list[int]]:
    """Indices dealt longest first, back and forth, so that hands differ by one row at most, and by few tokens."""
    dealt: list[list[int]] = [[] for _ in range(hands)]
    for turn, index in enumerate(sorted(range(len(lengths)), key=lambda index: -lengths[index])):
        lap, place = divmod(turn, hands)
        dealt[-1 - place if lap % 2 else place].append(index)
    return dealt
