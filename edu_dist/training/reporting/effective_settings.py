"""The settings that had an effect on a run's model."""

from typing import Any

from edu_dist.config import flatten, kinds
from edu_dist.training.plan import Plan

# Where the run and its files lay, and how it was watched.
_NOT_OF_THE_MODEL = ("run.", "checkpoint.", "data.shards", "valid.samples", "model.chat_template")


def effective_settings(plan: Plan) -> dict[str, Any]:
    idle = {key for keys, is_used in _uses(plan) if not is_used for key in keys.split()}
    return {
        key: value
        for key, value in flatten(plan.config).items()
        if kinds.takes(plan.config.model.kind, key)
        and value is not None
        and key not in idle
        and not key.startswith(_NOT_OF_THE_MODEL)
    }


def _uses(plan: Plan) -> list[tuple[str, bool]]:
    """Keys that the kind takes, but that other settings, or the shards, may leave with nothing to do."""
    config, spec = plan.config, plan.meta_model.spec
    terms = {name for phase in plan.phases for name in phase.terms}
    has_u = "U" in plan.meta_model.decoders
    return [
        (
            "model.backbone model.pretrained model.layers model.width model.heads model.inner_width",
            not config.model.init,
        ),
        ("model.u_mask loss.beta train.warmup_epochs", has_u),
        ("model.u_residual", has_u and spec.u_residual == config.model.u_residual),
        ("loss.epsilon", "l_d" in terms),
        ("loss.alpha", "unlikelihood" in terms),
        ("loss.entailed_weight loss.nli_until", "nll_entailed" in terms),
        ("train.nli_batch_size", any(phase.extra_rows for phase in plan.phases)),
        ("data.question_share loss.answer_weight", plan.question_rows > 0),
        ("data.max_query_tokens data.max_persona_tokens", spec.framing.context_cap is None or spec.chat is not None),
        ("train.full_rate_rows", plan.peak_rate < config.train.lr),
        ("train.epochs", not config.train.max_steps),
    ]
