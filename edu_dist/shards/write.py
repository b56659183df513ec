"""Writing one split's blocks into tar shards."""

import hashlib
import os
import zlib
from collections import deque
from concurrent.futures import Executor, Future
from pathlib import Path

from webdataset import TarWriter

from edu_dist.corpora.chinese import IS_CJK
from edu_dist.corpora.records import Dialogue
from edu_dist.shards.block import Block, Draft
from edu_dist.shards.manifest import BlockEntry, Shard, Split
from edu_dist.tokens.tokenizer import Tokenizer

BLOCK_EXAMPLES = 1024
SHARD_BLOCKS = 256
_BLOCKS_IN_FLIGHT = 4


def token_dtype(tokenizer: Tokenizer) -> str:
    return "uint16" if tokenizer.size <= 1 << 16 else "uint32"


class SplitWriter:
    """Takes dialogues in order. Blocks are tokenized on `pool` while the caller reads on, a few at a time."""

    def __init__(self, name: str, folder: Path, tokenizer: Tokenizer, pool: Executor) -> None:
        self._name = name
        self._folder = folder
        self._tokenizer = tokenizer
        self._pool = pool
        self._split = Split(shards=[], tokens=0, unknown_tokens=0, mostly_chinese=False)
        self._draft = Draft()
        self._dialogues = 0
        self._pending: deque[tuple[Future[Block], int]] = deque()
        self._shard: _ShardWriter | None = None

    def add(self, dialogue: Dialogue) -> None:
        self._draft.add(dialogue, self._dialogues)
        self._dialogues += 1
        if len(self._draft.examples) >= BLOCK_EXAMPLES:
            self._submit()
            self._drain(leave=_BLOCKS_IN_FLIGHT)

    def finish(self) -> Split:
        if self._draft.examples:
            self._submit()
        self._drain(leave=0)
        self._close_shard()
        return self._split

    def _submit(self) -> None:
        draft = self._draft
        self._draft = Draft()
        if draft.dialogues == self._dialogues:  # the first block speaks for the split's language
            sample = "".join(draft.texts)
            self._split.mostly_chinese = len(IS_CJK.findall(sample)) > len(sample) / 4
        block = self._pool.submit(draft.tokenize, self._tokenizer, token_dtype(self._tokenizer))
        self._pending.append((block, draft.dialogues))

    def _drain(self, leave: int) -> None:
        while len(self._pending) > leave:
            future, dialogues = self._pending.popleft()
            block = future.result()
            self._split.tokens += len(block.tokens)
            *_, negatives_start, negatives_stop = block.examples.T
            self._split.with_negatives += int((negatives_stop > negatives_start).sum())
            if self._tokenizer.markers.unknown is not None:
                self._split.unknown_tokens += int((block.tokens == self._tokenizer.markers.unknown).sum())
            self._shard = self._shard or _ShardWriter(self._folder, f"{self._name}-{len(self._split.shards):05d}")
            self._shard.write(block, dialogues)
            if len(self._shard.ranges) == SHARD_BLOCKS:
                self._close_shard()

    def _close_shard(self) -> None:
        if self._shard:
            self._split.shards.append(self._shard.close())
            self._shard = None


class _ShardWriter:
    def __init__(self, folder: Path, stem: str) -> None:
        self._path = folder / stem
        self._stream = self._path.open("w+b")
        self._tar = TarWriter(self._stream, user="", group="", encoder=False, mtime=0)  # equal input, equal bytes
        self.ranges: list[dict[str, int]] = []

    def write(self, block: Block, dialogues: int) -> None:
        offset = self._tar.tarstream.offset
        self._tar.write({"__key__": f"{self._path.name}-{len(self.ranges):03d}", **block.to_sample()})
        size = self._tar.tarstream.offset - offset
        self.ranges.append({"offset": offset, "size": size, "examples": len(block.examples), "dialogues": dialogues})

    def close(self) -> Shard:
        with self._stream as stream:
            self._tar.close()
            stream.flush()
            os.fsync(stream.fileno())
            stream.seek(0)
            blocks = [BlockEntry(**where, crc32=zlib.crc32(stream.read(where["size"]))) for where in self.ranges]
            stream.seek(0)
            sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
        # Named by content, so that a new shard set never writes over a file of the one that it replaces.
        path = self._path.rename(f"{self._path}-{sha256[:12]}.tar")
        return Shard(name=path.name, size=path.stat().st_size, sha256=sha256, blocks=blocks)
