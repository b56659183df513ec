"""One rank's life: meet the others, open the run folder, start or resume, train, and record the result."""

from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import torch

from edu_dist.common.console import say, warn
from edu_dist.common.locks import locked
from edu_dist.common.wording import counted
from edu_dist.config.metric import PERPLEXITY, Metric
from edu_dist.models import Model
from edu_dist.nn import flash
from edu_dist.nn.precision import DTYPES, INT8, avoid_cudnn_attention
from edu_dist.processes import hardware
from edu_dist.processes.placement import STOPPED_EXIT_CODE, Placement
from edu_dist.processes.ranks import Ranks, joined
from edu_dist.processes.stopping import stop_requests
from edu_dist.training import ending, fitting, out_of_memory
from edu_dist.training.checkpoints import Checkpoints, State
from edu_dist.training.engine import WEIGHTS, Counters, Engine
from edu_dist.training.exporting import Exporter
from edu_dist.training.fixed_weights import FixedWeights
from edu_dist.training.loop import Loop
from edu_dist.training.optimizer import MOMENTS
from edu_dist.training.plan import Plan
from edu_dist.training.record import BEST_ADAPTER, CHECKPOINTS, score_at
from edu_dist.training.reference_pass import ReferencePass
from edu_dist.training.reporting.monitor import monitoring
from edu_dist.training.run_folder import Result, RunFolder
from edu_dist.training.validation import Interrupted


def train(plan: Plan, placement: Placement) -> int:
    """Returns the exit code."""
    hardware.share_cores(placement)
    with joined(placement, hardware.device_for(placement)) as ranks:
        return train_on(plan, ranks)


def train_on(plan: Plan, ranks: Ranks) -> int:
    assert plan.config.run.dir
    path = Path(plan.config.run.dir)
    plan = _fitted(plan, ranks)
    moments = MOMENTS[plan.config.train.optimizer]
    checkpoints = Checkpoints(path / CHECKPOINTS, plan.shapes, moments, plan.config.checkpoint.keep)
    with ExitStack() as stack:
        ranks.on_first_rank(lambda: stack.enter_context(locked(path)))
        folder = cache(partial(RunFolder, path, plan))  # only the first rank ever opens it
        state = ranks.on_first_rank(lambda: _open(folder(), plan, ranks, checkpoints))
        if state is None:
            return 0

        _note_precision(plan, ranks, state)
        with out_of_memory.while_loading(plan):
            engine = start_engine(plan, ranks, state.counters)
            fill(engine, plan, ranks, state, checkpoints)
        stop_requested = stack.enter_context(stop_requests(ranks.placement))

        reference = None
        if plan.needs_reference:
            try:
                with out_of_memory.while_training(plan, save=lambda: None, saved_step=lambda: state.step):
                    reference = ReferencePass(plan, ranks, engine, stop_requested).complete(state, checkpoints)
            except Interrupted:
                return _stopped(path, ranks, state)

        def save() -> None:
            checkpoints.save(state, engine, ranks)
            ranks.on_first_rank(lambda: folder().note_checkpoint())

        with monitoring(folder() if ranks.rank == 0 else None, plan, ranks, state) as monitor:
            loop = Loop(plan, ranks, engine, state, save, monitor, Exporter(path, plan), stop_requested, reference)
            finished = loop.run()
            if not finished:
                monitor.stopped()
        if not finished:
            return _stopped(path, ranks, state)
        engine.release()
        ranks.on_first_rank(lambda: _finish(folder(), plan, ranks, checkpoints, state))
        return 0


def _stopped(path: Path, ranks: Ranks, state: State) -> int:
    stopped = f"Stopped and saved at step {state.step:,}" if state.step else "Stopped before the first step"
    ranks.say(f"{stopped}. The same command resumes from there.")
    if (path / BEST_ADAPTER).exists():
        ranks.say(f"The best adapter so far is {path / BEST_ADAPTER}. It is merged when the run ends.")
    return STOPPED_EXIT_CODE


def _fitted(plan: Plan, ranks: Ranks) -> Plan:
    """To the smallest device, since all ranks must split a batch alike."""
    precision = hardware.resolve_precision(plan.config.train.precision, ranks.device)
    memory = min(ranks.gather(hardware.memory_for_rank(ranks.device, ranks.placement.local_size)))
    plan = fitting.fitted(plan, precision, ranks.device, memory)
    is_estimated = ranks.rank == 0 and plan.meta_model.token_cost(DTYPES[precision], ranks.device)
    if is_estimated and (shortage := fitting.shortage(plan, precision, ranks.device, memory)):
        warn(shortage)
    if ranks.rank == 0 and (idleness := fitting.idleness(plan)):
        warn(idleness)
    return plan


