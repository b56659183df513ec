"""Greedy search, sampling and beam search, batched and cached. No reply depends on the others in its batch."""

from collections.abc import Callable, Sequence
from itertools import chain, takewhile
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edu_dist.common.errors import UserError, is_out_of_memory
from edu_dist.common.iterables import batched
from edu_dist.config.search import Search
from edu_dist.decoding.rules import Rules
from edu_dist.models import Model
from edu_dist.models.base import Decoding
from edu_dist.models.truncation import Truncation
from edu_dist.nn.device_memory import release_unused
from edu_dist.tokens.batch import AnyRow, to_device
from edu_dist.tokens.tokenizer import Tokenizer

TokenIds = list[int]  # of one reply, without its end token
Agree = Callable[[Tensor], Tensor]


class _Hypothesis(NamedTuple):
    score: float
    reply: TokenIds


@torch.no_grad()
def generate(
    model: Model,
    tokenizer: Tokenizer,
    rows: Sequence[AnyRow],
    decoder: str,
    search: Search,
    agree: Agree | None = None,
    truncation: Truncation | None = None,
) -> list[list[TokenIds]]:
    """Each row's replies, the best first.

    Without beams, each step's tokens pass through `agree`, with which ranks that decode in step can stay equal.
    Without `agree`, a batch that runs out of memory is searched in parts.
    `truncation` is the one that made the rows, if that is not the model's own.
    """
    # Each sample, and each draw of z, is a search of its own, on a copy of the row with its own seed.
    copies = search.num_return_sequences if search.do_sample or model.latent else 1
    if search.num_return_sequences > copies * search.num_beams:
        raise UserError("for several replies, sample, or set num_beams to at least num_return_sequences.")
    rows = seeded_copies(rows, search, copies)

    def search_together(part: Sequence[AnyRow]) -> list[list[TokenIds]]:
        drafter = model.decoders[decoder].rewrites
        rules = Rules(model, tokenizer, part, search, truncation or model.truncation)
        decoding = refusing_nan(model.start_decoding(part, drafter or decoder))
        if search.num_beams > 1:
            beams = _beam_search(decoding, rules, len(part), search, model.device)
            found = [best_first[: search.num_return_sequences // copies] for best_first in beams]
        else:
            replies = _token_by_token(decoding, rules, part, search.do_sample, model.device, agree or torch.clone)
            found = [[reply] for reply in replies]
        return _rewritten(model, rules, part, found) if drafter else found

    found = search_together(rows) if agree else _in_parts_that_fit(search_together, rows)
    return [list(chain.from_iterable(of_one_row)) for of_one_row in batched(found, copies)]


def _in_parts_that_fit(
    search_together: Callable[[Sequence[AnyRow]], list[list[TokenIds]]], rows: Sequence[AnyRow]
) -> list[list[TokenIds]]:
    """All at once, if the device has the memory. Each time that it runs out, the parts are halved."""
    found: list[list[TokenIds]] = []
    size = len(rows)
    while part := rows[len(found) : len(found) + size]:
        try:
            found += search_together(part)
            continue
        except RuntimeError as error:
            if len(part) == 1 or not is_out_of_memory(error):
                raise
        release_unused()  # only now, since the error held on to the search's tensors
        size = (len(part) + 1) // 2
    return found


def refusing_nan(decoding: Decoding) -> Decoding:
    return Decoding(lambda tokens: finite(decoding.step(tokens)), decoding.reorder)


def finite(logits: Tensor) -> Tensor:
    """With NaN for logits, a search would pick the first token, and give an empty or senseless reply."""
    if not logits.amax(1).isfinite().all():
        raise UserError("the model gives logits that are not finite: its weights are damaged, or overflow.")
    return logits


def seeded_copies(rows: Sequence[AnyRow], search: Search, copies: int) -> list[AnyRow]:
    seed = search.draw_seed()
    return [row._replace(seed=(seed * 65_537 + copy) % 2**32) for row in rows for copy in range(copies)]


def _token_by_token(
    decoding: Decoding, rules: Rules, rows: Sequence[AnyRow], sample: bool, device: torch.device, agree: Agree
) -> list[TokenIds]:
    replies: list[TokenIds] = [[] for _ in rows]
    active = torch.arange(len(rows), device=device)
    generated = torch.full((len(rows), 1), rules.start, device=device)
    if sample:
        draws = torch.from_numpy(np.stack([row.draw("tokens").random_sample(rules.longest) for row in rows])).to(device)
    for position in range(rules.longest):
        scores = rules(generated[:, 1:], decoding.step(generated[:, -1]).float(), active)
        chosen = agree(sampled(scores, draws[active, position]) if sample else scores.argmax(1))
        generated = torch.cat([generated, chosen[:, None]], 1)
        unfinished = (chosen != rules.end).nonzero()[:, 0]
        if len(unfinished) < len(active):
            active = active[unfinished]
            generated = generated[unfinished]
            if not len(unfinished):
                break
            decoding.reorder(unfinished, unfinished)
        for row, token in zip(active.tolist(), generated[:, -1].tolist(), strict=True):
            replies[row].append(token)
    return replies


def sampled(scores: Tensor, uniform: Tensor) -> Tensor:
    cumulative = scores.softmax(1).cumsum(1, dtype=torch.float64)
    return torch.searchsorted(cumulative, (uniform * cumulative[:, -1])[:, None], right=True)[:, 0]


def _beam_search(
    decoding: Decoding, rules: Rules, contexts: int, search: Search, device: torch.device
) -> list[list[TokenIds]]:
    """As transformers searches: a context is done once no open beam, at its present length, beats its finished ones."""
    width = search.num_beams
    finished: list[list[_Hypothesis]] = [[] for _ in range(contexts)]
    # The device scores and ranks the candidates. The few best come to the host, which keeps the books.
    active = torch.arange(contexts)
    generated = torch.full((contexts, 1), rules.start)  # (active contexts × beams, tokens)
    totals = torch.zeros(contexts, 1)  # (active contexts, beams)
    for length in range(1, rules.longest + 1):
        on_device = to_device(generated, device)
        scores = decoding.step(on_device[:, -1]).log_softmax(1, dtype=torch.float32)
        scores = rules(on_device[:, 1:], scores, to_device(active, device))
        vocabulary = scores.shape[1]
        beams = totals.shape[1]
        scores = scores.add_(to_device(totals, device).view(-1, 1)).view(len(active), -1)
        # Twice the width, so that enough are left if every beam ends here.
        totals, places = (best.cpu() for best in scores.topk(min(2 * width, beams * vocabulary)))
        tokens = places % vocabulary
        parents = places // vocabulary + beams * torch.arange(len(active))[:, None]

        divisor = length**search.length_penalty
        ends = tokens == rules.end
        closing = (ends | (length == rules.longest)) & totals.isfinite()
        for index, rank in closing[:, :width].nonzero().tolist():
            reply = generated[parents[index, rank], 1:].tolist()
            if not ends[index, rank]:  # it is closed by the length limit
                reply.append(int(tokens[index, rank]))
            finished[active[index]].append(_Hypothesis(float(totals[index, rank]) / divisor, reply))
        totals, order = totals.masked_fill(ends, -torch.inf).topk(min(width, totals.shape[1]))
        tokens = tokens.gather(1, order)
        parents = parents.gather(1, order)

        unfinished = []
        for index, (context, best_open) in enumerate(zip(active.tolist(), totals[:, 0].tolist(), strict=True)):
            finished[context].sort(key=lambda hypothesis: -hypothesis.score)
            del finished[context][width:]
            score_to_beat = finished[context][-1].score if len(finished[context]) == width else -torch.inf
            if best_open / divisor > score_to_beat:
                unfinished.append(index)
        if not unfinished or length == rules.longest:
            break
        kept_rows = parents[unfinished].flatten()
        kept_contexts = to_device(torch.tensor(unfinished), device) if len(unfinished) < len(active) else None
        decoding.reorder(to_device(kept_rows, device), kept_contexts)
        generated = torch.cat([generated[kept_rows], tokens[unfinished].view(-1, 1)], 1)
        totals = totals[unfinished]
        active = active[unfinished]
    return [[reply for _, reply in kept] or [[]] for kept in finished]


def _rewritten(model: Model, rules: Rules, rows: Sequence[AnyRow], found: list[list[TokenIds]]) -> list[list[TokenIds]]:
    pairs = zip(rows, found, strict=True)
    drafts = [row._replace(response=np.array(draft, np.int64)) for row, best in pairs for draft in best]
    logits = rules.suppress_special_tokens(model.rewrite(drafts))
    tokens = logits.argmax(1).split([len(draft.response) + 1 for draft in drafts])
    replies = (list(takewhile(lambda token: token != rules.end, ids.tolist())) for ids in tokens)
    return [[next(replies) for _ in best] for best in found]
