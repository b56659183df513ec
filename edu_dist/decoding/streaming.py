"""Greedy search and sampling for replies that join and leave at any token. They are those of `generate`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from edu_dist.config.search import Search
from edu_dist.decoding.rules import Rules
from edu_dist.decoding.search import finite, sampled
from edu_dist.models.base import Decoding, Session
from edu_dist.tokens.batch import AnyRow

# It is given the tokens so far, without the end token, and whether those are all. It returns whether more are wanted.
Listener = Callable[[Sequence[int], bool], bool]


class Reply:
    """One in progress, with a search of its own."""

    def __init__(self, row: AnyRow, rules: Rules, search: Search, listener: Listener) -> None:
        self.row = row
        self.latest = rules.start
        self._tokens: list[int] = []
        self._rules = rules
        self._draws = row.draw("tokens") if search.do_sample else None
        self._listener = listener

    def extend(self, logits: Tensor) -> bool:
        """By one token. Returns whether it goes on."""
        generated = torch.tensor([self._tokens], dtype=torch.long, device=logits.device)
        scores = self._rules(generated, logits[None], generated.new_zeros(1))
        if self._draws:
            self.latest = int(sampled(scores, torch.from_numpy(self._draws.random_sample(1)).to(logits.device)))
        else:
            self.latest = int(scores.argmax())
        if self.latest != self._rules.end:
            self._tokens.append(self.latest)
        is_finished = self.latest == self._rules.end or len(self._tokens) >= self._rules.longest
        return self._listener(self._tokens, is_finished) and not is_finished


@dataclass
class _Group:
    decoding: Decoding
    replies: list[Reply]

    def latest(self, device: torch.device) -> Tensor:
        return torch.tensor([reply.latest for reply in self.replies], device=device)

    def extend(self, logits: Tensor) -> None:
        rows = zip(self.replies, finite(logits).float(), strict=True)
        kept = [place for place, (reply, own) in enumerate(rows) if reply.extend(own)]
        if 0 < len(kept) < len(self.replies):
            places = torch.tensor(kept, device=logits.device)
            self.decoding.reorder(places, places)
        self.replies = [self.replies[place] for place in kept]


class Stream:
    """Of one decoder of one model."""

    def __init__(self, session: Session, device: torch.device) -> None:
        self._session = session
        self._device = device
        self._groups: list[_Group] = []

    def __len__(self) -> int:
        return sum(len(group.replies) for group in self._groups)

    @torch.no_grad()
    def add(self, replies: Sequence[Reply]) -> None:
        """Reads their prompts, which gives each its first token."""
        for indices in self._session.groups([reply.row for reply in replies]):
            own = [replies[index] for index in indices]
            group = _Group(self._session.start([reply.row for reply in own]), own)
            group.extend(group.decoding.step(group.latest(self._device)))
            self._groups += [group] if group.replies else []

    @torch.no_grad()
    def step(self) -> None:
        """One more token for each. If that fails, all are dropped."""
        groups, self._groups = self._groups, []
        latest = [group.latest(self._device) for group in groups]
        for group, logits in zip(groups, self._session.step([each.decoding for each in groups], latest), strict=True):
            group.extend(logits)
        self._groups = [group for group in groups if group.replies]
