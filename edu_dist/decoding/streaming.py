"""Greedy search and sampling for replies that join and leave at any token. They are those of `generate`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from edu_dist.config.search import Search
from edu_dist.decoding.rules import Rules
from edu_dist.decoding.search import finite, sampled
from edu_dist.models.base import Decoding, Session
from edu_dist.tokens.batch import AnyRow, to_device

# It is given the tokens so far, without the end token, and whether those are all. It returns whether more are wanted.
Listener = Callable[[Sequence[int], bool], bool]


class Reply:
    """One in progress, with a search of its own."""

    def __init__(self, row: AnyRow, rules: Rules, search: Search, listener: Listener) -> None:
        self.row = row
        self.latest = rules.start
        self.most_tokens = rules.longest
        self._tokens: list[int] = []
        self._rules = rules
        self._draws = row.draw("tokens") if search.do_sample else None
        self._listener = listener

    def choose(self, logits: Tensor) -> Tensor:
        """The next token, `(1,)`. It stays on the device, for which nothing here waits."""
        generated = to_device(torch.tensor([self._tokens], dtype=torch.long), logits.device)
        scores = self._rules(generated, logits[None], generated.new_zeros(1))
        if not self._draws:
            return scores.argmax(1)
        return sampled(scores, to_device(torch.from_numpy(self._draws.random_sample(1)), logits.device))

    def extend(self, token: int) -> bool:
        """Returns whether more tokens are to follow."""
        self.latest = token
        if self.latest != self._rules.end:
            self._tokens.append(self.latest)
        is_finished = self.latest == self._rules.end or len(self._tokens) >= self._rules.longest
        return self._listener(self._tokens, is_finished) and not is_finished


@dataclass
class _Group:
    decoding: Decoding
    replies: list[Reply]

    def extend(self, tokens: Sequence[int], device: torch.device) -> None:
        rows = zip(self.replies, tokens, strict=True)
        kept = [place for place, (reply, token) in enumerate(rows) if reply.extend(token)]
        if 0 < len(kept) < len(self.replies):
            places = to_device(torch.tensor(kept), device)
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
            (start_tokens,) = self._latest([group])
            self._groups += self._extended([group], [group.decoding.step(start_tokens)])

    @torch.no_grad()
    def step(self) -> None:
        """One more token for each. If that fails, all are dropped."""
        groups, self._groups = self._groups, []
        logits = self._session.step([group.decoding for group in groups], self._latest(groups))
        self._groups = self._extended(groups, logits)

    def _latest(self, groups: Sequence[_Group]) -> Sequence[Tensor]:
        tokens = torch.tensor([reply.latest for group in groups for reply in group.replies])
        return to_device(tokens, self._device).split([len(group.replies) for group in groups])

    def _extended(self, groups: Sequence[_Group], logits: Sequence[Tensor]) -> list[_Group]:
        """Those that have replies left. The host waits for the device twice, however many replies there are."""
        replies = [reply for group in groups for reply in group.replies]
        rows = zip(replies, finite(torch.cat(list(logits))).float(), strict=True)
        tokens = iter(torch.cat([reply.choose(own) for reply, own in rows]).tolist())
        for group in groups:
            group.extend([next(tokens) for _ in group.replies], self._device)
        return [group for group in groups if group.replies]
