"""From stored rows to a model's inputs: text cut to the caps, with markers."""

from dataclasses import dataclass

import numpy as np

from edu_dist.batch import Ids, Row
from edu_dist.tokenizer import Markers


@dataclass(frozen=True)
class Framing:
    markers: Markers
    persona_cap: int
    query_cap: int
    response_cap: int

    def persona(self, row: Row) -> Ids:
        """Ends with the separator, so that attention over an empty persona still has a key."""
        return np.append(row.persona[: self.persona_cap - 1], self.markers.separator)

    def query(self, row: Row) -> Ids:
        return row.query[-self.query_cap :]

    def targets(self, row: Row) -> Ids:
        return np.append(row.response[: self.response_cap - 1], self.markers.end)

    def shifted(self, row: Row) -> Ids:
        """The input from which `targets` are predicted."""
        return np.append(self.markers.start, row.response[: self.response_cap - 1])

    def target_count(self, row: Row) -> int:
        return min(len(row.response) + 1, self.response_cap)

    def length(self, row: Row) -> int:
        persona, query = min(len(row.persona) + 1, self.persona_cap), min(len(row.query), self.query_cap)
        return persona + query + self.target_count(row)

    def cuts(self, row: Row) -> bool:
        return self.length(row) < len(row.persona) + len(row.query) + len(row.response) + 2
