"""The loss that keeps a mixture of experts from sending all tokens to a few of them.

It is transformers' own, taken for each sequence by itself: over a micro-batch, it would change with the batch's split.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def coefficient(config: Any) -> float:
    """The backbone's own. Other models, and mixtures that are balanced in another way, have none."""
    text_config = config.get_text_config()
    has_router = getattr(text_config, "num_experts_per_tok", None)
    return float(getattr(text_config, "router_aux_loss_coef", None) or 0) if has_router else 0.0


def losses(router_logits: Sequence[Tensor], places: Tensor, lengths: Sequence[int], config: Any) -> Tensor:
    """For each sequence. Each layer's logits are `(tokens, experts)`; `places` has the sequences' tokens in turn."""
    probabilities = torch.stack([logits[places] for logits in router_logits]).float().softmax(2)
    chosen = probabilities.topk(config.get_text_config().num_experts_per_tok).indices
    routed = torch.zeros_like(probabilities).scatter_(2, chosen, 1.0)
    experts = probabilities.shape[2]
    sequences = zip(routed.mean(0).split(list(lengths)), probabilities.mean(0).split(list(lengths)), strict=True)
    return torch.stack([experts * (share.mean(0) * mass.mean(0)).sum() for share, mass in sequences])
