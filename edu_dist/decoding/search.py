"""Greedy search, sampling and beam search, batched and cached. No reply depends on the others in its batch."""

from collections.abc import Callable, Sequence
from itertools import takewhile

import numpy as np
import torch
from torch import Tensor

from edu_dist.common.errors import UserError
from edu_dist.config.search import Search
from edu_dist.decoding.rules import Rules
from edu_dist.models import Model
from edu_dist.models.base import Decoding
from edu_dist.tokens.batch import Row, to_device
from edu_dist.tokens.tokenizer import Tokenizer

Reply = list[int]  # without its end token
Agree = Callable[[Tensor], Tensor]


@torch.no_grad()
def generate(
    model: Model, tokenizer: Tokenizer, rows: Sequence[Row], decoder: str, search: Search, agree: Agree = torch.clone
) -> list[list[Reply]]:
    """Each row's replies, the best first. Without beams, each step's tokens pass through `agree`."""
    # Each sample, and each draw of z, is a search of its own.
    copies = search.num_return_sequences if search.do_sample or model.latent else 1
    if search.num_return_sequences > copies * search.num_beams:
        raise UserError("for several replies, sample, or set num_beams to at least num_return_sequences.")
    rows = [row._replace(seed=(search.seed * 65_537 + copy) % 2**32) for row in rows for copy in range(copies)]
    drafter = model.decoders[decoder].rewrites
    rules, decoding = Rules(model, tokenizer, rows, search), model.start_decoding(rows, drafter or decoder)
    if search.num_beams > 1:
        beams = _beam_search(decoding, rules, len(rows), search, model.device)
        found = [best[: search.num_return_sequences // copies] for best in beams]
    else:
        found = [[reply] for reply in _token_by_token(decoding, rules, rows, search.do_sample, model.device, agree)]
    if drafter:
        found = _rewritten(model, rules, rows, found)
    return [[reply for best in found[row : row + copies] for reply in best] for row in range(0, len(rows), copies)]


def _token_by_token(
    decoding: Decoding, rules: Rules, rows: Sequence[Row], sample: bool, device: torch.device, agree: Agree
) -> list[Reply]:
    replies: list[Reply] = [[] for _ in rows]
    live = torch.arange(len(rows), device=device)
    said = torch.full((len(rows), 1), rules.start, device=device)
    if sample:
        draws = torch.from_numpy(np.stack([row.draw("tokens").random_sample(rules.longest) for row in rows])).to(device)
    for position in range(rules.longest):
        scores = rules(said[:, 1:], decoding.step(said[:, -1]).float(), live)
        chosen = agree(_sampled(scores, draws[live, position]) if sample else scores.argmax(1))
        said = torch.cat([said, chosen[:, None]], 1)
        going = (chosen != rules.end).nonzero()[:, 0]
        if len(going) < len(live):
            live, said = live[going], said[going]
            if not len(going):
                break
            decoding.keep(going, going)
        for row, token in zip(live.tolist(), said[:, -1].tolist(), strict=True):
            replies[row].append(token)
    return replies


def _sampled(scores: Tensor, uniform: Tensor) -> Tensor:
    cumulative = scores.softmax(1).cumsum(1, dtype=torch.float64)
    return torch.searchsorted(cumulative, (uniform * cumulative[:, -1])[:, None], right=True)[:, 0]


def _beam_search(
    decoding: Decoding, rules: Rules, contexts: int, search: Search, device: torch.device
) -> list[list[Reply]]:
    """As transformers searches: a context is done once no open beam, at its present length, beats its finished ones."""
    width = search.num_beams
    finished: list[list[tuple[float, Reply]]] = [[] for _ in range(contexts)]
    # The device scores and ranks the candidates. The few best come to the host, which keeps the books.
    live = torch.arange(contexts)
    said = torch.full((contexts, 1), rules.start)  # (live contexts × beams, tokens)
    totals = torch.zeros(contexts, 1)  # (live contexts, beams)
    for length in range(1, rules.longest + 1):
        on_device = to_device(said, device)
        scores = decoding.step(on_device[:, -1]).log_softmax(1, dtype=torch.float32)
        scores = rules(on_device[:, 1:], scores, to_device(live, device))
        vocabulary, beams = scores.shape[1], totals.shape[1]
        scores = scores.add_(to_device(totals, device).view(-1, 1)).view(len(live), -1)
        # Twice the width, so that enough are left if every beam ends here.
        totals, places = (best.cpu() for best in scores.topk(min(2 * width, beams * vocabulary)))
        tokens = places % vocabulary
        parents = places // vocabulary + beams * torch.arange(len(live))[:, None]

        divisor, ends = length**search.length_penalty, tokens == rules.end
        closing = (ends | (length == rules.longest)) & totals.isfinite()
        for index, rank in closing[:, :width].nonzero().tolist():
            reply = said[parents[index, rank], 1:].tolist() + ([] if ends[index, rank] else [int(tokens[index, rank])])
            finished[live[index]].append((float(totals[index, rank]) / divisor, reply))
        totals, order = totals.masked_fill(ends, -torch.inf).topk(min(width, totals.shape[1]))
        tokens, parents = tokens.gather(1, order), parents.gather(1, order)

        going = []
        for index, (context, best_open) in enumerate(zip(live.tolist(), totals[:, 0].tolist(), strict=True)):
            kept = finished[context] = sorted(finished[context], key=lambda each: -each[0])[:width]
            if best_open / divisor > (kept[-1][0] if len(kept) == width else -torch.inf):
                going.append(index)
        if not going or length == rules.longest:
            break
        kept_rows = parents[going].flatten()
        kept_contexts = to_device(torch.tensor(going), device) if len(going) < len(live) else None
        decoding.keep(to_device(kept_rows, device), kept_contexts)
        said = torch.cat([said[kept_rows], tokens[going].view(-1, 1)], 1)
        totals, live = totals[going], live[going]
    return [[reply for _, reply in kept] or [[]] for kept in finished]


def _rewritten(model: Model, rules: Rules, rows: Sequence[Row], found: list[list[Reply]]) -> list[list[Reply]]:
    pairs = zip(rows, found, strict=True)
    drafts = [row._replace(response=np.array(draft, np.int64)) for row, best in pairs for draft in best]
    tokens = rules.speakable(model.rewrite(drafts)).argmax(1).split([len(draft.response) + 1 for draft in drafts])
    replies = (list(takewhile(rules.end.__ne__, ids.tolist())) for ids in tokens)
    return [[next(replies) for _ in best] for best in found]
