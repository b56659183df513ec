"""The terms for a chosen and a rejected reply to one prompt.

margin = [log p(chosen) − log p(rejected)] − [the same under the model at step 0]

DPO (Rafailov et al. 2023)    −log σ(β · margin), for each pair
unlikelihood                  −log(1 − p), for each token of the rejected reply: the paper's equation 18
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from edu_dist.config.schema import Loss
from edu_dist.models.base import DIALOGUES, MARGIN, PREFERENCE_ACCURACY, PREFERENCE_LOSS, Term
from edu_dist.models.chat.row import ChatRow

CHOSEN, REJECTED = "nll_chosen", "rejected"
# In nats. A smaller margin is a tie, so that rounding, which differs with the batch, decides no pair.
_TIE = 1e-3


@dataclass(frozen=True)
class Pairs:
    """Those of a batch."""

    chosen_lengths: Sequence[int]  # in targets
    rejected_lengths: Sequence[int]
    reference_margins: Tensor

    @classmethod
    def of(cls, rows: Sequence[ChatRow]) -> "Pairs":
        pairs = [row for row in rows if row.rejected]
        margins = torch.tensor([row.reference_margin for row in pairs], dtype=torch.float32)
        return cls(list(map(_chosen_length, pairs)), list(map(_rejected_length, pairs)), margins)

    def __len__(self) -> int:
        return len(self.chosen_lengths)


def terms(loss: Loss) -> dict[str, Term]:
    if not loss.preference:
        return {}
    loss_entries = _pair_count if loss.preference == "dpo" else _rejected_length
    return {
        CHOSEN: Term(DIALOGUES, loss.chosen_weight, _chosen_length),
        PREFERENCE_LOSS: Term(DIALOGUES, loss.preference_weight, loss_entries),
        PREFERENCE_ACCURACY: Term(DIALOGUES, 0.0, _pair_count),  # it is only logged
    }


def entries(pairs: Pairs, chosen: Tensor, rejected: Tensor, loss: Loss) -> dict[str, Tensor]:
    """`chosen` and `rejected` are the losses of those replies' tokens, as the head gave them."""
    if not len(pairs):
        return dict.fromkeys([MARGIN, PREFERENCE_ACCURACY, PREFERENCE_LOSS], chosen)
    rejected_nll = _nll_from_unlikelihood(rejected) if loss.preference == "unlikelihood" else rejected
    own_margins = _sums(rejected_nll, pairs.rejected_lengths) - _sums(chosen, pairs.chosen_lengths)
    margins = own_margins - pairs.reference_margins
    return {
        MARGIN: margins,
        PREFERENCE_ACCURACY: torch.where(margins.abs() < _TIE, 0.5, (margins > 0).float()),
        PREFERENCE_LOSS: rejected if loss.preference == "unlikelihood" else -F.logsigmoid(loss.dpo_beta * margins),
    }


def _sums(token_losses: Tensor, lengths: Sequence[int]) -> Tensor:
    return torch.stack([own.sum() for own in token_losses.split(list(lengths))])


def _nll_from_unlikelihood(losses: Tensor) -> Tensor:
    """−log p, from −log(1 − p)."""
    probabilities = -torch.expm1(-losses)
    return -probabilities.clamp(min=torch.finfo(losses.dtype).tiny).log()


def _pair_count(row: ChatRow) -> int:
    return int(row.rejected is not None)


def _chosen_length(row: ChatRow) -> int:
    return int(row.transcripts[-1].scored.sum()) if row.rejected else 0


def _rejected_length(row: ChatRow) -> int:
    return int(row.rejected.scored.sum()) if row.rejected else 0
