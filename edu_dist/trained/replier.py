"""From examples to replies as text."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from edu_dist.common.console import Progress, warn
from edu_dist.common.errors import UserError
from edu_dist.common.iterables import batched
from edu_dist.config.search import Search
from edu_dist.corpora.examples import Example
from edu_dist.decoding.search import generate
from edu_dist.trained.bundle import Bundle
from edu_dist.trained.checking import Checked, Listener, checked
from edu_dist.trained.judge import KEEPS, Judge

# The paper's table 13.
RERANKING = {"num_beams": 32, "num_return_sequences": 20}
# Where replacements come from, in turn.
_REPLACEMENTS: list[dict[str, Any]] = [
    {"do_sample": True, "num_beams": 1, "top_k": 10, "temperature": 0.5, "repetition_penalty": 1.3},
    {"num_beams": 4, "no_repeat_ngram_size": 3},
]
_REPLACEMENTS_AT_ONCE = 4
_MOST_ROWS = 256  # of beams or samples in one search, so that a wide one takes longer, and no more memory
_STRATEGY = ("num_beams", "do_sample", "temperature", "top_k", "top_p", "min_p", "num_return_sequences")


def _replacement_searches(options: Mapping[str, Any], defaults: Mapping[str, Any]) -> list[Search]:
    """The user's limits on a reply, and the seed, apply to them too."""
    limits = {name: value for name, value in options.items() if name not in _STRATEGY}
    shared = {**defaults, "num_return_sequences": _REPLACEMENTS_AT_ONCE}
    return [Search.of(limits, shared | each) for each in _REPLACEMENTS]


class Replier:
    def __init__(
        self,
        loaded: Bundle,
        options: Mapping[str, Any],
        decoder: str | None = None,
        rerank_with: Judge | None = None,
        check_with: Judge | None = None,
    ) -> None:
        """By default the decoder whose perplexity chose the model replies.

        The judge `rerank_with` orders the replies by entailment. The judge `check_with` has those that it rejects
        replaced.
        """
        self._bundle, self._rerank_with = loaded, rerank_with
        trained = loaded.provenance.trained_decoders
        self._decoder = decoder or loaded.provenance.replier
        if self._decoder not in trained:
            raise UserError(f"this model has no trained {self._decoder}; it replies with {' or '.join(trained)}.")
        defaults = dict(loaded.model.search_defaults)
        if rerank_with:
            defaults |= RERANKING
            if options.get("num_beams", 1) > 1:
                defaults["num_return_sequences"] = min(options["num_beams"], RERANKING["num_return_sequences"])
        self.search = Search.of(options, defaults)
        searches = _replacement_searches(options, defaults) if check_with else []
        self.check_with = check_with
        self._replacements = [partial(self._texts, search) for search in searches]
        longest = loaded.model.framing.longest_reply
        if max(self.search.max_new_tokens or 0, self.search.min_new_tokens) > longest:
            warn(f"replies end after {longest:,} tokens, the most that this model can write.")

    def __call__(self, examples: Sequence[Example]) -> list[list[str]]:
        """Each example's replies, the best first."""
        return [[reply.text for reply in replies] for replies in self.with_verdicts(examples)]

    def with_verdicts(self, examples: Sequence[Example]) -> list[list[Checked]]:
        return self.check(examples, self.unchecked(examples))

    def unchecked(self, examples: Sequence[Example]) -> list[list[str]]:
        return list(map(self._reranked, examples, self._texts(self.search, examples)))

    def check(
        self, examples: Sequence[Example], replies: list[list[str]], on_verdicts: Listener = lambda _: None
    ) -> list[list[Checked]]:
        """With those that the judge rejects replaced, if there is one."""
        if not self.check_with:
            return [list(map(Checked, texts)) for texts in replies]
        return checked(self.check_with, examples, replies, self._replacements, on_verdicts)

    def stream(self, examples: Sequence[Example], batch_size: int) -> Iterator[list[str]]:
        done = 0
        with Progress("replies:", len(examples)) as progress:
            for batch in batched(examples, batch_size):
                yield from self(batch)
                done += len(batch)
                progress.update(done)

    def _texts(self, search: Search, examples: Sequence[Example]) -> list[list[str]]:
        model, tokenizer = self._bundle.model, self._bundle.tokenizer
        width = max(search.num_beams, search.num_return_sequences)
        at_once = max(_MOST_ROWS // width, 1) if width > 1 else len(examples)
        found = []
        for batch in batched(examples, at_once):
            found += generate(model, tokenizer, self._bundle.rows(batch), self._decoder, search)
        return [list(map(tokenizer.decode, replies)) for replies in found]

    def _reranked(self, example: Example, replies: list[str]) -> list[str]:
        if not self._rerank_with:
            return replies
        verdicts = self._rerank_with.entailment([example.persona] * len(replies), replies)
        entailment = [float(probabilities[:, KEEPS].sum()) for probabilities in verdicts]
        best_first = sorted(range(len(replies)), key=lambda index: -entailment[index])
        return [replies[index] for index in best_first]
