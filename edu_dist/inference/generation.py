"""From examples to replies as text."""

from collections.abc import Mapping, Sequence
from typing import Any

from edu_dist.common.console import warn
from edu_dist.common.errors import UserError
from edu_dist.common.iterables import batched
from edu_dist.config.search import Search
from edu_dist.corpora.examples import Example
from edu_dist.decoding.search import TokenIds, generate
from edu_dist.export.bundle import Bundle
from edu_dist.models.truncation import Truncation

_MOST_ROWS = 256  # of beams or samples in one search, so that a wide one takes longer, and no more memory


class Generator:
    def __init__(
        self,
        loaded: Bundle,
        options: Mapping[str, Any],
        decoder: str | None = None,
        defaults: Mapping[str, Any] | None = None,
        truncation: Truncation | None = None,
    ) -> None:
        """By default the decoder whose perplexity chose the model replies.

        `options` are the user's search settings. Where they are silent, `defaults` apply, and then the model's own.
        """
        self._bundle = loaded
        self._truncation = truncation or loaded.model.truncation
        trained = loaded.provenance.trained_decoders
        self._decoder = decoder or loaded.provenance.replier
        if self._decoder not in trained:
            raise UserError(f"this model has no trained {self._decoder}; it replies with {' or '.join(trained)}.")
        self.options = options
        self.defaults = {**loaded.model.search_defaults, **(defaults or {})}
        self.search = Search.of(options, self.defaults)
        longest = self._truncation.longest_reply
        if max(self.search.max_new_tokens or 0, self.search.min_new_tokens) > longest:
            warn(f"replies end after {longest:,} tokens, the most that this model can write.")

    def __call__(self, examples: Sequence[Example]) -> list[list[str]]:
        """Each example's replies, the best first."""
        return self.generate(self.search, examples)

    def generate(self, search: Search, examples: Sequence[Example]) -> list[list[str]]:
        """The same, under another search."""
        return [list(map(self._bundle.tokenizer.decode, replies)) for replies in self.token_ids(search, examples)]

    def token_ids(self, search: Search, examples: Sequence[Example]) -> list[list[TokenIds]]:
        model, tokenizer = self._bundle.model, self._bundle.tokenizer
        width = max(search.num_beams, search.num_return_sequences)
        at_once = max(_MOST_ROWS // width, 1) if width > 1 else len(examples)
        found = []
        for batch in batched(examples, at_once):
            rows = self._truncation.rows(tokenizer, batch)
            found += generate(model, tokenizer, rows, self._decoder, search, truncation=self._truncation)
        return found
