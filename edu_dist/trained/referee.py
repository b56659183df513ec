"""A referee: an NLI model that reads replies. It is one of transformers', or one that `edu-dist referee` trained."""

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
from edu_dist.corpora.nli import MEANINGS
from edu_dist.corpora.records import CONTRADICTION, ENTAILMENT, LABELS
from edu_dist.models.referee import RefereeModel
from edu_dist.tokens.encoding import encode
from edu_dist.trained import bundle

# Where a referee's probabilities have these labels.
ENTAILMENT_COLUMN = LABELS.index(ENTAILMENT)
CONTRADICTION_COLUMN = LABELS.index(CONTRADICTION)
Pairs = Sequence[tuple[str, str]]  # premise and hypothesis
_BATCH = 32


class Referee:
    def __init__(self, name: str) -> None:
        if (Path(name) / "model" / bundle.WEIGHTS).is_file():  # a referee's run folder
            name = str(Path(name) / "model")
        self._classify = _ours(name) if "format_version" in stored_config(name) else _transformers(name)

    def __call__(self, personas: Sequence[Sequence[str]], replies: Sequence[str]) -> list[Tensor]:
        """For each reply, `(persona sentences, LABELS)` probabilities. A sentence is the premise."""
        pairs = [(sentence, reply) for persona, reply in zip(personas, replies, strict=True) for sentence in persona]
        distinct = sorted(set(pairs), key=lambda pair: (len(pair[0]) + len(pair[1]), pair))  # little padding
        found: dict[tuple[str, str], Tensor] = {}
        for batch in batched(distinct, _BATCH):
            found.update(zip(batch, self._classify(batch).cpu(), strict=True))
        table = torch.stack([found[pair] for pair in pairs]) if pairs else torch.zeros(0, len(LABELS))
        return list(table.split(list(map(len, personas))))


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
