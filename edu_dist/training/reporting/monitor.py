"""What the user sees of a run: the progress bar and the logs. Only the first rank reports."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from edu_dist.common.console import Progress, say
from edu_dist.config import dump, flatten
from edu_dist.config.metric import METRICS, Metric
from edu_dist.processes.hardware import peak_memory
from edu_dist.processes.ranks import Ranks
from edu_dist.training.checkpoints import State
from edu_dist.training.plan import Plan
from edu_dist.training.record import score_before_training
from edu_dist.training.reporting import summaries
from edu_dist.training.reporting.logs import Logs, open_logs
from edu_dist.training.reporting.trackers import TrackedRun, Trackers, tracking
from edu_dist.training.run_folder import RunFolder
from edu_dist.training.step import StepReport

_SMOOTHING = 0.9
Samples = Sequence[Mapping[str, str]]


class Monitor:
    """Reports nothing: the monitor of every rank but the first."""

    def step(self, step: int, report: StepReport) -> None: ...

    def validation(self, step: int, metrics: Mapping[str, float], best: bool, samples: Samples) -> None: ...

    def stopped(self) -> None: ...

    def log_sizes(self) -> dict[str, int]:
        return {}


class _FirstMonitor(Monitor):
    def __init__(
        self, plan: Plan, ranks: Ranks, logs: Logs, trackers: Trackers, progress: Progress, start: float | None
    ) -> None:
        self._plan = plan
        self._ranks = ranks
        self._logs = logs
        self._trackers = trackers
        self._progress = progress
        self._tokens = self._seconds = 0.0
        self._score_before = start

    def step(self, step: int, report: StepReport) -> None:
        timings = {
            "tokens_per_second": report.tokens / report.seconds,
            "flops_per_second": report.flops / report.seconds,
            "data_wait_share": report.waiting_seconds / report.seconds,
            "peak_memory_gib": peak_memory(self._ranks.device) / 2**30,
        }
        self._write(step, "train", report.metrics, timings)
        self._tokens = _SMOOTHING * self._tokens + report.tokens
        self._seconds = _SMOOTHING * self._seconds + report.seconds
        where = f"epoch {(step - 1) // self._plan.steps_per_epoch + 1} ({self._plan.phase(step).name})"
        speed = f"{self._tokens / self._seconds:,.0f} tokens/s"
        self._progress.update(step, f"{where}  loss {report.metrics['loss']:.3f}  {speed}")

    def validation(self, step: int, metrics: Mapping[str, float], best: bool, samples: Samples) -> None:
        self._write(step, "valid", metrics, {})
        if best:  # HParams shows each curve's last value, and at first only the curves whose names come first
            chosen = {f"best/{name}": metrics[name] for name in METRICS if name in metrics}
            self._logs.show(step, summaries.scalars(chosen))
        if samples:
            blocks = ("\n".join(f"{name:>9}: {text}" for name, text in sample.items()) for sample in samples)
            self._logs.show(step, summaries.text("samples", "\n\n".join(blocks)))
        figures = "  ".join(f"{name} {value:.5g}" for name, value in metrics.items())
        remark = "  (best so far)" if best else ""
        metric = Metric.of(self._plan.config)
        if step == 0:
            self._score_before = metrics[metric.name]
            remark = "  (before training)"
        elif self._score_before is not None and metric.is_better(self._score_before, metrics[metric.name]):
            remark = "  (worse than before training)"
        say(f"step {step:,}: {figures}{remark}")

    def stopped(self) -> None:
        self._trackers.was_stopped = True

    def log_sizes(self) -> dict[str, int]:
        return self._logs.sizes()

    def _write(self, step: int, section: str, metrics: Mapping[str, float], timings: Mapping[str, float]) -> None:
        """Timings stay out of `metrics.jsonl`, so that it is the same for every run of one command."""
        scalars = {f"{section}/{name.removeprefix('valid_')}": value for name, value in metrics.items()}
        scalars |= {f"speed/{name}": value for name, value in timings.items()}
        self._logs.write(step, metrics)
        self._logs.show(step, summaries.scalars(scalars))
        self._trackers.log(step, scalars)


@contextmanager
def monitoring(folder: RunFolder | None, plan: Plan, ranks: Ranks, state: State) -> Iterator[Monitor]:
    """Only the first rank has the folder."""
    if folder is None:
        yield Monitor()
        return
    tracked = TrackedRun(folder.path, flatten(plan.config), folder.tracker_ids, folder.note_tracker)
    with (
        tracking(plan.config.run.report_to, tracked) as trackers,
        open_logs(folder.path, state.log_sizes, state.step) as logs,
        Progress("step", plan.steps, state.step) as progress,
    ):
        if state.step == 0:
            logs.show(0, summaries.hyperparameters(plan.config))
        logs.show(state.step, summaries.text("config", dump(plan.config)))
        score_before = score_before_training(folder.path, plan.config.valid.metric)
        yield _FirstMonitor(plan, ranks, logs, trackers, progress, score_before)
