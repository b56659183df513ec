"""Training a few rows of frozen token tables.

A base model has never seen the control tokens of a chat template. Pretraining leaves the rows of all such tokens
nearly the same, so no adapter can make the end token likelier than the others, and replies run on. peft's own
trainable tokens would copy the whole table in every pass.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edu_dist.nn.losses import Boosts

# The distance to the nearest other row, over the length of a usual one. The end token of SmolLM2-135M has 0.015, and
# that of its Instruct model 0.14.
_UNTRAINED_DISTANCE = 0.05
_ROWS_AT_ONCE = 8192


def untrained(table: Tensor, tokens: Sequence[int]) -> list[int]:
    """Those of the tokens whose rows cannot be told from another's."""
    rows = table[list(tokens)].float()
    distances, lengths = [], []
    for part in table.split(_ROWS_AT_ONCE):
        distances.append(torch.cdist(rows, part.float()))
        lengths.append(part.float().norm(dim=1))
    nearest = torch.cat(distances, 1).topk(2, largest=False).values[:, 1]
    limit = _UNTRAINED_DISTANCE * torch.cat(lengths).median()
    return [token for token, distance in zip(tokens, nearest, strict=True) if distance < limit]


class TokenRows(nn.Module):
    """They take the place of some rows of one table. Calling it gives their difference from those."""

    tokens: Tensor
    original: Tensor

    def __init__(self, table: str, tokens: Iterable[int], width: int) -> None:
        super().__init__()
        self.table = table  # the name of its module in the language model
        self.ids = list(tokens)
        self.rows = nn.Parameter(torch.empty(len(self.ids), width))
        self.register_buffer("original", torch.empty(len(self.ids), width))
        self.register_buffer("tokens", torch.tensor(self.ids), persistent=False)

    def forward(self) -> Tensor:
        return self.rows - self.original.to(self.rows.dtype)

    def boosts(self, states: Tensor) -> Boosts:
        """What the rows add to their tokens' logits."""
        values = F.linear(states, self().to(states.dtype))
        return Boosts(self.tokens.expand_as(values), values)

    def after_embedding(self, layer: nn.Module, inputs: tuple[Tensor, ...], vectors: Tensor) -> Tensor:
        is_token = (inputs[0][..., None] == self.tokens).to(vectors.dtype)
        scale: Any = getattr(layer, "embed_scale", 1)  # Gemma's
        changed: Tensor = vectors + is_token @ self().to(vectors.dtype) * scale
        return changed

    def after_head(self, layer: nn.Module, inputs: tuple[Tensor, ...], logits: Tensor) -> Tensor:
        return logits.index_add(-1, self.tokens, self.boosts(inputs[0]).values.to(logits.dtype))
