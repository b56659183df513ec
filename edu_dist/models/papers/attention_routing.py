"""Attention routing (Zheng et al. 2020): Lost in Conversation, for data in which few responses use the persona.

A classifier reads the history, and gives α, the chance that the response will use the persona. The paper's sum is

    α · persona + (1 − α) · history + history + response so far

which is divided by three here, so that α = 1 gives Lost in Conversation's average.
"""

from collections.abc import Mapping
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn

from edu_dist.models.base import DIALOGUES, Output, Term
from edu_dist.models.papers.lic import Batch, LostInConversation
from edu_dist.models.spec import Spec
from edu_dist.nn.attention import Memory
from edu_dist.nn.basic import Linear
from edu_dist.nn.dropout import Dropouts
from edu_dist.tokens.batch import Row, to_grid

_ROUTER_LOSS_WEIGHT = 0.5


class AttentionRouting(LostInConversation):
    input_loss_weight = 0.2

    def __init__(self, spec: Spec, dropouts: Dropouts) -> None:
        super().__init__(spec, dropouts)
        width = spec.backbone.width
        self.router = nn.Sequential(Linear(width, width), nn.Tanh(), Linear(width, 1))

    def terms(self) -> dict[str, Term]:
        return super().terms() | {"router": Term(DIALOGUES, _ROUTER_LOSS_WEIGHT, entries=lambda row: 1)}

    def label(self, row: Row) -> float:
        """A response uses the persona if it repeats two of its tokens in a row."""
        return float(not set(pairwise(row.persona.tolist())).isdisjoint(pairwise(row.response.tolist())))

    def route(self, batch: Batch, history: Memory, weights: Mapping[str, float]) -> tuple[Tensor, Output]:
        real = history.layout.real[..., None]
        mean_state = (to_grid(history.states, history.layout) * real).sum(1) / real.sum(1)
        logits = self.router(mean_state)[:, 0].float()
        losses = F.binary_cross_entropy_with_logits(logits, batch.labels, reduction="none")
        return logits.sigmoid() / 3, Output(weights.get("router", 0.0) * losses.sum(), {"router": losses.detach()})
