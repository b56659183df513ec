"""The order of a split's examples: a pure function of its block sizes, the seed and the epoch.

An epoch shuffles the blocks, cuts them into windows, and shuffles the examples of each window. So any position is
found without reading what comes before it, and only one window need be in memory.
"""

import math
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

WINDOW_BLOCKS = 256


class Window(NamedTuple):
    epoch: int
    start: int  # the position in the epoch of its first example
    members: list[int]  # its blocks
    blocks: NDArray[np.int64]  # for each of its positions: which block,
    rows: NDArray[np.int64]  # and which example of that block


class Order:
    def __init__(self, block_sizes: Sequence[int], seed: int, name: str) -> None:
        self._sizes = np.array(block_sizes, np.int64)
        self._key = [seed, zlib.crc32(name.encode())]
        self._window: Window | None = None
        self.examples = int(self._sizes.sum())

    def span(self, start: int, stop: int) -> Iterator[tuple[Window, slice]]:
        """Positions `start` to `stop` of the endless order, epoch after epoch, as slices of windows."""
        while start < stop:
            epoch, position = divmod(start, self.examples)
            window = self._window
            if window is None or window.epoch != epoch or not 0 <= position - window.start < len(window.rows):
                window = self._window = self._find(epoch, position)
            first = position - window.start
            count = min(stop - start, len(window.rows) - first)
            yield window, slice(first, first + count)
            start += count

    def _find(self, epoch: int, position: int) -> Window:
        # RandomState, since NumPy promises that its streams never change: a resumed run keeps its order.
        shuffled = np.random.RandomState([*self._key, epoch, 0]).permutation(len(self._sizes))
        # Windows of even size: a short last one would be poorly mixed.
        windows = np.array_split(shuffled, math.ceil(len(shuffled) / WINDOW_BLOCKS))
        starts = np.cumsum([0, *(self._sizes[members].sum() for members in windows)])
        index = int(np.searchsorted(starts, position, side="right")) - 1
        members = windows[index]
        sizes = self._sizes[members]
        blocks = np.repeat(members, sizes)
        rows = np.arange(len(blocks)) - np.repeat(sizes.cumsum() - sizes, sizes)
        mix = np.random.RandomState([*self._key, epoch, index + 1]).permutation(len(blocks))
        return Window(epoch, int(starts[index]), members.tolist(), blocks[mix], rows[mix])
