"""What may come next: lengths, blocked n-grams, and transformers' logits processors."""

from collections.abc import Callable, Sequence
from importlib import import_module

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from edu_dist.config.search import Search
from edu_dist.decoding import ngrams
from edu_dist.decoding.notes import NoteRules
from edu_dist.models import Model
from edu_dist.models.truncation import Truncation
from edu_dist.tokens import notes
from edu_dist.tokens.batch import AnyRow
from edu_dist.tokens.tokenizer import Tokenizer

Processor = Callable[[Tensor, Tensor], Tensor]
# Beyond these factors, and their inverses, no choice changes any more, and the logits would overflow.
_MOST_TEMPERATURE, _MOST_PENALTY = 1e20, 1e10


class Rules:
    def __init__(
        self, model: Model, tokenizer: Tokenizer, rows: Sequence[AnyRow], search: Search, truncation: Truncation
    ) -> None:
        self.end, self.start = tokenizer.markers.end, tokenizer.markers.start
        asked = search.max_new_tokens or max(truncation.max_response_tokens - 1, search.min_new_tokens)
        self._notes = tokenizer.note_markers and NoteRules(tokenizer.note_markers, self.end, asked)
        self.longest = min(asked + (notes.MOST_TOKENS if self._notes else 0), truncation.longest_reply)
        self._shortest = search.min_new_tokens
        self._special_ids = torch.tensor(sorted(tokenizer.special_ids - {self.end}), dtype=torch.long).to(model.device)
        self._warpers = _warpers(search) if search.do_sample else []
        penalty = _clamped(search.repetition_penalty, _MOST_PENALTY)
        self._penalise = _processor("RepetitionPenaltyLogitsProcessor", penalty) if penalty != 1 else None
        self._frequency_penalty, self._presence_penalty = search.frequency_penalty, search.presence_penalty
        self._ngram_size, self._context_ngram_size = search.no_repeat_ngram_size, search.encoder_no_repeat_ngram_size
        if self._context_ngram_size:
            ids = [torch.from_numpy(truncation.context_ids(row)).long() for row in rows]
            self._context_ids = pad_sequence(ids, batch_first=True, padding_value=ngrams.PADDING).to(model.device)

    def suppress_special_tokens(self, scores: Tensor) -> Tensor:
        return scores.index_fill_(1, self._special_ids, -torch.inf)

    def __call__(self, generated: Tensor, scores: Tensor, contexts: Tensor) -> Tensor:
        """`generated` is `(rows, tokens so far)`. Each of `contexts` has equally many rows. Overwrites `scores`."""
        scores = self.suppress_special_tokens(scores)
        if not self._notes:
            return self._of_replies(generated, scores, contexts)
        of_rows = contexts.repeat_interleave(len(generated) // len(contexts))[:, None]
        return self._notes(generated, scores, lambda reply, own, row: self._of_replies(reply, own, of_rows[row]))

    def _of_replies(self, generated: Tensor, scores: Tensor, contexts: Tensor) -> Tensor:
        if generated.shape[1] < self._shortest:
            scores[:, self.end].fill_(-torch.inf)
        if self._penalise and generated.shape[1]:
            scores = self._penalise(generated, scores)
        if self._frequency_penalty or self._presence_penalty:
            counts = torch.zeros_like(scores).scatter_add_(1, generated, torch.ones_like(generated, dtype=scores.dtype))
            scores -= self._frequency_penalty * counts + self._presence_penalty * (counts > 0)
        if self._ngram_size:
            scores.masked_fill_(ngrams.completions(generated, generated, self._ngram_size, scores.shape[1]), -torch.inf)
        if self._context_ngram_size:
            source = self._context_ids[contexts].repeat_interleave(len(generated) // len(contexts), 0)
            blocked = ngrams.completions(generated, source, self._context_ngram_size, scores.shape[1])
            blocked[:, self.end].fill_(False)  # a context's separator may be the end token too
            scores.masked_fill_(blocked, -torch.inf)
        for processor in self._warpers:
            scores = processor(generated, scores)
        return scores


def _warpers(search: Search) -> list[Processor]:
    """Those that shape sampling."""
    wanted = {
        "TemperatureLogitsWarper": search.temperature != 1 and _clamped(search.temperature, _MOST_TEMPERATURE),
        "TopKLogitsWarper": search.top_k,
        "TopPLogitsWarper": search.top_p != 1 and search.top_p,
        "MinPLogitsWarper": search.min_p,
    }
    return [_processor(name, value) for name, value in wanted.items() if value]


def _processor(name: str, value: float) -> Processor:
    """Imported only here, since a plain search needs no transformers."""
    processor: Processor = getattr(import_module("transformers"), name)(value)
    return processor


def _clamped(factor: float, most: float) -> float:
    return min(max(factor, 1 / most), most)
