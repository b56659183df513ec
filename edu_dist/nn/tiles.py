"""A softmax over a vocabulary, one run of words at a time, so that a CPU finds the logits still in its cache."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

_CPU_TILE_WORDS = 2048
_NEGLIGIBLE = 1e-25  # smaller probabilities give subnormal products, which take a CPU sixty times as long
_LOG2_E = math.log2(math.e)


class Tile(NamedTuple):
    """A run of the vocabulary's words. Its matrices are `(tokens, words)`."""

    start: int
    stop: int

    @property
    def words(self) -> slice:
        return slice(self.start, self.stop)

    def read(self, matrix: Tensor, ids: Tensor) -> Tensor:
        """Each token's entries at `ids`, which are `(tokens, few)`. An id of another tile reads 0."""
        columns, inside = self._locate(ids)
        return torch.where(inside, matrix.gather(1, columns), 0)

    def add(self, matrix: Tensor, ids: Tensor, values: Tensor | float) -> None:
        """Add to those entries, in place. Ids of other tiles are passed over."""
        columns, inside = self._locate(ids)
        matrix.scatter_add_(1, columns, torch.where(inside, values, 0).to(matrix.dtype))

    def _locate(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        nearest = ids.clamp(self.start, self.stop - 1)
        return nearest - self.start, nearest == ids


def tiles_of(table: Tensor) -> list[Tile]:
    """Tiles of nearly equal size. A GPU wants large products, and gets one tile."""
    count = math.ceil(len(table) / _CPU_TILE_WORDS) if table.is_cpu else 1
    return [Tile(len(table) * index // count, len(table) * (index + 1) // count) for index in range(count)]


class PartialSoftmax:
    """One tile's part of a softmax, in fp32. It may overwrite `logits`."""

    def __init__(self, logits: Tensor) -> None:
        self._largest = logits.amax(1, keepdim=True).float()
        # exp(logits − largest), by way of exp2, which costs a CPU half as much.
        in_place = logits if logits.dtype == torch.float32 else None
        self._powers = torch.add(-_LOG2_E * self._largest, logits, alpha=_LOG2_E, out=in_place).exp2_()
        self.logsumexp = self._largest + self._powers.sum(1, keepdim=True).log()

    def normalise(self, logsumexp: Tensor) -> Tensor:
        """The tile's probabilities, given the logsumexp over all tiles. It works in place, so call it once."""
        probabilities = self._powers.mul_((self._largest - logsumexp).exp())
        return F.threshold(probabilities, _NEGLIGIBLE, 0, inplace=True) if probabilities.is_cpu else probabilities
