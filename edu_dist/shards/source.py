"""A folder of shards where a corpus file may stand: for `show`, `generate` and `evaluate`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from edu_dist.common.errors import UserError
from edu_dist.corpora import LABELS, Dialogue, Inference, Source
from edu_dist.corpora.records import QUESTIONS
from edu_dist.shards.store import ShardSet


class ShardSource(Source):
    def __init__(self, location: str, splits: Sequence[str]) -> None:
        """Without `splits`, all are read."""
        super().__init__(Path(location), splits=splits)
        self._shards = ShardSet(location)
        stored = self._shards.manifest.splits
        first = [name for name in ("train", "valid", QUESTIONS) if name in stored]
        self._chosen = splits or list(dict.fromkeys([*first, *stored]))
        if missing := [name for name in self._chosen if name not in stored]:
            raise UserError(f"{location} has no split {missing[0]}, only {', '.join(stored)}.")

    def stored_records(self) -> Iterator[Dialogue | Inference]:
        for split in self._chosen:
            label = split.removeprefix("valid_")
            for dialogue in self._shards.dialogues(split):
                last = dialogue.messages[-1]
                yield Inference(last.persona[0], last.text, label) if label in LABELS else dialogue
