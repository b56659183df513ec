"""Validation, shared among the ranks. No figure depends on the batch size or on the number of ranks."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Protocol, TypeVar

import numpy as np
import torch

from edu_dist.common.iterables import batched
from edu_dist.config.search import Search
from edu_dist.decoding.search import generate
from edu_dist.evaluation.measurement import TIE_DECIMALS, auc
from edu_dist.models import DIALOGUES, Model, Phase
from edu_dist.models.base import PREFERENCE_ACCURACY, PREFERENCE_LOSS, Output, Sums
from edu_dist.processes.ranks import Ranks
from edu_dist.shards.store import ShardSet
from edu_dist.tokens.batch import AnyRow
from edu_dist.training.plan import Plan
from edu_dist.training.reference import Reference

T = TypeVar("T")
Losses = dict[str, torch.Tensor]  # each term's entries, as float64 on the host


class Interrupted(Exception):
    """A rank was told to stop."""


class Evaluator(Protocol):
    """The engine, or an export."""

    def evaluate(self, batch: Any) -> Output: ...

    def call(self, action: Callable[[Model], T]) -> T: ...


@dataclass(frozen=True)
class _Scores:
    """What the metrics are computed from."""

    dialogues: Sums
    # Each NLI row's mean loss. It is scored as a dialogue: the hypothesis answers an empty query.
    entailed: list[float]
    contradicted: list[float]
    pairs: Sums  # over the rows that have a rejected reply

    @classmethod
    def together(cls, parts: Sequence["_Scores"]) -> "_Scores":
        return cls(
            _added([part.dialogues for part in parts]),
            [loss for part in parts for loss in part.entailed],
            [loss for part in parts for loss in part.contradicted],
            _added([part.pairs for part in parts]),
        )


class Validator:
    def __init__(
        self,
        plan: Plan,
        ranks: Ranks,
        engine: Evaluator,
        stop_requested: Callable[[], bool],
        reference: Reference | None = None,
    ) -> None:
        """Without a `reference`, preferences are not scored."""
        self._reference = reference
        self._plan = plan
        self._ranks = ranks
        self._engine = engine
        self._stop_requested = stop_requested

    def __call__(self, phase: Phase) -> dict[str, float]:
        """Over the rows of all the shard sets; and where there are several, under `name/set` for each one too."""
        shards = self._plan.shards
        by_set = [_Scores.together(self._ranks.gather(self._own_scores(each, phase))) for each in shards.sets]
        metrics = self._metrics(_Scores.together(by_set), phase)
        if len(by_set) > 1:
            for set_name, scores in zip(shards.names, by_set, strict=True):
                metrics |= {f"{name}/{set_name}": value for name, value in self._metrics(scores, phase).items()}
        return metrics

    def _metrics(self, scores: _Scores, phase: Phase) -> dict[str, float]:
        of_model = self._plan.meta_model.validation_metrics(scores.dialogues, phase)
        metrics = {f"valid_{name}": score for name, score in of_model.items()}
        if scores.entailed and scores.contradicted:
            metrics |= _consistency_metrics(scores.entailed, scores.contradicted)
        for term in self._preference_terms():
            if term in scores.pairs:
                metrics[term] = float(scores.pairs[term] / scores.pairs[f"{term} entries"])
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

    def batch_size(self, split: str) -> int:
        plan = self._plan
        size = plan.micro_batch_size
        if plan.fit.tokens and (longest := plan.longest_row(split)):
            size = min(size, plan.fit.tokens // longest)
        return max(size, plan.meta_model.smallest_validation_batch)

    def _own_scores(self, shards: ShardSet, phase: Phase) -> _Scores:
        """Of this rank's share of the rows."""
        model = self._plan.meta_model
        sums = [model.validation_sums(rows, losses, phase) for rows, losses in self._batches(shards, "valid", phase)]
        entailed = self._mean_losses(shards, "valid_entailment", phase)
        contradicted = self._mean_losses(shards, "valid_contradiction", phase)
        return _Scores(_added(sums), entailed, contradicted, self._pair_sums(shards, phase))

    def _preference_terms(self) -> list[str]:
        return [PREFERENCE_LOSS, PREFERENCE_ACCURACY] if self._plan.config.loss.preference else [PREFERENCE_ACCURACY]

    def _pair_sums(self, shards: ShardSet, phase: Phase) -> Sums:
        if self._reference is None:
            return {}
        pairs = map(self._reference.attach, self._plan.validation_pairs(shards))
        sums = []
        for _, losses in self.losses(pairs, self.batch_size("valid"), phase):
            for term in self._preference_terms():
                sums.append({term: losses[term].sum(), f"{term} entries": torch.tensor(len(losses[term]))})
        return _added(sums)

    def _mean_losses(self, shards: ShardSet, split: str, phase: Phase) -> list[float]:
        model = self._plan.meta_model
        means = []
        for rows, losses in self._batches(shards, split, phase):
            token_losses = losses[model.decoders[phase.replier].term]
            by_row = token_losses.split([model.truncation.target_count(row) for row in rows])
            means += [float(own.mean()) for own in by_row]
        return means

    def _batches(self, shards: ShardSet, split: str, phase: Phase) -> Iterator[tuple[list[AnyRow], Losses]]:
        if split in shards.manifest.splits:
            stream = self._ranks.read_together(lambda: self._plan.meta_model.stream(shards, split))
            yield from self.losses(islice(stream, self._plan.config.valid.max_examples), self.batch_size(split), phase)

    def losses(self, rows: Iterable[AnyRow], batch_size: int, phase: Phase) -> Iterator[tuple[list[AnyRow], Losses]]:
        """This rank's rows of each batch, with their losses. All ranks must go through to the end."""
        ranks = self._ranks
        model = self._plan.meta_model
        batches = batched(rows, ranks.size * batch_size)
        while global_batch := ranks.read_together(lambda: next(batches, None)):
            own_rows = list(global_batch[ranks.rank :: ranks.size])
            inputs = model.collate({DIALOGUES: own_rows or [model.truncation.filler(global_batch[0])]}, phase.decoders)
            output = self._engine.evaluate(inputs)
            if own_rows:
                yield own_rows, {term: entries.cpu().double() for term, entries in output.losses.items()}
            (stops,) = ranks.sum([self._stop_requested()])
            if stops:
                raise Interrupted


def _consistency_metrics(entailed: Sequence[float], contradicted: Sequence[float]) -> dict[str, float]:
    """As `evaluate` has them. ΔP is the paper's equation 23."""
    p_ent = float(torch.tensor(entailed, dtype=torch.float64).exp().mean())
    p_ctd = float(torch.tensor(contradicted, dtype=torch.float64).exp().mean())
    consistency_auc = auc(higher=np.round(contradicted, TIE_DECIMALS), lower=np.round(entailed, TIE_DECIMALS))
    return {"p_ent": p_ent, "p_ctd": p_ctd, "delta_p": p_ctd - p_ent, "consistency_auc": consistency_auc}


def _added(parts: Sequence[Sums]) -> Sums:
    total: Sums = defaultdict(lambda: torch.zeros((), dtype=torch.float64))
    for part in parts:
        for name, value in part.items():
            total[name] = total[name] + value
    return dict(total)
