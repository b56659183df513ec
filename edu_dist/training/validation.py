"""Validation, shared among the ranks. No figure depends on the batch size or on the number of ranks."""

from collections import Counter
from collections.abc import Callable
from itertools import islice

import torch

from edu_dist.models import DIALOGUES, Phase
from edu_dist.shards.stream import Stream
from edu_dist.training.engine import Engine
from edu_dist.training.plan import Plan
from edu_dist.training.ranks import Ranks

# Without gradients a batch needs little memory, so a tiny micro-batch need not slow validation down.
_SMALLEST_BATCH = 16


class Interrupted(Exception):
    """A rank was told to stop."""


class Validator:
    def __init__(self, plan: Plan, ranks: Ranks, engine: Engine, stop_requested: Callable[[], bool]) -> None:
        self._plan, self._ranks, self._engine, self._stop_requested = plan, ranks, engine, stop_requested

    def __call__(self, phase: Phase) -> dict[str, float]:
        sums, decoders = self._sums("valid", phase), self._plan.outline.decoders
        scores = {name: _exp(sums[f"loss {name}"] / sums["tokens"]) for name in phase.decoders}
        metrics = {"valid_ppl": scores[phase.replier]}
        metrics |= {f"valid_{decoders[name].metric}": score for name, score in scores.items()}
        if "valid_entailment" in self._plan.shards.manifest.splits:
            # Equation 23. An NLI row is scored as a dialogue: the hypothesis answers an empty query.
            for name, split in (("p_ent", "valid_entailment"), ("p_ctd", "valid_contradiction")):
                sums = self._sums(split, phase)
                metrics[name] = sums["row perplexities"] / sums["rows"]
            metrics["delta_p"] = metrics["p_ctd"] - metrics["p_ent"]
        return metrics

    def _sums(self, split: str, phase: Phase) -> dict[str, float]:
        plan, ranks, model = self._plan, self._ranks, self._plan.outline
        rows = islice(Stream(plan.shards, split), plan.config.valid.max_examples)
        names = ["rows", "tokens", "row perplexities", *(f"loss {name}" for name in phase.decoders)]
        sums: Counter[str] = Counter()
        while chunk := list(islice(rows, ranks.size * max(plan.micro_batch_size, _SMALLEST_BATCH))):
            mine = chunk[ranks.rank :: ranks.size]
            losses = self._engine.evaluate(model.collate({DIALOGUES: mine}, phase.decoders)).losses
            local = [0.0] * len(names)
            if mine:
                lengths = [model.framing.target_count(row) for row in mine]
                scores = {name: losses[model.decoders[name].term].cpu().double() for name in phase.decoders}
                perplexities = sum(_exp(float(row.mean())) for row in scores[phase.replier].split(lengths))
                local = [len(mine), sum(lengths), perplexities, *(float(tokens.sum()) for tokens in scores.values())]
            *totals, stops = ranks.sum([*local, self._stop_requested()])
            if stops:
                raise Interrupted
            sums.update(dict(zip(names, totals, strict=True)))
        return dict(sums)


def _exp(value: float) -> float:
    """Infinite, not an error, when it overflows."""
    return float(torch.tensor(value, dtype=torch.float64).exp())
