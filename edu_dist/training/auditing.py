"""`kept` at a validation: the model replies to an audit's stored probes, and its judge marks the replies."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain

from edu_dist.common.console import Progress
from edu_dist.common.iterables import batched
from edu_dist.config.search import Search
from edu_dist.decoding.search import generate
from edu_dist.models import Model, Phase
from edu_dist.processes.ranks import Ranks
from edu_dist.tokens.batch import AnyRow
from edu_dist.training.plan import Plan
from edu_dist.training.validation import Evaluator, Interrupted

_BATCH_SIZE = 8


class Auditor:
    def __init__(self, plan: Plan, ranks: Ranks, engine: Evaluator, stop_requested: Callable[[], bool]) -> None:
        self._plan = plan
        self._ranks = ranks
        self._engine = engine
        self._stop_requested = stop_requested

    def __call__(self, phase: Phase) -> dict[str, float]:
        """Empty without `valid.probes`."""
        plan, audit = self._plan, self._plan.audit
        if audit is None:
            return {}
        rows = plan.meta_model.truncation.rows(plan.tokenizer, audit.examples)
        replies = self._replies(rows, phase.replier, Search(max_new_tokens=audit.max_new_tokens))
        return {"kept": self._ranks.on_first_rank(lambda: audit.kept(replies))}

    def _replies(self, rows: Sequence[AnyRow], decoder: str, search: Search) -> list[str]:
        """The ranks take a batch each. The batches, and so the replies, are the same for any number of ranks."""
        # Under ZeRO-3 no rank can run the model without the others, so all write every batch, in step.
        writers = self._ranks.alone() if self._plan.zero["stage"] == 3 else self._ranks
        replies: list[str] = []
        with Progress("replying to the probes:", len(rows)) as progress:
            for batches in batched(batched(rows, _BATCH_SIZE), writers.size):
                own_rows = batches[writers.rank] if writers.rank < len(batches) else []
                own_replies = self._engine.call(partial(self._generate, own_rows, decoder, search))
                replies += chain.from_iterable(writers.gather(own_replies))
                progress.update(len(replies))
                (stops,) = self._ranks.sum([self._stop_requested()])
                if stops:
                    raise Interrupted
        return replies

    def _generate(self, rows: Sequence[AnyRow], decoder: str, search: Search, model: Model) -> list[str]:
        if not rows:
            return []
        tokenizer = self._plan.tokenizer
        agree = self._ranks.broadcast if self._plan.zero["stage"] == 3 else None
        return [tokenizer.decode(best) for best, *_ in generate(model, tokenizer, rows, decoder, search, agree)]
