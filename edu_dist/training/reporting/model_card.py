"""The README of an exported model."""

from collections.abc import Mapping

import yaml

from edu_dist.training.plan import Plan
from edu_dist.training.reporting.effective_settings import effective_settings

_TRANSFORMERS_USE = """from transformers import pipeline

messages = [{"role": "system", "content": "i have two dogs."}, {"role": "user", "content": "any pets?"}]
pipeline("text-generation", FOLDER_OR_HUB_NAME)(messages)  # the persona is the system message"""


def model_card(plan: Plan, step: int, metrics: Mapping[str, float]) -> str:
    model, splits = plan.config.model, plan.shards.splits
    origins = " and ".join(f"`{name}`" for name in plan.origins()) if model.pretrained else ""
    is_chat = plan.meta_model.spec.chat is not None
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

## Data

| split | examples |
|---|---|
{data}

It trained on {plan.rows:,} {plan.unit}, tokenized with `{plan.tokenizer.name}`.

## Scores

On the validation split, after step {step:,}. This step was chosen by `valid_ppl`, so these are not test scores.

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
    metadata: dict[str, object] = {"library_name": "edu-dist", "tags": ["dialogue", model.kind]}
    if plan.meta_model.spec.chat:
        metadata |= {"library_name": "transformers", "pipeline_tag": "text-generation"}
    if model.pretrained and (on_hub := list(plan.backbone_revisions())):
        metadata["base_model"] = on_hub[0] if len(on_hub) == 1 else on_hub
    return yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True)
