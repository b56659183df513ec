"""A run's steps, memory and disk, before its shards exist: from a sample of its data, and a count of the rest."""

import math
from collections.abc import Iterator
from itertools import accumulate, islice
from pathlib import Path

from edu_dist.corpora import Dialogue, Options, Source, locate, read_all, synthetic
from edu_dist.processes import hardware
from edu_dist.processes.placement import Placement
from edu_dist.shards.prepare import write_shards
from edu_dist.study.commands import Command
from edu_dist.sweep.grid import Base
from edu_dist.tokens.tokenizer import Tokenizer
from edu_dist.training import fitting
from edu_dist.training.memory import GIB, estimate_memory
from edu_dist.training.plan import Plan

_SAMPLE = 64  # dialogues, and NLI rows


class Sizes:
    def __init__(self, scratch: Path, ranks: int) -> None:
        self._scratch = scratch
        self._ranks = ranks
        self._totals: dict[tuple[Path, ...], list[int]] = {}  # of some files: the pairs up to each dialogue

    def describe(self, base: Base, shards: Command) -> str:
        overrides = {} if shards.done else {"data.shards": self._sample(shards), "data.max_dialogues": None}
        plan = Plan.make(base.config(overrides), self._ranks, reads_weights=False)
        steps = (
            f"{plan.steps:,} steps" if shards.done else self._steps(plan, shards, base.config({}).data.max_dialogues)
        )

        device = hardware.device_for(Placement())
        precision = hardware.resolve_precision(plan.config.train.precision, device)
        plan = fitting.fitted(plan, precision, device, hardware.memory_for_rank(device, self._ranks))
        memory = sum(estimate_memory(plan, precision, device))
        # While a checkpoint is written, there is one more than are kept.
        disk = 12 * plan.trained_parameters * (plan.config.checkpoint.keep + 1) + 4 * plan.parameters
        return f"{plan.parameters:,} parameters, {steps}, {memory / GIB:.1f} GiB a rank, {disk / GIB:.1f} GiB of disk"

    def _steps(self, sample: Plan, shards: Command, max_dialogues: int | None) -> str:
        train, args = sample.config.train, shards.parsed()
        if train.max_steps:
            return f"{train.max_steps:,} steps"
        if not (sources := _sources(shards)):
            return f"{train.epochs} epochs of data that is missing"
        if (paths := tuple(source.path for source in sources)) not in self._totals:
            self._totals[paths] = list(accumulate(len(dialogue.pairs) for dialogue in read_all(sources, Dialogue)))
        totals = self._totals[paths]
        held = 0 if args.valid else args.holdout or min(totals[-1] // 10, 1000)
        pairs = max(min(totals[-1] - held, totals[:max_dialogues][-1]), 1)
        rows = pairs * sample.rows / sample.shards.splits["train"]
        return f"about {train.epochs * math.ceil(rows / train.batch_size):,} steps"

    def _sample(self, shards: Command) -> Path:
        folder = self._scratch / shards.name
        if not folder.exists():
            name = shards.parsed().tokenizer
            write_shards(_sampled_rows(shards), Tokenizer.from_pretrained(name) if name else None, folder)
        return folder


def _sources(shards: Command) -> tuple[Source, ...]:
    """Empty if the files are not there."""
    args = shards.parsed()
    options = Options(args.encoding, args.columns.columns, args.labels, args.columns.fields, args.responder, args.char)
    return (
        ()
        if set(args.train) & set(shards.missing_files())
        else tuple(locate.sources(args.train, options, locate.TRAIN))
    )


def _sampled_rows(shards: Command) -> Iterator[tuple[str, Dialogue]]:
    """Made-up ones stand in for what is missing."""
    sources = _sources(shards)
    for dialogue in islice(read_all(sources, Dialogue) if sources else synthetic.dialogues(_SAMPLE, seed=0), _SAMPLE):
        if shards.parsed().negatives:
            dialogue.messages = [each._replace(negatives=(each.text,)) for each in dialogue.messages]
        yield from (("train", dialogue), ("valid", dialogue))
    for row in synthetic.inferences(_SAMPLE, seed=0) if shards.parsed().nli else ():
        yield row.label, Dialogue.of_statement(row.premise, row.hypothesis)
