"""Greedy search and sampling that give each token as it comes, where every row has a search of its own."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch

from edu_dist.config.search import Search
from edu_dist.decoding.rules import Rules
from edu_dist.decoding.search import refusing_nan, sampled
from edu_dist.models import Model
from edu_dist.tokens.batch import AnyRow
from edu_dist.tokens.tokenizer import Tokenizer


class Progress(NamedTuple):
    row: int
    reply: Sequence[int]  # so far, without its end token
    is_finished: bool


@torch.no_grad()
def stream(
    model: Model,
    tokenizer: Tokenizer,
    rows: Sequence[AnyRow],
    decoder: str,
    searches: Sequence[Search],
    is_wanted: Callable[[int], bool],
) -> Iterator[list[Progress]]:
    """One step for each item. The replies are those of `generate`; a row that is no longer wanted leaves the batch."""
    device = model.device
    rules = [Rules(model, tokenizer, [row], search) for row, search in zip(rows, searches, strict=True)]
    draws = [row.draw("tokens") for row in rows]
    replies: list[list[int]] = [[] for _ in rows]
    only_context = torch.zeros(1, dtype=torch.long, device=device)

    def choose(row: int, logits: torch.Tensor) -> int:
        scores = rules[row](torch.tensor([replies[row]], dtype=torch.long, device=device), logits[None], only_context)
        if not searches[row].do_sample:
            return int(scores.argmax())
        return int(sampled(scores, torch.from_numpy(draws[row].random_sample(1)).to(device)))

    decoding = refusing_nan(model.start_decoding(rows, decoder))
    active = list(range(len(rows)))
    latest = [tokenizer.markers.start] * len(rows)
    while True:
        progress = []
        for row, logits in zip(active, decoding.step(torch.tensor(latest, device=device)).float(), strict=True):
            token = choose(row, logits)
            if token != rules[row].end:
                replies[row].append(token)
            progress.append(
                Progress(row, replies[row], token == rules[row].end or len(replies[row]) >= rules[row].longest)
            )
        yield progress

        kept = [place for place, each in enumerate(progress) if not each.is_finished and is_wanted(each.row)]
        if not kept:
            return
        if len(kept) < len(active):
            places = torch.tensor(kept, device=device)
            decoding.reorder(places, places)
        active = [active[place] for place in kept]
        latest = [replies[row][-1] for row in active]
