"""The settings that had an effect on a run's model."""

from typing import Any

from edu_dist.config import flatten
from edu_dist.models.spec import FROM_SCRATCH, LSTMS
from edu_dist.training.plan import Plan

# Where the run lay, and how it was watched.
_NOT_OF_THE_MODEL = ("run.", "checkpoint.", "data.shards", "valid.samples")


def effective_settings(plan: Plan) -> dict[str, Any]:
    unused = {key for keys, applies in _conditions(plan) if not applies for key in keys.split()}
    return {
        key: value
        for key, value in flatten(plan.config).items()
        if value is not None and key not in unused and not key.startswith(_NOT_OF_THE_MODEL)
    }


def _conditions(plan: Plan) -> list[tuple[str, bool]]:
    """Keys, each with whether they apply. All others always do."""
    config, spec = plan.config, plan.meta_model.spec
    terms = {name for phase in plan.phases for name in phase.terms}
    from_scratch = spec.kind in FROM_SCRATCH
    has_u = "U" in plan.meta_model.decoders
    return [
        ("model.backbone model.pretrained", not from_scratch and not config.model.init),
        ("model.layers model.width", from_scratch and not config.model.init),
        ("model.heads model.inner_width", from_scratch and spec.kind not in LSTMS and not config.model.init),
        ("model.stacks", spec.kind == "edu"),
        ("model.u_mask loss.beta train.warmup_epochs", has_u),
        ("model.u_residual", has_u and spec.u_residual == config.model.u_residual),
        ("model.latent_size model.importance_samples loss.l_d loss.kl_anneal_steps", plan.meta_model.latent),
        ("loss.epsilon", "l_d" in terms),
        ("loss.nli", has_u or spec.kind in ("chat", "gdr")),
        ("loss.alpha", "unlikelihood" in terms),
        ("loss.entailed_weight loss.nli_until", spec.kind == "chat" and "nll_entailed" in terms),
        ("train.nli_batch_size", any(phase.extra_rows for phase in plan.phases)),
        ("data.question_share", plan.question_rows > 0),
        ("loss.answer_weight", plan.question_rows > 0 and "nll_answer" in terms),
        ("data.max_query_tokens", spec.framing.context_cap is None),
        ("data.max_persona_tokens", spec.framing.context_cap is None or spec.kind == "chat"),
        ("train.epochs", not config.train.max_steps),
    ]
