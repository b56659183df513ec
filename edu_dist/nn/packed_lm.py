"""Our packed attention inside transformers' own language models, through its `AttentionInterface`.

The model is given one long row, `(1, tokens)`. transformers builds no mask for an attention function that it does not
know, and passes extra keyword arguments on to it: `packing` says where each sequence lies.
"""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from edu_dist.nn import flash, padded
from edu_dist.nn.buckets import Buckets
from edu_dist.nn.prompt_cache import PromptCache
from edu_dist.nn.serving_cache import Past, Prefill, ServingCache
from edu_dist.tokens.prefixes import Branches

ATTENTION = "edu_dist"
# What some families ask of attention and ours lacks: a cap on the scores, attention sinks, a bias by position.
_NOT_SUPPORTED = ("softcap", "s_aux", "position_bias", "alibi")
# With more keys than this for each token, as with a sequence for each reply, they are gathered again in the backward
# pass. Kept, they would take more memory than all the other activations.
_MOST_KEYS_KEPT = 6


@dataclass
class Packing:
    text: Branches | None  # None in a step of decoding, where each row has one token
    cache: PromptCache | Prefill | ServingCache | None = None
    past: Past | None = None  # of the tokens before those of `text`, which is then one sequence
    # What the layers asked for, by which a model is judged fit for packing.
    windows: dict[nn.Module, int | None] = field(default_factory=dict)
    unsupported: set[str] = field(default_factory=set)

    @cached_property
    def buckets(self) -> Buckets:
        assert self.text
        return Buckets(self.text.own, self.text.whole, self.text.ids.device)


def register() -> None:
    from transformers import AttentionInterface

    AttentionInterface.register(ATTENTION, _attention)


def _attention(
    layer: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    packing: Packing,
    dropout: float = 0.0,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    """From `(1, heads, tokens, head width)` to `(1, tokens, heads, head width)`."""
    packing.windows[layer] = sliding_window
    packing.unsupported.update(name for name in _NOT_SUPPORTED if options.get(name) is not None)
    if attention_mask is not None:
        packing.unsupported.add("attention_mask")

    # Under autocast, rotary embeddings leave queries and keys in fp32.
    q, k, v = (x[0].transpose(0, 1).to(value.dtype) for x in (query, key, value))
    usual_scaling = q.shape[-1] ** -0.5
    if scaling is not None and scaling != usual_scaling:
        q = q * (scaling / usual_scaling)

    text, cache = packing.text, packing.cache
    if text is None:
        assert isinstance(cache, PromptCache | ServingCache)
        return cache.attend(layer, q, k, v, sliding_window)[None], None
    if packing.past:
        k, v = (torch.cat([earlier, own]) for earlier, own in zip(packing.past[layer], (k, v), strict=True))
    if isinstance(cache, PromptCache | Prefill):
        cache.prefill(layer, text.gathered(k), text.gathered(v), text.whole)
    attention = partial(_attend_in_rows, packing=packing, window=sliding_window, rate=dropout)
    if torch.is_grad_enabled() and len(text.whole.slots) > _MOST_KEYS_KEPT * len(text):
        attention = partial(checkpoint, attention, use_reentrant=False)
    return attention(q, k, v)[None], None


def _attend_in_rows(q: Tensor, k: Tensor, v: Tensor, packing: Packing, window: int | None, rate: float) -> Tensor:
    """Each row's own tokens attend to its prefix, and causally to one another."""
    text = packing.text
    assert text
    k, v = text.gathered(k), text.gathered(v)
    if text.sources is not None and not rate and padded.suits_plain_products(q, text.own, text.whole):
        return padded.attend_by_plain_products(q, k, v, text.own, text.whole, window)
    if (group := q.shape[1] // k.shape[1]) > 1:  # grouped-query attention
        k, v = (x[:, :, None].expand(-1, -1, group, -1).flatten(1, 2) for x in (k, v))
    if window is not None and text.whole.longest <= window:
        window = None
    if window is None and flash.is_enabled(q) and v.shape[-1] == q.shape[-1]:
        return flash.attend(q, k, v, text.own, text.whole, True, rate)
    if not padded.suits_single_rows(q):
        return packing.buckets.attend(q, k, v, rate, window)
    if window is None and text.sources is None:
        return padded.attend(q, k, v, text.own, text.whole, True, rate)
    return padded.attend_at_end(q, k, v, text.own, text.whole, rate, window)
