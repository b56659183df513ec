"""A rank's part of each step's batch. Every rank draws the same global batch, so they need not communicate."""

import zlib
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from edu_dist.corpora.records import QUESTIONS
from edu_dist.models import DIALOGUES, Phase, RowsBySplit
from edu_dist.tokens.batch import AnyRow, map_tensors
from edu_dist.training.plan import Plan
from edu_dist.training.reference import Reference


@dataclass(frozen=True)
class MicroBatch:
    inputs: Any  # from the model's `collate`
    has_filler: bool  # whether its only dialogue is a filler


@dataclass(frozen=True)
class LocalBatch:
    phase: Phase
    micro_batches: list[MicroBatch]
    counts: dict[str, int]  # each loss term's entries in the global batch; a term without any is left out


class Feed:
    """Prefetches the next step's batch on a thread while this one trains."""

    def __init__(self, plan: Plan, rank: int, pin_memory: bool, reference: Reference | None = None) -> None:
        self._plan = plan
        self._reference = reference
        self._rank = rank
        self._pin_memory = pin_memory
        extra_splits = {split for phase in plan.phases for split in phase.extra_rows}
        if plan.question_rows:
            extra_splits.add(QUESTIONS)
        self._streams = {split: plan.stream(split) for split in (DIALOGUES, *extra_splits)}
        self._thread = ThreadPoolExecutor(1, "feed")
        self._prefetched: dict[int, Future[LocalBatch]] = {}

    def take(self, step: int) -> LocalBatch:
        future = self._prefetched.get(step) or self._thread.submit(self._local_batch, step)
        batch = future.result()
        self._prefetched.clear()
        if step < self._plan.steps:
            self._prefetched[step + 1] = self._thread.submit(self._local_batch, step + 1)
        return batch

    def global_batch(self, step: int) -> RowsBySplit:
        train = self._plan.config.train
        drawn = self._streams[DIALOGUES].epoch_batch(step, train.batch_size)
        if self._reference:
            drawn = list(map(self._reference.attach, drawn))
        if count := self._plan.question_rows:  # to a model, they are dialogues like any other
            drawn += [row._replace(is_question=True) for row in self._streams[QUESTIONS].cycling_batch(step, count)]
        dialogues = []
        for index, row in enumerate(drawn):
            seed = zlib.crc32(f"{train.seed} {step} {index}".encode())
            dialogues.append(row._replace(seed=seed))
        rows = {DIALOGUES: dialogues}
        for split, size in self._plan.phase(step).extra_rows.items():
            rows[split] = self._streams[split].cycling_batch(step, size)
        return rows

    def _local_batch(self, step: int) -> LocalBatch:
        plan = self._plan
        model = plan.meta_model
        phase = plan.phase(step)
        rows = self.global_batch(step)

        counts = {}
        for name, term in phase.terms.items():
            entries_of = term.entries or model.truncation.target_count
            if count := sum(entries_of(row) for row in rows[term.split]):
                counts[name] = count

        micro_batches = []
        for own_rows in self._all_micro_batches(rows)[self._rank :: plan.ranks]:
            needs_filler = not own_rows[DIALOGUES]
            if needs_filler:
                own_rows[DIALOGUES] = [model.truncation.filler(rows[DIALOGUES][0])]
            inputs = model.collate(own_rows, phase.decoders)
            if self._pin_memory:
                inputs = map_tensors(inputs, Tensor.pin_memory)
            micro_batches.append(MicroBatch(inputs, needs_filler))
        return LocalBatch(phase, micro_batches, counts)

    def _all_micro_batches(self, rows: RowsBySplit) -> list[dict[str, list[AnyRow]]]:
        """Those of every rank. Each has equally many, and as few as keep to the limits."""
        plan = self._plan
        for_each_rank = plan.micro_batches
        while True:
            micro_batches = self._dealt(rows, plan.ranks * for_each_rank)
            is_finest = len(micro_batches) >= max(map(len, rows.values()))
            if is_finest or all(map(self._is_within_limit, micro_batches)):
                return micro_batches
            for_each_rank += 1

    def _is_within_limit(self, micro_batch: RowsBySplit) -> bool:
        limit = self._plan.fit.tokens
        rows = [row for split_rows in micro_batch.values() for row in split_rows]
        return limit is None or len(rows) <= 1 or self._plan.meta_model.batch_tokens(rows) <= limit

    def _dealt(self, rows: RowsBySplit, count: int) -> list[dict[str, list[AnyRow]]]:
        """With about equally many tokens in each."""
        plan = self._plan
        micro_batches: list[dict[str, list[AnyRow]]] = [{} for _ in range(count)]
        for split, split_rows in rows.items():
            lengths = [plan.meta_model.truncation.length(row) for row in split_rows]
            parts = balanced_parts(lengths, len(micro_batches))
            if split != DIALOGUES:  # the first micro-batches already have the longest dialogues, and any extra one
                parts.reverse()
            for micro_batch, indices in zip(micro_batches, parts, strict=True):
                micro_batch[split] = [split_rows[index] for index in indices]
        return micro_batches


def balanced_parts(lengths: Sequence[int], count: int) -> list[list[int]]:
    """Indices in `count` parts that differ by one row at most, and by few tokens.

    Rows are handed out longest first, in snake order: to parts 0, 1, 2, then 2, 1, 0, and so on.
    """
    parts: list[list[int]] = [[] for _ in range(count)]
    longest_first = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    for position, index in enumerate(longest_first):
        lap, part = divmod(position, count)
        if lap % 2 == 1:
            part = count - 1 - part
        parts[part].append(index)
    return parts
