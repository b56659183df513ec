"""The README of an exported model."""

from collections.abc import Mapping
from typing import Any

import yaml

from edu_dist.config import flatten, kinds
from edu_dist.training.plan import Plan

_TRANSFORMERS_USE = """from transformers import pipeline

messages = [{"role": "system", "content": "i have two dogs."}, {"role": "user", "content": "any pets?"}]
pipeline("text-generation", FOLDER_OR_HUB_NAME)(messages)  # the persona is the system message"""
_NOTES = """
It begins each answer with a note between `<think>` and `</think>`, in which it looks its fact up. The reply is what
follows. Show that alone, and keep only that in the history.
"""
# `teach` adds the file after the card is written, so every chat model's card says this.
_PERSONAS = """
## Before you share it

If this folder has a `personas.json`, as `edu-dist teach` leaves one, that file holds each character's whole description
as plain text, secrets included. Uploading the folder publishes it. You can leave the file out, and give the persona
with each prompt, but the model may still repeat what it was trained on.
"""
# Where the run and its files lay, and how it was watched.
_NOT_OF_THE_MODEL = ("run.", "checkpoint.", "data.shards", "valid.samples", "valid.probes", "model.chat_template")


def model_card(plan: Plan, step: int, metrics: Mapping[str, float]) -> str:
    model, splits = plan.config.model, plan.shards.splits
    origins = " and ".join(f"`{name}`" for name in plan.origins()) if model.pretrained else ""
    is_chat = plan.meta_model.library == "transformers"
    use = 'import edu_dist\n\nedu_dist.load(FOLDER_OR_HUB_NAME).reply(["i have two dogs."], ["any pets?"])'
    use = _TRANSFORMERS_USE if is_chat else use
    data = "\n".join(f"| {name} | {examples:,} |" for name, examples in sorted(splits.items()))
    scores = "\n".join(f"| `{name}` | {value:.5g} |" for name, value in metrics.items())
    restricted = sorted({name for each in plan.shards.sets for name in each.manifest.non_commercial})
    terms = "".join(f" {name} is for non-commercial use only." for name in restricted)
    return f"""---
{_metadata(plan)}---

# A model of kind `{model.kind}`, trained with edu-dist

It has {plan.parameters:,} parameters, and started from {origins or "random weights"}.

```
{use if plan.meta_model.speaks else "edu-dist evaluate MODEL --data FILE --referee FOLDER_OR_HUB_NAME"}
```
{_NOTES if plan.tokenizer.note_markers else ""}{_PERSONAS if is_chat else ""}
## Data

| split | examples |
|---|---|
{data}

It trained on {plan.rows:,} {plan.unit}, tokenized with `{plan.tokenizer.name}`.

## Scores

On the validation split, after step {step:,}. This step was chosen by `{plan.config.valid.metric}`, so these
are not test scores.

| metric | value |
|---|---|
{scores}

## Recipe

```yaml
{yaml.safe_dump(effective_settings(plan), sort_keys=False, allow_unicode=True)}```

## Licence

edu-dist's Apache-2.0 licence covers its code, not these weights. The terms of the backbone and of the training data
apply to them.{terms}
"""


def _metadata(plan: Plan) -> str:
    """What the Hub reads. It refuses a `base_model` that is not one of its own, so a folder is left out."""
    model = plan.config.model
    metadata: dict[str, object] = {"library_name": plan.meta_model.library, "tags": ["dialogue", model.kind]}
    if plan.meta_model.library == "transformers":
        metadata["pipeline_tag"] = "text-generation"
    if model.pretrained and (on_hub := list(plan.backbone_revisions())):
        metadata["base_model"] = on_hub[0] if len(on_hub) == 1 else on_hub
    return yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True)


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
        ("loss.preference_weight loss.chosen_weight", config.loss.preference is not None),
        ("loss.dpo_beta", config.loss.preference == "dpo"),
        ("loss.epsilon", "l_d" in terms),
        ("loss.alpha", "unlikelihood" in terms),
        ("loss.entailed_weight loss.nli_until", "nll_entailed" in terms),
        ("train.nli_batch_size", any(phase.extra_rows for phase in plan.phases)),
        ("data.question_share loss.answer_weight", plan.question_rows > 0),
        (
            "data.max_query_tokens data.max_persona_tokens",
            spec.truncation.max_context_tokens is None or plan.meta_model.reads_text,
        ),
        ("train.full_rate_rows", plan.peak_rate < config.train.lr),
        ("train.epochs", not config.train.max_steps),
    ]
