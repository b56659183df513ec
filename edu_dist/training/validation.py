"""Validation, shared among the ranks. No figure depends on the batch size or on the number of ranks."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, Protocol, TypeVar

import torch

from edu_dist.common.iterables import batched
from edu_dist.config.search import Search
from edu_dist.decoding.search import generate
from edu_dist.models import DIALOGUES, Model, Phase
from edu_dist.models.base import Output, Sums
from edu_dist.processes.ranks import Ranks
from edu_dist.shards.store import ShardSet
from edu_dist.tokens.batch import AnyRow
from edu_dist.training.plan import Plan

T = TypeVar("T")
_SPLITS = ("valid", "valid_entailment", "valid_contradiction")


class Interrupted(Exception):
    """A rank was told to stop."""


class Evaluator(Protocol):
    """The engine, or an export."""

    def evaluate(self, batch: Any) -> Output: ...

    def call(self, action: Callable[[Model], T]) -> T: ...


class Validator:
    def __init__(self, plan: Plan, ranks: Ranks, engine: Evaluator, stop_requested: Callable[[], bool]) -> None:
        self._plan = plan
        self._ranks = ranks
        self._engine = engine
        self._stop_requested = stop_requested

    def __call__(self, phase: Phase) -> dict[str, float]:
        """Over the rows of all the shard sets; and where there are several, under `name/set` for each one too."""
        shards = self._plan.shards
        by_set = [
            {split: self._sums(each, split, phase) for split in _SPLITS if split in each.manifest.splits}
            for each in shards.sets
        ]
        together = {split: _added([sums[split] for sums in by_set if split in sums]) for split in _SPLITS}
        metrics = self._metrics(together, phase)
        if len(by_set) > 1:
            for set_name, sums in zip(shards.names, by_set, strict=True):
                metrics |= {f"{name}/{set_name}": value for name, value in self._metrics(sums, phase).items()}
        return metrics

    def _metrics(self, sums: Mapping[str, Sums], phase: Phase) -> dict[str, float]:
        scores = self._plan.meta_model.validation_metrics(sums["valid"], phase)
        metrics = {f"valid_{name}": score for name, score in scores.items()}
        if sums.get("valid_entailment"):
            # Equation 23. An NLI row is scored as a dialogue: the hypothesis answers an empty query.
            for name, split in (("p_ent", "valid_entailment"), ("p_ctd", "valid_contradiction")):
                metrics[name] = float(sums[split]["row perplexities"] / sums[split]["rows"])
            metrics["delta_p"] = metrics["p_ctd"] - metrics["p_ent"]
        return metrics

    def samples(self, phase: Phase) -> list[dict[str, str]]:
        """Greedy replies to the first validation rows. Every rank writes the same ones, in step, as ZeRO-3 needs."""
        plan = self._plan
        rows = self._ranks.read_together(lambda: list(islice(plan.stream("valid"), plan.config.valid.samples)))
        if not rows or not plan.meta_model.speaks:
            return []
        samples = [plan.meta_model.truncation.shown(row, plan.tokenizer) for row in rows]
        for decoder in phase.decoders:
            for sample, reply in zip(samples, self._engine.call(partial(self._replies, rows, decoder)), strict=True):
                sample[decoder] = plan.tokenizer.decode(reply)
        return samples

    def _replies(self, rows: Sequence[AnyRow], decoder: str, model: Model) -> list[list[int]]:
        # The first rank's choices hold for all, so that no difference in rounding lets one of them finish early.
        found = generate(model, self._plan.tokenizer, rows, decoder, Search(), agree=self._ranks.broadcast)
        return [best for best, *_ in found]

    def _batch_size(self, split: str) -> int:
        plan = self._plan
        size = plan.micro_batch_size
        if plan.fit.tokens and (longest := plan.longest_row(split)):
            size = min(size, plan.fit.tokens // longest)
        return max(size, plan.meta_model.smallest_validation_batch)

    def _sums(self, shards: ShardSet, split: str, phase: Phase) -> Sums:
        plan = self._plan
        ranks = self._ranks
        model = self._plan.meta_model
        rows = islice(ranks.read_together(lambda: model.stream(shards, split)), plan.config.valid.max_examples)
        batches = batched(rows, ranks.size * self._batch_size(split))
        local_sums: Sums = {}
        while global_batch := ranks.read_together(lambda: next(batches, None)):
            own_rows = global_batch[ranks.rank :: ranks.size]
            inputs = model.collate({DIALOGUES: own_rows or [model.truncation.filler(global_batch[0])]}, phase.decoders)
            output = self._engine.evaluate(inputs)
            if own_rows:
                losses = {term: entries.cpu().double() for term, entries in output.losses.items()}
                sums = model.validation_sums(own_rows, losses, phase)
                if split != "valid":
                    sums |= _row_perplexity_sums(model, own_rows, losses[model.decoders[phase.replier].term])
                local_sums = _added([local_sums, sums])
            (stops,) = ranks.sum([self._stop_requested()])
            if stops:
                raise Interrupted
        return _added(ranks.gather(local_sums))


def _row_perplexity_sums(model: Model, rows: Sequence[AnyRow], token_losses: torch.Tensor) -> Sums:
    by_row = token_losses.split([model.truncation.target_count(row) for row in rows])
    perplexities = torch.stack([losses.mean().exp() for losses in by_row])
    return {"row perplexities": perplexities.sum(), "rows": torch.tensor(float(len(rows)))}


def _added(parts: Sequence[Sums]) -> Sums:
    total: Sums = defaultdict(lambda: torch.zeros((), dtype=torch.float64))
    for part in parts:
        for name, value in part.items():
            total[name] = total[name] + value
    return dict(total)
