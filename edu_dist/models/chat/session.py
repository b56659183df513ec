"""A packed chat model under a server: all rows share each step, and a prompt is read only where it is new.

transformers' own continuous batching has another attention function and its own sampling, so its replies would not be
those of `generate`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edu_dist.models.base import Decoding, Session
from edu_dist.models.chat.decoding import with_one_end
from edu_dist.models.chat.packed import packed_states
from edu_dist.models.chat.row import ChatRow
from edu_dist.nn.packed_lm import JointCache, Packing, Past, PromptCache
from edu_dist.tokens.batch import Ids, to_device
from edu_dist.tokens.prefixes import SHORTEST_SHARED, common_length, continuing

MOST_KEPT_BYTES = 1 << 30
_MOST_KEPT_PROMPTS = 64


class _Kept(NamedTuple):
    ids: Ids
    past: Past

    @property
    def size(self) -> int:
        return sum(tensor.nbytes for tensors in self.past.values() for tensor in tensors)


class _Prompts:
    """The keys and values of the latest prompts. The next mostly begins with a persona or a conversation of theirs."""

    def __init__(self) -> None:
        self._kept: list[_Kept] = []  # the latest last

    def recall(self, prompt: Ids) -> tuple[int, Past | None]:
        """The longest known start, and its length. The last token is always computed, for its logits."""
        matches = ((common_length(each.ids, prompt[:-1]), each.past) for each in self._kept)
        known, past = max(matches, key=lambda match: match[0], default=(0, None))
        if not past or known < SHORTEST_SHARED:
            return 0, None
        return known, {layer: [tensor[:known] for tensor in tensors] for layer, tensors in past.items()}

    def keep(self, prompt: Ids, past: Past) -> None:
        self._kept = [each for each in self._kept if common_length(each.ids, prompt) < len(each.ids)]
        self._kept = [*self._kept, _Kept(prompt, past)][-_MOST_KEPT_PROMPTS:]
        while sum(each.size for each in self._kept) > MOST_KEPT_BYTES:
            del self._kept[0]


@dataclass
class _FirstStep:
    """A `Decoding`'s step, from which the session can get at its cache."""

    logits: Tensor
    cache: PromptCache

    def __call__(self, ids: Tensor) -> Tensor:
        return self.logits


class PackedSession(Session):
    def __init__(self, model: Any, end_tokens: Sequence[int]) -> None:
        super().__init__(model, "D")
        self._lm, self._head = model.lm, model.head
        self._end_tokens = end_tokens
        self._prompts = _Prompts()

    def groups(self, rows: Sequence[ChatRow]) -> list[list[int]]:
        found: dict[bytes, list[int]] = {}
        for index, row in enumerate(rows):
            found.setdefault(row.prompt.tobytes(), []).append(index)
        return list(found.values())

    def start(self, rows: Sequence[ChatRow]) -> Decoding:
        prompt, device = rows[0].prompt, self._model.device
        known, past = self._prompts.recall(prompt)
        text = to_device(continuing(prompt, known), device)
        lengths = torch.full((len(rows),), len(prompt), device=device)
        cache = PromptCache(torch.zeros_like(lengths), lengths, len(prompt))
        states = packed_states(self._lm, text.ids, text.positions, Packing(text, cache, past))
        self._prompts.keep(prompt, cache.of_first_row(len(prompt)))
        first_step = _FirstStep(self._logits(states[-1:]).repeat(len(rows), 1), cache)
        return Decoding(first_step, lambda kept, _: cache.reorder(kept, distinct=True))

    def step(self, decodings: Sequence[Decoding], tokens: Sequence[Tensor]) -> Sequence[Tensor]:
        caches = [each.step.cache for each in decodings if isinstance(each.step, _FirstStep)]
        for cache in caches:
            cache.advance()
        positions = torch.cat([cache.positions for cache in caches])
        states = packed_states(self._lm, torch.cat(list(tokens)), positions, Packing(None, JointCache(caches)))
        return self._logits(states).split([len(each) for each in tokens])

    def _logits(self, states: Tensor) -> Tensor:
        return with_one_end(self._head(states), self._end_tokens)
