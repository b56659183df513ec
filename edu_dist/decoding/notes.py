"""Decoding for a model that writes a hidden note first. The search's settings are meant for the reply alone."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor

from edu_dist.tokens.notes import LAST_CLOSING_PLACE, MOST_TOKENS, NoteMarkers

# Applies the search's rules. It is given one row's tokens after its note, that row's scores, and its number.
ReplyRules = Callable[[Tensor, Tensor, int], Tensor]


class NoteRules:
    def __init__(self, markers: NoteMarkers, end: int, longest_reply: int) -> None:
        self._markers = markers
        self._end = end
        self._longest_reply = longest_reply

    def __call__(self, generated: Tensor, scores: Tensor, of_reply: ReplyRules) -> Tensor:
        """Each row is at another place of its note or reply, so they are taken one by one. Overwrites `scores`."""
        for row, ids in enumerate(generated.tolist()):
            own = scores[row : row + 1]
            start = self._markers.note_length(ids)
            if start > len(ids) or (not ids and int(own.argmax()) == self._markers.opens):
                _allow_only(own, self._next_of_note(ids, own))
            elif len(ids) - start >= self._longest_reply:
                _allow_only(own, self._end)
            else:
                own[:, [self._markers.opens, self._markers.closes]] = -torch.inf
                if start == MOST_TOKENS:
                    own[:, _resuming(ids[:start], ids[start:])] = -torch.inf
                own.copy_(of_reply(generated[row : row + 1, start:], own, row))
        return scores

    def _next_of_note(self, ids: list[int], scores: Tensor) -> int:
        """The likeliest token: a note that is sampled, or kept from quoting the persona, looks up the wrong fact."""
        if len(ids) == LAST_CLOSING_PLACE and self._markers.closes not in ids:
            return self._markers.closes
        scores[:, self._end] = -torch.inf
        return int(scores.argmax())


def _resuming(note: list[int], reply: list[int]) -> list[int]:
    """The next tokens that would repeat a note which was cut off. A model goes on with such a note, in the open."""
    if not reply:
        return note
    return [second for first, second in pairwise(note) if first == reply[-1]]


def _allow_only(scores: Tensor, token: int) -> None:
    """It gets a log-probability of 0, so a beam's score is that of its reply."""
    scores.fill_(-torch.inf)
    scores[:, token] = 0
