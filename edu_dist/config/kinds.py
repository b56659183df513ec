"""What differs between the kinds of model: which keys each takes, and its own defaults."""

from collections.abc import Collection
from typing import Any, get_args

from edu_dist.config.schema import Kind

KINDS: tuple[str, ...] = get_args(Kind)
LSTMS = ("lstm-seq2seq", "lstm-cvae", "cmaml")
FROM_SCRATCH = ("cvae-t", "transformer", *LSTMS)
WRAPPED = ("bart", "t5")


def _all_but(*kinds: str) -> tuple[str, ...]:
    return tuple(kind for kind in KINDS if kind not in kinds)


# Every kind takes the keys that are not here.
_TAKERS_OF_GROUPS: dict[str, Collection[str]] = {
    "model.backbone model.pretrained": _all_but(*FROM_SCRATCH),
    "model.layers model.width": FROM_SCRATCH,
    "model.heads model.inner_width": ("cvae-t", "transformer"),
    "model.latent_size model.importance_samples loss.l_d loss.epsilon loss.kl_anneal_steps": ("cvae-t", "lstm-cvae"),
    "model.decoder_backbone model.stacks model.u_mask model.u_residual loss.beta train.warmup_epochs": ("edu",),
    "loss.nli_as_dialogue": ("edu",),
    "model.lora_rank model.lora_layers model.quantize model.chat_template model.template_args export.dtype": ("chat",),
    "model.lookup": ("chat",),
    "loss.nli_until loss.entailed_weight loss.answer_weight": ("chat",),
    "loss.preference loss.preference_weight loss.chosen_weight loss.dpo_beta": ("chat",),
    "loss.alpha": ("edu", "chat"),
    "loss.nli train.nli_batch_size": ("edu", "chat", "gdr"),
    "model.attention_dropout": _all_but("t5", *LSTMS),
    "data.max_context_tokens": _all_but("edu", "gdr", "referee"),
    "data.max_query_tokens": _all_but("chat"),
    "data.question_share valid.samples valid.metric valid.probes": _all_but("referee"),
    "train.compile": _all_but("chat", "gdr", *WRAPPED, *LSTMS),
}
_TAKERS = {key: kinds for keys, kinds in _TAKERS_OF_GROUPS.items() for key in keys.split()}

# Over the schema's, which are EDU's.
DEFAULTS: dict[str, dict[str, Any]] = {
    "chat": {
        "model.backbone": "HuggingFaceTB/SmolLM2-135M-Instruct",
        "model.dropout": 0.0,
        "data.max_persona_tokens": None,
        "data.max_response_tokens": None,
        "data.question_share": 0.5,
        "loss.alpha": 3.0,
        "loss.entailed_weight": 0.3,
        "loss.answer_weight": 0.05,
        "loss.nli_until": 0.7,
        "train.batch_size": 8,
        "train.nli_batch_size": 16,
        "train.full_rate_rows": 160,
        "train.ramp_steps": 20,
        "train.epochs": 1,
    },
    "gpt2": {"model.backbone": "openai-community/gpt2"},
    "bart": {"model.backbone": "facebook/bart-base"},
    "t5": {"model.backbone": "google-t5/t5-base"},
    "lic": {"model.backbone": "openai-community/openai-gpt"},
    "attention-routing": {"model.backbone": "openai-community/openai-gpt"},
}


def takes(kind: str, key: str) -> bool:
    return kind in _TAKERS.get(key, KINDS)


def describe_takers(key: str) -> str:
    """Empty if all kinds take it."""
    takers = _TAKERS.get(key, KINDS)
    others = [kind for kind in KINDS if kind not in takers]
    if len(takers) <= len(others):
        return ", ".join(takers)
    return f"all but {', '.join(others)}" if others else ""
