"""From stored rows to a model's inputs: text cut to the maximum lengths, with markers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edu_dist.common.errors import TooLongError
from edu_dist.corpora.examples import Example
from edu_dist.tokens.batch import NO_IDS, AnyRow, Ids, Row
from edu_dist.tokens.encoding import encode
from edu_dist.tokens.tokenizer import Markers, Tokenizer


class Turn(NamedTuple):
    ids: Ids
    role: int


@dataclass(frozen=True)
class Truncation:
    markers: Markers
    max_persona_tokens: int
    max_query_tokens: int
    max_response_tokens: int
    max_context_tokens: int | None = None  # if set, the context is the persona and the whole history
    # Under version 1, a long context loses its persona first, and a response that is cut still gets an end token.
    # Models and runs that began with it keep it.
    version: int = 2

    def rows(self, tokenizer: Tokenizer, examples: Sequence[Example]) -> list[AnyRow]:
        return encode(tokenizer, examples)

    def for_request(self, tokenizer: Tokenizer, example: Example, reply_tokens: int | None) -> "Truncation":
        """For a server, which drops old turns, but reads the last message whole or refuses it."""
        (row,) = self.rows(tokenizer, [Example((), example.history[-1:])])
        if self.is_cut(row):
            raise TooLongError(f"The last message is too long for this model: {self.describe_limits()}.")
        return self

    def filler(self, row: AnyRow) -> AnyRow:
        """The shortest row that the model accepts. A rank without a dialogue runs it, and its losses are not counted.

        Under ZeRO every rank must run every module, or the others would wait for it. One response token is kept, since
        a referee's label lies there.
        """
        return Row(persona=NO_IDS, history=[], response=row.response[-1:])

    def shown(self, row: AnyRow, tokenizer: Tokenizer) -> dict[str, str]:
        """For a person to read beside the model's reply."""
        parts = {"persona": row.persona, "query": row.query, "reference": row.response}
        return {name: tokenizer.decode(ids.tolist()) for name, ids in parts.items()}

    def persona(self, row: Row) -> Ids:
        """Ends with the separator, so that attention over an empty persona still has a key."""
        return np.append(row.persona[: self.max_persona_tokens - 1], self.markers.separator)

    def query(self, row: Row) -> Ids:
        return row.query[-self.max_query_tokens :]

    def context(self, row: Row) -> list[Turn]:
        """At least one turn, and none of them empty. The persona is a turn of the responder's."""
        responder = self.role(row, len(row.history))
        if self.max_context_tokens is None:
            turns = [Turn(self.persona(row), responder), Turn(self.query(row), 1 - responder)]
            return [turn for turn in turns if len(turn.ids)]
        spoken = [Turn(ids, self.role(row, index)) for index, ids in enumerate(row.history)]
        opening = [Turn(row.persona, responder)] if len(row.persona) or not spoken else []
        if self.version == 1 or not opening:
            return self._latest(opening + spoken, self.max_context_tokens)

        # Old turns go first. The persona is cut only for the query's sake, and then to no less than half the context.
        query_tokens = len(row.query) + 1 if spoken else 0
        room = max(self.max_context_tokens - query_tokens, (self.max_context_tokens + 1) // 2)
        persona = Turn(np.append(row.persona[: room - 1], self.markers.separator), responder)
        return [persona, *self._latest(spoken, self.max_context_tokens - len(persona.ids))]

    def _latest(self, turns: Sequence[Turn], room: int) -> list[Turn]:
        """Each with a separator after it, cut from the left to `room` tokens in all."""
        kept: list[Turn] = []
        for ids, role in reversed(turns):
            if room > 0:
                kept.append(Turn(np.append(ids, self.markers.separator)[-room:], role))
                room -= len(ids) + 1
        return kept[::-1]

    def context_ids(self, row: AnyRow) -> Ids:
        return np.concatenate([turn.ids for turn in self.context(row)], dtype=np.int64)

    def persona_and_history(self, row: Row) -> tuple[Ids, Ids]:
        """The context in two parts, for a model that reads them apart. An empty one is a separator."""
        nothing = np.array([self.markers.separator])
        turns = [turn.ids for turn in self.context(row)]
        persona = turns.pop(0) if self.max_context_tokens is None or len(row.persona) else nothing
        return persona, np.concatenate(turns or [nothing], dtype=np.int64)

    def role(self, row: Row, turn: int) -> int:
        """0 for whoever speaks first, and 1 for anyone else."""
        return min(int(row.speakers[turn]), 1) if len(row.speakers) else turn % 2

    def targets(self, row: AnyRow) -> Ids:
        """A response that is cut has no end token, which would teach the model to stop in mid-sentence."""
        kept = self.max_response_tokens - 1 if self.version == 1 else self.max_response_tokens
        return np.append(row.response[:kept], self.markers.end)[: self.max_response_tokens]

    def shifted(self, row: Row) -> Ids:
        """The input from which `targets` are predicted."""
        return np.append(self.markers.start, row.response[: self.max_response_tokens - 1])

    def target_count(self, row: AnyRow) -> int:
        return min(len(row.response) + 1, self.max_response_tokens)

    def scores_whole_response(self, row: AnyRow) -> bool:
        return len(row.response) < self.max_response_tokens

    def length(self, row: AnyRow) -> int:
        if self.max_context_tokens is not None:
            return min(self._whole_context(row), self.max_context_tokens) + self.target_count(row)
        persona = min(len(row.persona) + 1, self.max_persona_tokens)
        query = min(len(row.query), self.max_query_tokens)
        return persona + query + self.target_count(row)

    def is_cut(self, row: AnyRow) -> bool:
        return self.length(row) < self._whole_context(row) + len(row.response) + 1

    @property
    def longest_reply(self) -> int:
        """In tokens, without the end token."""
        return self.max_response_tokens - 1

    def describe_limits(self) -> str:
        if self.max_context_tokens is not None:
            return (
                f"the context and response are cut to {self.max_context_tokens} and {self.max_response_tokens} tokens"
            )
        max_lengths = f"{self.max_persona_tokens}, {self.max_query_tokens} and {self.max_response_tokens}"
        return f"the persona, query and response are cut to {max_lengths} tokens"

    def _whole_context(self, row: Row) -> int:
        if self.max_context_tokens is None:
            return len(row.persona) + 1 + len(row.query)
        turns = [row.persona, *row.history] if len(row.persona) else row.history
        return max(1, sum(len(turn) + 1 for turn in turns))  # each ends with a separator, and so does an empty context
