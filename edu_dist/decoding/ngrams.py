"""N-gram blocking for a whole batch at once. Nothing here waits for the device."""

import torch
from torch import Tensor

PADDING = -1


def completions(generated: Tensor, source: Tensor, size: int, vocabulary: int) -> Tensor:
    """The next tokens with which a row of `generated` would end in an n-gram of its row of `source`.

    Both are `(rows, tokens)`, and `source` may end in `PADDING`. The result is a `(rows, vocabulary)` mask.
    """
    blocked = torch.zeros(len(generated), vocabulary + 1, dtype=torch.bool, device=generated.device)
    prefix_start = generated.shape[1] - (size - 1)
    if prefix_start >= 0 and source.shape[1] >= size:
        ngrams = source.unfold(1, size, 1)  # (rows, n-grams, size)
        last_tokens = ngrams[:, :, -1]
        matches = (ngrams[:, :, :-1] == generated[:, None, prefix_start:]).all(2) & (last_tokens != PADDING)
        blocked.scatter_(1, torch.where(matches, last_tokens, vocabulary), True)  # the rest go to a spare column
    return blocked[:, :vocabulary]
