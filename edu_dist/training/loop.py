"""The training loop, the same for every model and on every rank."""

import math
from collections.abc import Callable
from functools import partial

from edu_dist.common.errors import DataError, DivergedError, UserError
from edu_dist.config.metric import Metric
from edu_dist.processes import hardware
from edu_dist.processes.ranks import Ranks
from edu_dist.training import out_of_memory
from edu_dist.training.auditing import Auditor
from edu_dist.training.checkpoints import State, drain
from edu_dist.training.engine import WEIGHTS, Engine
from edu_dist.training.exporting import Exporter, Validated
from edu_dist.training.plan import Plan
from edu_dist.training.reference import Reference
from edu_dist.training.reporting.monitor import Monitor
from edu_dist.training.reporting.profiling import traced
from edu_dist.training.save_clock import SaveClock
from edu_dist.training.step import Stepper
from edu_dist.training.validation import Interrupted, Validator

_STEPS_BETWEEN_TRIMS = 4  # a heap that keeps freed memory fragments, and grows by gigabytes


class Loop:
    def __init__(
        self,
        plan: Plan,
        ranks: Ranks,
        engine: Engine,
        state: State,
        save: Callable[[], None],
        monitor: Monitor,
        exporter: Exporter,
        stop_requested: Callable[[], bool],
        reference: Reference | None,
    ) -> None:
        self._plan = plan
        self._ranks = ranks
        self._engine = engine
        self._state = state
        self._save_checkpoint = save
        self._monitor = monitor
        self._exporter = exporter
        self._take_step = Stepper(plan, ranks, engine, stop_requested, reference)
        self._score = Validator(plan, ranks, engine, stop_requested, reference)
        self._audit = Auditor(plan, ranks, engine, stop_requested)
        self._saved = state.step, state.validated_step  # how far the last checkpoint had come
        self._clock = SaveClock(plan.config.checkpoint.every_minutes)

    def run(self) -> bool:
        """Train until the run is finished, which returns True, or until a rank is told to stop."""
        try:
            with out_of_memory.while_training(self._plan, self._save_after_failure, lambda: self._saved[0]):
                return self._train()
        except DataError as error:  # all ranks raise it together, with the weights at the end of a step
            self._save()
            if self._state.step == 0:
                raise
            raise UserError(f"{error} The run is saved at step {self._state.step:,}, and resumes from there.") from None

    def _train(self) -> bool:
        plan, state = self._plan, self._state
        stop = False
        if state.step == 0:
            try:
                self._validate_before_training()
            except Interrupted:
                return False
        while True:
            # Validation comes first, since a run may have been stopped in the middle of one.
            if state.step > state.validated_step and plan.validates_at(state.step) and not stop:
                try:
                    self._validate()
                except Interrupted:
                    stop = True
            finished = state.validated_step >= plan.steps or self._out_of_patience()

            if finished or stop or self._checkpoint_is_due():
                self._save()
            if finished or stop:
                return finished

            with traced(plan.config.run, state.step + 1, self._ranks.rank):
                report = self._take_step(state.step + 1)
            state.step += 1
            self._monitor.step(state.step, report)
            stop = report.stop
            if plan.parameters > hardware.LARGE_MODEL and self._trim_is_due():
                hardware.release_freed_memory()

    def _trim_is_due(self) -> bool:
        is_tight = hardware.is_memory_tight(self._ranks.placement.local_size)
        return is_tight or self._state.step % _STEPS_BETWEEN_TRIMS == 0

    def _checkpoint_is_due(self) -> bool:
        if self._state.step % self._plan.config.checkpoint.every_steps == 0:
            return True
        (ranks_that_think_so,) = self._ranks.sum([self._clock.is_due()])  # clocks differ, and all must save together
        return ranks_that_think_so > 0

    def _save(self) -> None:
        state = self._state
        if self._saved != (state.step, state.validated_step):
            state.counters = self._engine.counters()
            state.log_sizes = self._monitor.log_sizes()
            with self._clock.saving():
                self._save_checkpoint()
            self._saved = state.step, state.validated_step

    def _save_after_failure(self) -> None:
        """Only a single rank can: any others are still waiting for this one, in the failed step."""
        if self._ranks.size == 1 and not self._engine.is_updating:
            self._save()

    def _validate_before_training(self) -> None:
        """As the run's last validation will, so that the two can be compared."""
        phase = self._plan.phase(self._plan.steps)
        metrics = self._score(phase)
        if not math.isfinite(metrics["valid_ppl"]):
            raise UserError(
                f"before any training, valid_ppl is {metrics['valid_ppl']}: the weights are damaged, or overflow."
            )
        metrics |= self._audit(phase)
        if (metric := self._plan.config.valid.metric) not in metrics:
            raise UserError(f"no validation row that this model reads gives {metric}. Set another valid.metric.")
        self._monitor.validation(0, metrics, best=False, samples=[])

    def _validate(self) -> None:
        state = self._state
        phase = self._plan.phase(self._state.step)
        metrics = self._score(phase)
        for name, value in metrics.items():
            if not math.isfinite(value):
                raise DivergedError(state.step, f"{name} is {value}")
        metrics |= self._audit(phase)
        samples = self._score.samples(phase)
        metric = Metric.of(self._plan.config)
        score = metrics[metric.name]
        # Another phase scores another decoder, so its scores are not compared with the earlier ones.
        best = state.best_phase != phase.name or state.best_score is None or metric.is_better(score, state.best_score)
        if best:
            self._export(metrics)
            state.best_phase, state.best_score = phase.name, score
        state.stale_validations = 0 if best else state.stale_validations + 1
        state.validated_step = state.step
        self._monitor.validation(state.step, metrics, best, samples)

    def _out_of_patience(self) -> bool:
        patience, state = self._plan.config.train.patience, self._state
        in_last_phase = state.best_phase == self._plan.phases[-1].name
        return patience is not None and in_last_phase and state.stale_validations >= patience

    def _export(self, metrics: dict[str, float]) -> None:
        weights = self._engine.gather(WEIGHTS)
        validated = Validated(step=self._state.step, metrics=metrics, fixed_checksum=self._state.fixed_checksum)
        write = partial(self._exporter.keep_best, validated, weights)
        try:
            self._ranks.on_first_rank(write, then=partial(drain, weights))
        except UserError as error:
            raise UserError(
                f"cannot export to {self._exporter.folder}: {error}. Earlier files are untouched."
            ) from None
