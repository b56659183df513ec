"""The end of a run: a sound model, the score of its stored weights, and the result. For the first rank alone."""

import math
import shlex
from pathlib import Path

import torch

from edu_dist.common.console import Progress, say, warn
from edu_dist.common.errors import UserError, describe_out_of_memory, is_out_of_memory
from edu_dist.export import bundle
from edu_dist.nn.precision import DTYPES, name_of
from edu_dist.processes import hardware
from edu_dist.processes.ranks import Ranks
from edu_dist.training.checkpoints import Checkpoints
from edu_dist.training.exporting import Exporter
from edu_dist.training.plan import Plan
from edu_dist.training.record import MODEL, TENSORBOARD, score_before_training
from edu_dist.training.run_folder import Result, RunFolder
from edu_dist.training.stored_model import StoredModel
from edu_dist.training.validation import Validator

_NOTABLE_LOSS = 0.1  # the share of training's gain, in log-perplexity, that storing may take without a warning


def record_result(folder: RunFolder, plan: Plan, ranks: Ranks, checkpoints: Checkpoints, step: int) -> Result:
    """No run claims success without a sound model."""
    exporter = Exporter(folder.path, plan)
    if fault := exporter.fault():
        if exporter.export_again(checkpoints, step, fault) is None:
            raise UserError(f"{fault} No checkpoint is left to write it from. Put it back, or set another run.dir.")
    elif exporter.has_another_dtype():
        exporter.change_dtype(checkpoints)
    exporter.merge()
    if exporter.dtype != torch.float32 or plan.config.model.quantize:
        _score_as_stored(exporter, plan, ranks, score_before_training(folder.path))
    best = bundle.read_provenance(exporter.folder)
    result = Result(steps=step, stopped_early=step < plan.steps, best_step=best.step, valid_ppl=best.valid_ppl)
    folder.finish(result)
    return result


def _score_as_stored(exporter: Exporter, plan: Plan, ranks: Ranks, before: float | None) -> None:
    trained = bundle.read_provenance(exporter.folder)
    metrics = _validate_stored(exporter.folder, plan, ranks, trained.step)
    stored, name = metrics["valid_ppl"], name_of(exporter.dtype)
    if not math.isfinite(stored):
        raise UserError(f"stored in {name}, the model's valid_ppl is {stored}. Run again with export.dtype=fp32.")
    exporter.amend_scores(trained.step, metrics)

    if before and math.log(stored / trained.valid_ppl) > _NOTABLE_LOSS * math.log(before / trained.valid_ppl) > 0:
        quantize = plan.config.model.quantize
        way_out = f"{exporter.folder}/adapter on the backbone in {quantize}" if quantize else "export.dtype=fp32"
        warn(
            f"valid_ppl was {trained.valid_ppl:.5g} in training, and is {stored:.5g} with the weights as they are "
            f"stored, in {name}. To keep it all, use {way_out}."
        )


def _validate_stored(folder: Path, plan: Plan, ranks: Ranks, step: int) -> dict[str, float]:
    say(f"Validating {folder}, with its weights as they are stored.")
    compute = DTYPES[hardware.resolve_precision(plan.config.train.precision, ranks.device)]
    try:
        with Progress("validation batches:") as progress:
            model = StoredModel(folder, plan, compute, ranks.device, on_batch=progress.advance)
            validate = Validator(model.validation_plan(), ranks.alone(), model, stop_requested=lambda: False)
            return validate(plan.phase(step))
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise UserError(
            f"{describe_out_of_memory(error)}. Training has ended and {folder} is whole; only its last validation is "
            "missing. For that, run the same command with a lower train.micro_batch_tokens, or on a free device."
        ) from None


def print_result(folder: RunFolder, plan: Plan, result: Result) -> None:
    if (before := score_before_training(folder.path)) is not None:
        quantize = plan.config.model.quantize
        how = f" (in {quantize}, unlike the model that is stored)" if quantize else ""
        print(f"valid_ppl: {before:.5g} before training{how}, {result.valid_ppl:.5g} after")
        aims_at_perplexity = plan.config.valid.metric == "valid_ppl" and not plan.config.loss.preference
        if aims_at_perplexity and result.valid_ppl > before:
            warn(
                "training made the model worse: no validation was as good as the one before the first step. "
                "Keep the model that you started from, or try a lower train.lr, fewer steps or more data."
            )
    print(f"model: {folder.path / MODEL} (step {result.best_step:,}, valid_ppl {result.valid_ppl:.5g})")
    print(f"curves: tensorboard --logdir {shlex.quote(str(folder.path / TENSORBOARD))}", flush=True)
