"""Greedy decoding."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import torch
from torch import Tensor

from edu_dist.batch import Row
from edu_dist.bundle import Bundle


@torch.inference_mode()
def greedy(bundle: Bundle, rows: Sequence[Row]) -> list[list[int]]:
    """Each row's reply, without its end token."""
    model, markers = bundle.model, bundle.tokenizer.markers
    unspeakable = torch.tensor(sorted(bundle.tokenizer.special_ids - {markers.end}), dtype=torch.long)

    def choose(logits: Tensor) -> Tensor:
        return logits.index_fill(1, unspeakable.to(logits.device), -torch.inf).argmax(1)

    def until_end(ids: Tensor) -> list[int]:
        return list(takewhile(markers.end.__ne__, ids.tolist()))

    step = model.start_decoding(rows, bundle.provenance.replier)
    chosen = [torch.full((len(rows),), markers.start, device=model.device)]
    ended = torch.zeros_like(chosen[0], dtype=torch.bool)
    while len(chosen) < model.framing.response_cap and not ended.all():
        chosen.append(choose(step(chosen[-1])))
        ended |= chosen[-1] == markers.end
    replies = [until_end(ids) for ids in torch.stack(chosen[1:], 1)]

    if len(bundle.provenance.trained_decoders) > 1:
        drafts = [row._replace(response=np.array(reply, np.int64)) for row, reply in zip(rows, replies, strict=True)]
        if (logits := model.rewrite(drafts)) is not None:
            replies = [until_end(ids) for ids in choose(logits).split([len(reply) + 1 for reply in replies])]
    return replies
