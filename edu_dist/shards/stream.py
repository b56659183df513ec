"""The rows of a split: by training step, or in stored order."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from edu_dist.shards.order import Order, Window
from edu_dist.shards.store import PARALLEL_READS, ShardSet
from edu_dist.tokens.batch import AnyRow


class Batches(ABC):
    """Rows in an endless order. What it returns depends on its arguments alone, never on earlier calls."""

    unit = "pairs"  # what a row is
    examples: int  # rows in an epoch

    @abstractmethod
    def rows(self, start: int, stop: int) -> list[AnyRow]:
        """Those at these positions of the order."""

    @abstractmethod
    def __iter__(self) -> Iterator[AnyRow]:
        """Each row once, as they are stored."""

    def steps_per_epoch(self, batch_size: int) -> int:
        return math.ceil(self.examples / batch_size)

    def epoch_batch(self, step: int, batch_size: int) -> list[AnyRow]:
        """The rows of a step, counted from 1. No batch spans two epochs, so an epoch's last may be short."""
        epoch, index = divmod(step - 1, self.steps_per_epoch(batch_size))
        start = epoch * self.examples + index * batch_size
        return self.rows(start, min(start + batch_size, (epoch + 1) * self.examples))

    def cycling_batch(self, step: int, batch_size: int) -> list[AnyRow]:
        """The rows of a step, counted from 1: always a full batch, going round the split as often as needed."""
        return self.rows((step - 1) * batch_size, step * batch_size)


class Stream(Batches):
    """One split, or its first dialogues, as pairs. A model with other rows overrides `_block_size` and `_read`."""

    def __init__(self, shards: ShardSet, split: str, seed: int = 0, max_dialogues: int | None = None) -> None:
        self._shards = shards
        self._max_dialogues = max_dialogues
        self._addresses = shards.addresses(split, max_dialogues)
        self._sizes = list(map(self._block_size, range(len(self._addresses))))
        self._order = Order(self._sizes, seed, split)
        self._window: Window | None = None
        self._blocks: dict[int, Callable[[int], AnyRow]] = {}
        self.examples = self._order.examples

    def __iter__(self) -> Iterator[AnyRow]:
        for index, size in enumerate(self._sizes):
            yield from map(self._read(index), range(size))

    def _read(self, index: int) -> Callable[[int], AnyRow]:
        """What gives each of a block's rows by its place."""
        return self._shards.pairs(self._addresses[index]).row

    def _block_size(self, index: int) -> int:
        """How many rows it gives."""
        address = self._addresses[index]
        if self._max_dialogues is None or address.first_dialogue + address.entry.dialogues <= self._max_dialogues:
            return address.entry.examples
        dialogue_of_each_example = self._shards.pairs(address).examples[:, 0]
        return int((dialogue_of_each_example < self._max_dialogues).sum())

    def rows(self, start: int, stop: int) -> list[AnyRow]:
        rows: list[AnyRow] = []
        for window, part in self._order.span(start, stop):
            if window is not self._window:
                self._load(window)
            places = zip(window.blocks[part].tolist(), window.rows[part].tolist(), strict=True)
            rows += [self._blocks[block](row) for block, row in places]
        return rows

    def _load(self, window: Window) -> None:
        # A split that fits one window is read once for all epochs.
        self._blocks = {index: self._blocks[index] for index in window.members if index in self._blocks}
        missing = [index for index in window.members if index not in self._blocks]
        if self._shards.storage.remote:
            with ThreadPoolExecutor(PARALLEL_READS) as pool:
                self._blocks.update(zip(missing, pool.map(self._read, missing), strict=True))
        else:
            self._blocks.update((index, self._read(index)) for index in missing)
        self._window = window
