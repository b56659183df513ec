"""An NLI classifier: one of transformers', or one that `edu-dist referee` trained."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from edu_dist.common.errors import UserError
from edu_dist.common.hub import from_pretrained, stored_config
from edu_dist.common.iterables import batched
from edu_dist.corpora.examples import Example
from edu_dist.corpora.layouts.nli import MEANINGS
from edu_dist.corpora.records import LABELS
from edu_dist.export import bundle
from edu_dist.models.papers.referee import RefereeModel
from edu_dist.tokens.encoding import encode

Pairs = Sequence[tuple[str, str]]  # premise and hypothesis
_BATCH = 32


class NliModel:
    def __init__(self, name: str) -> None:
        name = model_folder(name)
        self.is_referee = "format_version" in stored_config(name)
        self._classify = _ours(name) if self.is_referee else _transformers(name)

    def __call__(self, pairs: Pairs) -> Tensor:
        """`(pairs, LABELS)` probabilities."""
        distinct = sorted(set(pairs), key=lambda pair: (len(pair[0]) + len(pair[1]), pair))  # little padding
        found: dict[tuple[str, str], Tensor] = {}
        for batch in batched(distinct, _BATCH):
            found.update(zip(batch, self._classify(batch).cpu(), strict=True))
        return torch.stack([found[pair] for pair in pairs]) if pairs else torch.zeros(0, len(LABELS))


def model_folder(name: str) -> str:
    """A referee may be named by its run folder."""
    return str(Path(name) / "model") if (Path(name) / "model" / bundle.WEIGHTS).is_file() else name


def _ours(name: str) -> Callable[[Pairs], Tensor]:
    loaded = bundle.load(name)
    if not isinstance(model := loaded.model, RefereeModel):
        raise UserError(f"{name} is a dialogue model, not an NLI model.")
    return lambda pairs: model.probabilities(encode(loaded.tokenizer, [Example([p], [h]) for p, h in pairs]))


def _transformers(name: str) -> Callable[[Pairs], Tensor]:
    written = from_pretrained("AutoConfig", name).id2label
    meanings = {MEANINGS.get(str(label).lower()): int(index) for index, label in written.items()}
    if meanings.keys() != set(LABELS) or len(written) != len(LABELS):
        raise UserError(
            f"{name} names its labels {', '.join(map(str, list(written.values())[:5]))}. Their order is never assumed: "
            f"id2label in its config.json must name {', '.join(LABELS)}."
        )
    model, report = from_pretrained("AutoModelForSequenceClassification", name, output_loading_info=True)
    if missing := sorted(report["missing_keys"]):
        raise UserError(f"{name} is no trained NLI model: it lacks weights such as {missing[0]}.")
    model.to("cuda" if torch.cuda.is_available() else "cpu", torch.float32).eval()
    return partial(_classify, model, from_pretrained("AutoTokenizer", name), [meanings[label] for label in LABELS])


@torch.inference_mode()
def _classify(model: Any, tokenizer: Any, order: list[int], pairs: Pairs) -> Tensor:
    longest = min(tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 512) - 2)
    options = {"padding": True, "truncation": True, "max_length": longest, "split_special_tokens": True}
    inputs = tokenizer(*map(list, zip(*pairs, strict=True)), return_tensors="pt", **options).to(model.device)
    return model(**inputs).logits.softmax(1)[:, order]
