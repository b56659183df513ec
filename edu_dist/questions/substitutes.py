"""False values for a key phrase of no listed topic, from a masked language model."""

import re
from collections.abc import Sequence

import torch

from edu_dist.common.hub import masked_lm
from edu_dist.common.iterables import batched
from edu_dist.corpora.text.keywords import is_content_word
from edu_dist.questions.fact import Fact

_LIKELIEST = 12
_BATCH = 64


class Substitutes:
    """The model completes "I am a vegan, not a …". Asked for a contrast, it seldom offers a synonym."""

    def __init__(self, name: str) -> None:
        self._tokenizer, self._model = masked_lm(name, "--questions")
        self._model.to("cuda" if torch.cuda.is_available() else "cpu")

    def __call__(self, facts: Sequence[Fact]) -> dict[Fact, list[str]]:
        """The likeliest first."""
        found = {}
        for batch in batched(facts, _BATCH):
            for fact, tokens in zip(batch, self._likeliest(batch), strict=True):
                words = [self._tokenizer.decode([token]).strip() for token in tokens]
                case = str.capitalize if fact.value[0].isupper() else str.lower
                found[fact] = [case(word) for word in words if is_content_word(word)]
        return found

    @torch.inference_mode()
    def _likeliest(self, facts: Sequence[Fact]) -> list[list[int]]:
        tokenizer = self._tokenizer
        rows = []
        for fact in facts:
            claim = fact.claims[0]
            repeated = re.search(r"(?: (?:in|at|to|for|of|on|with))?(?: (?:an?|the|your))? $", claim.before)
            assert repeated
            before = f"{claim.before}{fact.value}{claim.after}, not{repeated[0].replace(' an ', ' a ')}"
            sides = tokenizer([before.rstrip(), "."], add_special_tokens=False, split_special_tokens=True).input_ids
            rows.append([tokenizer.cls_token_id, *sides[0][-120:], tokenizer.mask_token_id, *sides[1]])
            rows[-1].append(tokenizer.sep_token_id)
        inputs = tokenizer.pad({"input_ids": rows}, return_tensors="pt").to(self._model.device)
        logits = self._model(**inputs).logits[inputs.input_ids == tokenizer.mask_token_id]
        tokens: list[list[int]] = logits.topk(min(_LIKELIEST, logits.shape[1])).indices.tolist()
        return tokens