def _note_precision(plan: Plan, ranks: Ranks, state: State) -> None:
    precision = hardware.resolve_precision(plan.config.train.precision, ranks.device)
    if state.precision not in (None, precision) and ranks.rank == 0:
        warn(
            f"this run has trained in {state.precision}, and on this machine train.precision=auto is {precision}. "
            "It resumes in that, so its figures will differ a little from those of an unbroken run."
        )
    state.precision = precision


def start_engine(plan: Plan, ranks: Ranks, counters: Counters) -> Engine:
    precision = hardware.resolve_precision(plan.config.train.precision, ranks.device)
    trained = f", {plan.trained_parameters:,} of them trained" if plan.trained_parameters < plan.parameters else ""
    ranks.say(
        f"{plan.parameters:,} parameters{trained}; {plan.steps:,} steps, {plan.steps_per_epoch:,} to an epoch; "
        f"{counted(ranks.size, f'{ranks.device.type} rank')}, ZeRO stage {plan.zero['stage']}, {precision}"
    )
    if savings := fitting.describe(plan.fit):
        ranks.say(f"To save memory: {savings}.")
    _choose_attention_kernels(plan.meta_model, ranks.device, DTYPES[precision])
    engine = Engine(plan, ranks, precision, counters)
    hardware.tune_allocator(plan.parameters, ranks.device, is_after_speed=plan.config.model.quantize == INT8)
    return engine


def _choose_attention_kernels(model: Model, device: torch.device, dtype: torch.dtype) -> None:
    avoid_cudnn_attention()
    flash.enable_where_supported(device, dtype, model.head_widths())


def fill(engine: Engine, plan: Plan, ranks: Ranks, state: State, checkpoints: Checkpoints | None = None) -> None:
    """Give the model its weights: those of the state's checkpoint, or at step 0 the initial ones."""
    fixed = FixedWeights(plan, state.fixed_checksum if state.step else None)
    engine.fill_fixed(fixed)
    state.fixed_checksum = fixed.checksum or 0

    if state.step:
        assert checkpoints
        checkpoints.load(state, engine)
    else:
        engine.fill(WEIGHTS, plan.initial_weights())
    if remark := engine.call(lambda model: model.choose_kernels(ranks.broadcast)):
        ranks.say(remark)
    hardware.release_freed_memory()


def _open(folder: RunFolder, plan: Plan, ranks: Ranks, checkpoints: Checkpoints) -> State | None:
    """The state to resume from, or None if the run is finished."""
    folder.check()
    exporter = Exporter(folder.path, plan)
    if result := folder.result():
        more = "train.patience" if result.stopped_early else "train.epochs or train.max_steps"
        if exporter.fault() or exporter.has_another_dtype() or exporter.has_best_adapter():
            result = ending.record_result(folder, plan, ranks, checkpoints, result.steps)
        say(f"{folder.path} is already finished, at step {result.steps:,}. To train for longer, raise {more}.")
        _print_result(folder, plan, result)
        return None
    state = checkpoints.latest_sound()
    folder.begin(resuming=state is not None)
    for warning in (*plan.warnings(), *(f"cut: {cut}." for cut in plan.cuts())):
        warn(warning)
    if state and state.best_score is not None and (fault := exporter.fault()):
        state.best_score = exporter.export_again(checkpoints, state.validated_step, fault)
        if state.best_score is None:
            warn(f"{fault} No checkpoint holds a validated step, so the next validation will write it.")
    if state:
        say(f"Resuming {folder.path} after step {state.step:,}.")
        if folder.earlier and folder.earlier.steps != plan.steps:
            say(
                f"Training is now longer: {plan.steps:,} steps in place of {folder.earlier.steps:,}. "
                f"It resumes at the new schedule's learning rate, {plan.learning_rate(state.step + 1):.3g}."
            )
    return state or State()


def _finish(folder: RunFolder, plan: Plan, ranks: Ranks, checkpoints: Checkpoints, state: State) -> None:
    result = ending.record_result(folder, plan, ranks, checkpoints, state.step)
    if result.stopped_early:
        stale = f"{state.stale_validations} validations without a better {plan.config.valid.metric}"
        say(f"Stopped early at step {state.step:,}: {stale}.")
    _print_result(folder, plan, result)


def _print_result(folder: RunFolder, plan: Plan, result: Result) -> None:
    metric = Metric.of(plan.config)
    before, after = (score_at(folder.path, step, metric.name) for step in (0, result.best_step))
    if metric.name != PERPLEXITY and before is not None and after is not None:
        print(f"{metric.name}: {before:.5g} before training, {after:.5g} after")
        if metric.is_better(before, after):
            warn(f"by {metric.name}, training made the model worse: no validation was as good as the first.")
    ending.print_result(folder, plan, result)
