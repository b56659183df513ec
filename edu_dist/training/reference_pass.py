"""Scoring a run's pairs with the model at step 0, before it trains on them. Every rank takes a share."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from edu_dist.common import tensorfile
from edu_dist.common.console import Progress
from edu_dist.common.errors import UserError
from edu_dist.common.iterables import batched
from edu_dist.models import DIALOGUES
from edu_dist.models.base import MARGIN
from edu_dist.processes.ranks import Ranks
from edu_dist.tokens.batch import AnyRow
from edu_dist.training.checkpoints import Checkpoints, State
from edu_dist.training.engine import WEIGHTS, Engine
from edu_dist.training.plan import Plan
from edu_dist.training.record import REFERENCE
from edu_dist.training.reference import Reference
from edu_dist.training.save_clock import SaveClock
from edu_dist.training.validation import Interrupted, Validator

# Without gradients, these take no more memory than one does in training, and more rows share their persona.
_MICRO_BATCHES_AT_ONCE = 3


class ReferencePass:
    def __init__(self, plan: Plan, ranks: Ranks, engine: Engine, stop_requested: Callable[[], bool]) -> None:
        self._plan = plan
        self._ranks = ranks
        self._engine = engine
        self._validator = Validator(plan, ranks, engine, stop_requested)
        self._run = Path(str(plan.config.run.dir))

    def complete(self, state: State, checkpoints: Checkpoints) -> Reference:
        """The stored reference, with all that it lacks. The engine holds the state's weights, before and after."""
        if state.step == 0:
            state.reference_checksum = self._model_checksum(state)
        reference = self._ranks.on_first_rank(lambda: Reference.read(self._run, state.reference_checksum))
        if state.step == 0:  # the data may have changed since the file was written
            self._add_missing(reference)
        elif reference.steps < self._plan.steps and not self._has_all(reference):
            self._engine.replace_weights(self._plan.initial_weights())
            if self._model_checksum(state) != state.reference_checksum:
                raise UserError(
                    f"{self._run / REFERENCE} lacks pairs that the model at step 0 must score, and the weights of "
                    f"{self._plan.origins()[0]} have changed since then. Put the earlier ones back, or set another "
                    "run.dir."
                )
            self._add_missing(reference)
            self._engine.replace_weights(checkpoints.weights(state.step))
        return reference

    def _model_checksum(self, state: State) -> int:
        config = self._plan.config
        found = zlib.crc32(f"{state.fixed_checksum} {config.model.quantize} {config.train.precision}".encode())
        for weight in self._engine.gather(WEIGHTS):
            found = tensorfile.checksum(weight.detach().cpu(), found)
        return found

    def _has_all(self, reference: Reference) -> bool:
        """Whether more steps would bring no new pair."""
        if reference.steps == 0:
            return False
        return not self._plan.config.loss.preference or reference.steps >= self._plan.steps_per_epoch

    def _add_missing(self, reference: Reference) -> None:
        """What has been scored is stored now and then, and when the run is told to stop."""
        clock = SaveClock(self._plan.config.checkpoint.every_minutes)

        def save() -> None:
            with clock.saving():
                reference.write(self._run)

        self._engine.call(lambda model: model.enable_adapters(False))
        try:
            for margins in self._margins(self._missing(reference)):
                reference.margins.update(margins)
                self._ranks.on_first_rank(lambda: save() if clock.is_due() else None)
        except Interrupted:
            self._ranks.on_first_rank(save)
            raise
        self._engine.call(lambda model: model.enable_adapters(True))
        reference.steps = self._plan.steps
        self._ranks.on_first_rank(save)

    def _margins(self, pairs: Iterable[AnyRow]) -> Iterator[dict[str, float]]:
        """Of each batch, under the pairs' keys."""
        ranks = self._ranks
        split = DIALOGUES if self._plan.config.loss.preference else "valid"
        batch_size = _MICRO_BATCHES_AT_ONCE * self._validator.batch_size(split)
        batches = batched(pairs, ranks.size * batch_size)
        while batch := ranks.read_together(lambda: next(batches, None)):
            own_margins: dict[str, float] = {}
            for rows, losses in self._validator.losses(batch, batch_size, self._plan.phase(1)):
                own_margins.update(zip((row.pair_key for row in rows), losses[MARGIN].tolist(), strict=True))
            yield {key: margin for margins in ranks.gather(own_margins) for key, margin in margins.items()}

    def _missing(self, reference: Reference) -> Iterator[AnyRow]:
        plan = self._plan
        validation_pairs = chain.from_iterable(map(plan.validation_pairs, plan.shards.sets))
        parts: list[tuple[str, int | None, Iterable[AnyRow]]] = [("validation", None, validation_pairs)]
        if plan.config.loss.preference:
            parts.append(("training", min(plan.rows, plan.steps * plan.config.train.batch_size), self._training_rows()))
        known = set(reference.margins)
        for name, total, rows in parts:
            with Progress(f"scoring the {name} pairs with the model at step 0:", total) as progress:
                for row in rows:
                    if row.rejected is not None and (key := row.pair_key) not in known:
                        known.add(key)
                        yield row
                    progress.advance()

    def _training_rows(self) -> Iterator[AnyRow]:
        """Those of the run's steps; or all, if it has an epoch or more."""
        plan = self._plan
        stream = plan.stream(DIALOGUES)
        if plan.steps >= plan.steps_per_epoch:
            yield from stream
            return
        for step in range(1, plan.steps + 1):
            yield from stream.epoch_batch(step, plan.config.train.batch_size)
