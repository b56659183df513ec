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
from edu_dist.nn.device_memory import free_bytes
from edu_dist.nn.packed_lm import Packing
from edu_dist.nn.serving_cache import CachedRow, Past, Prefill, ServingCache
from edu_dist.tokens.batch import Ids, to_device
from edu_dist.tokens.prefixes import SHORTEST_SHARED, common_length, continuing

MOST_KEPT_BYTES = 1 << 30
_MOST_KEPT_SHARE = 0.1  # of the device's free memory
_MOST_KEPT_PROMPTS = 64


class _Kept(NamedTuple):
    ids: Ids
    past: Past

    @property
    def size(self) -> int:
        return sum(tensor.nbytes for tensors in self.past.values() for tensor in tensors)


class _Prompts:
    """The keys and values of the latest prompts. The next mostly begins with a persona or a conversation of theirs."""

    def __init__(self, most_bytes: float) -> None:
        self._most_bytes = most_bytes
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
        while sum(each.size for each in self._kept) > self._most_bytes:
            del self._kept[0]


@dataclass
class _Started:
    """Rows that have one prompt. It is their `Decoding`'s step, from which the session can get at them."""

    logits: Tensor  # of the first token, for all of them
    rows: list[CachedRow]
    cache: ServingCache | None = None  # only its rows hold it, so its memory is freed when the last one leaves

    def __call__(self, ids: Tensor) -> Tensor:
        return self.logits.repeat(len(self.rows), 1)

    def reorder(self, rows: Tensor, contexts: Tensor | None) -> None:
        """A server's rows are only ever dropped."""
        self.rows = [self.rows[row] for row in rows.tolist()]


class PackedSession(Session):
    def __init__(self, model: Any, end_tokens: Sequence[int]) -> None:
        super().__init__(model, "D")
        self._lm, self._head = model.lm, model.head
        self._end_tokens = end_tokens
        self._prompts = _Prompts(min(MOST_KEPT_BYTES, _MOST_KEPT_SHARE * free_bytes(model.device)))

    def groups(self, rows: Sequence[ChatRow]) -> list[list[int]]:
        found: dict[bytes, list[int]] = {}
        for index, row in enumerate(rows):
            found.setdefault(row.prompt.tobytes(), []).append(index)
        return list(found.values())

    def start(self, rows: Sequence[ChatRow]) -> Decoding:
        prompt, device = rows[0].prompt, self._model.device
        known, past = self._prompts.recall(prompt)
        text = to_device(continuing(prompt, known), device)
        whole = Prefill()
        states = packed_states(self._lm, text.ids, text.positions, Packing(text, whole, past))
        self._prompts.keep(prompt, whole)
        started = _Started(self._logits(states[-1:]), [CachedRow(len(prompt), whole) for _ in rows])
        return Decoding(started, started.reorder)

    def step(self, decodings: Sequence[Decoding], tokens: Sequence[Tensor]) -> Sequence[Tensor]:
        groups = [each.step for each in decodings if isinstance(each.step, _Started)]
        cache = next((group.cache for group in groups if group.cache), None) or ServingCache(self._model.device)
        for group in groups:
            group.cache = cache
        positions = cache.advance([row for group in groups for row in group.rows])
        states = packed_states(self._lm, torch.cat(list(tokens)), positions, Packing(None, cache))
        return self._logits(states).split([len(each) for each in tokens])

    def _logits(self, states: Tensor) -> Tensor:
        return with_one_end(self._head(states), self._end_tokens)
