"""Several shard sets as one, each with a weight. A mixture of one set is that set."""

import hashlib
import math
import re
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from edu_dist.common.errors import UserError
from edu_dist.shards.store import ShardSet
from edu_dist.shards.stream import Batches, Stream
from edu_dist.tokens.batch import AnyRow
from edu_dist.tokens.tokenizer import Tokenizer

_WEIGHTED = re.compile(r"(.+):\s*(-?(?:\d+\.?\d*|\.\d+))")
_HOST_ALONE = re.compile(r"https?://[^/:]*")  # the number after its colon is a port


class Mixture:
    def __init__(self, text: str) -> None:
        """`text` is `data.shards`. Every set is checked to be whole."""
        self._listed = shard_list(text)
        self.sets = [ShardSet(entry.location) for entry in self._listed]
        for each in self.sets:
            each.check_sizes()

    @property
    def names(self) -> list[str]:
        """The sets' folders, numbered where two have one name."""
        names = [entry.location.rstrip("/").rpartition("/")[2] for entry in self._listed]
        return [name if names.count(name) == 1 else f"{name}-{place}" for place, name in enumerate(names, 1)]

    @property
    def splits(self) -> dict[str, int]:
        """The examples of each split that any set has."""
        examples: dict[str, int] = {}
        for each in self.sets:
            for name, split in each.manifest.splits.items():
                examples[name] = examples.get(name, 0) + split.examples
        return examples

    def with_rejected(self, split: str) -> int:
        """How many dialogues of `train` or `valid` have a rejected reply."""
        return sum(each.manifest.splits[split].with_rejected for each in self.sets)

    def stored_tokenizer(self) -> Tokenizer | None:
        """That of the sets that hold ids."""
        stored = [(each.storage.location, each.tokenizer) for each in self.sets if each.tokenizer]
        if not stored:
            return None
        (first_location, first), *others = stored
        for location, other in others:
            if other.backend.get_vocab() != first.backend.get_vocab() or other.markers != first.markers:
                raise UserError(
                    f"{first_location} was prepared with the tokenizer of {first.name}, and {location} "
                    f"with that of {other.name}. Sets that are mixed must share one: run `edu-dist prepare` again."
                )
        return first

    def lend(self, tokenizer: Tokenizer) -> None:
        """To the sets that hold text alone, for their pairs."""
        for each in self.sets:
            each.lent_tokenizer = tokenizer

    def fingerprint(self) -> str:
        """Equal for the same content in the same proportions, wherever it lies."""
        fingerprints = [each.manifest.fingerprint() for each in self.sets]
        if len(fingerprints) == 1:
            return fingerprints[0]
        total = sum(entry.weight or 0 for entry in self._listed)
        shares = [str(entry.weight and entry.weight / total) for entry in self._listed]
        return hashlib.sha256(" ".join([*fingerprints, *shares]).encode()).hexdigest()

    def stream(self, split: str, stream_of: Callable[[ShardSet], Stream]) -> Batches:
        """Over the sets that have the split. Without weights, each has a share by its size."""
        having = [pair for pair in zip(self.sets, self._listed, strict=True) if split in pair[0].manifest.splits]
        streams = [stream_of(each) for each, _ in having]
        if len(streams) == 1:
            return streams[0]
        weights = [entry.weight or Fraction(own.examples) for (_, entry), own in zip(having, streams, strict=True)]
        return MixedStream(streams, weights)


class MixedStream(Batches):
    """Each stream keeps its own order, and goes round at its own pace. An epoch has as many rows as they all have."""

    def __init__(self, streams: Sequence[Stream], weights: Sequence[Fraction]) -> None:
        self._streams = streams
        self._weights = weights
        self.examples = sum(stream.examples for stream in streams)
        self.unit = streams[0].unit

    def __iter__(self) -> Iterator[AnyRow]:
        return chain.from_iterable(self._streams)

    def rows(self, start: int, stop: int) -> list[AnyRow]:
        spans = zip(self._streams, self._taken(start), self._taken(stop), strict=True)
        return [row for stream, own_start, own_stop in spans for row in stream.rows(own_start, own_stop)]

    def _taken(self, rows: int) -> Iterator[int]:
        """How many of the first `rows` each stream gives. No count ever falls as `rows` rises."""
        for place, weight in enumerate(self._weights):
            own = math.floor(rows * weight / sum(self._weights[place:]))
            rows -= own
            yield own


class Listed(NamedTuple):
    location: str
    weight: Fraction | None = None


def shard_list(text: str) -> list[Listed]:
    """A folder or a URL that has a comma or a colon in its own name is still one set."""
    first, *others = [_entry(part.strip()) for part in text.split(",") if part.strip()] or [Listed(text)]
    looks_like_a_list = any(each.weight is not None or "://" in each.location or _is_folder(each) for each in others)
    if _is_folder(Listed(text)) or ("://" in first.location and not looks_like_a_list):
        return [Listed(text)]
    entries = [first, *others]
    if len({entry.weight is None for entry in entries}) > 1:
        raise UserError(f"data.shards={text}: give every set a weight, as in data/a:3,data/b:1, or none of them.")
    if any(entry.weight is not None and entry.weight <= 0 for entry in entries):
        raise UserError(f"data.shards={text}: a weight must be above 0.")
    return entries


def _entry(text: str) -> Listed:
    match = _WEIGHTED.fullmatch(text)
    if not match or _HOST_ALONE.fullmatch(match[1]) or _is_folder(Listed(text)):
        return Listed(text)
    return Listed(match[1].strip(), Fraction(match[2]))


def _is_folder(entry: Listed) -> bool:
    return Path(entry.location).expanduser().is_dir()
