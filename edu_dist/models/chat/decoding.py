"""A chat model's cached steps."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from edu_dist.models.base import Decoding
from edu_dist.models.chat.packed import PackedHead, packed_states
from edu_dist.nn.packed_lm import Packing
from edu_dist.nn.prompt_cache import PromptCache
from edu_dist.tokens.batch import Ids, to_device
from edu_dist.tokens.prefixes import pack

# Families and releases of transformers have several names for it.
_CACHE_NAMES = ("cache", "past_key_values", "cache_params")


def packed(lm: Any, head: PackedHead, prompts: Sequence[Ids], device: torch.device) -> Decoding:
    """What prompts begin with alike, such as a persona or a conversation's earlier turns, is read once."""
    shared = pack(prompts)
    owners = np.array(shared.rows)
    lengths = np.array([len(prompt) for prompt in prompts])
    ends = np.array([places[-1] for places in shared.places])
    text = to_device(shared.branches, device)
    sequences, prompt_lengths, last_places = (torch.from_numpy(x).to(device) for x in (owners, lengths, ends))
    cache = PromptCache(sequences, prompt_lengths, int(lengths.max()))
    prefilled = False

    def step(ids: Tensor) -> Tensor:
        nonlocal prefilled
        if not prefilled:  # a prompt needs no start marker
            prefilled = True
            return head(packed_states(lm, text.ids, text.positions, Packing(text, cache))[last_places])
        cache.advance()
        return head(packed_states(lm, ids, cache.positions, Packing(None, cache)))

    def reorder(rows: Tensor, contexts: Tensor | None) -> None:
        cache.reorder(rows, distinct=contexts is not None and len(contexts) == len(rows))  # one row for each context

    return Decoding(step, reorder)


def padded(lm: Any, prompts: Sequence[Ids], device: torch.device) -> Decoding:
    """As transformers generates: padded on the left, with its own cache."""
    rows = [torch.from_numpy(prompt) for prompt in prompts]
    grid = pad_sequence(rows, batch_first=True, padding_side="left").to(device)
    mask = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True, padding_side="left").to(device)
    accepted = signature(lm.forward).parameters
    attends = hasattr(lm.config.get_text_config(), "num_attention_heads")
    cache: dict[str, Any] = {}

    def step(ids: Tensor) -> Tensor:
        nonlocal mask
        if cache:
            mask = torch.cat([mask, torch.ones_like(ids)[:, None]], 1)
        inputs = ids[:, None] if cache else grid
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -inputs.shape[1] :]
        options = {"attention_mask": mask, "position_ids": positions, "logits_to_keep": 1}
        if cache and not attends:  # a recurrent model, such as Mamba, masks the prompt alone
            del options["attention_mask"]
        options = {name: value for name, value in options.items() if name in accepted}
        output = lm(input_ids=inputs, use_cache=True, **options, **cache)
        name = next(name for name in _CACHE_NAMES if name in output.keys())  # noqa: SIM118
        cache[name] = output[name]
        logits: Tensor = output.logits[:, -1]
        return logits

    def reorder(rows: Tensor, contexts: Tensor | None) -> None:
        nonlocal mask
        mask = mask[rows]
        for stored in cache.values():
            stored.reorder_cache(rows)

    return Decoding(step, reorder)


def with_one_end(logits: Tensor, end_tokens: Sequence[int]) -> Tensor:
    """A model may have several tokens that end a reply, and the search knows the first. It gets their best logit."""
    first, *others = end_tokens
    for token in others:
        logits[:, first] = torch.maximum(logits[:, first], logits[:, token])
        logits[:, token].fill_(-torch.inf)
    return logits
