"""The memory that a chat model's micro-batch takes, beside the weights."""

from collections.abc import Sequence

import torch

from edu_dist.models.base import TokenCost
from edu_dist.models.chat.row import ChatRow
from edu_dist.models.spec import Spec
from edu_dist.nn.losses import chunk_logits
from edu_dist.tokens.prefixes import pack

_FP32 = 4
# In the backward pass, a layer's gradients exist beside what it kept.
_WITH_GRADIENTS = 1.5
# A shared token's key and value, in each sequence that reads it, against all that a token of its own keeps.
_SHARED_TOKEN = 1 / 12


def tokens(rows: Sequence[ChatRow], packs: bool) -> int:
    """Those that are computed: with padding, or with what is shared counted once."""
    sequences = [transcript.ids for row in rows for transcript in row.sequences]
    if not packs:
        return len(sequences) * max(map(len, sequences), default=0)
    own = len(pack(sequences).branches) if len(sequences) > 1 else sum(map(len, sequences))
    return own + int(min(own / 2, _SHARED_TOKEN * (sum(map(len, sequences)) - own)))


def token_cost(spec: Spec, packs: bool, compute: torch.dtype, device: torch.device) -> TokenCost:
    assert spec.chat
    sizes, size = spec.backbone, compute.itemsize
    experts = getattr(spec.chat.config.get_text_config(), "num_experts_per_tok", None) or 1
    # A gated feed-forward block keeps four values of its own width, and attention eight of the model's. The two norms
    # keep two each, in fp32.
    layer = size * (4 * experts * sizes.inner_width + 8 * sizes.width) + _FP32 * 4 * sizes.width
    layers = sizes.layers  # that the backward pass goes through
    if experts == 1:
        layers = min(spec.chat.tuning.lora_layers or layers, layers)
    kept = (layers + _WITH_GRADIENTS - 1) * layer
    recomputed = sizes.layers * _FP32 * sizes.width + _WITH_GRADIENTS * layer
    widened = _FP32 * sizes.width * sizes.inner_width
    if packs:  # one chunk of logits: as computed, in fp32, and as gradients
        return TokenCost(kept, recomputed, widened + chunk_logits(device) * (_FP32 + 2 * size))
    logits = spec.vocabulary * (4 * _FP32 + 3 * size)  # all of them, and their copies on the way to the loss
    return TokenCost(kept + logits, recomputed + logits, widened + _FP32 * sizes.width * spec.vocabulary)
