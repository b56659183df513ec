"""Writing dialogues as blocks in tar shards."""

import hashlib
import os
import re
import zlib
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path

from webdataset import TarWriter

from edu_dist.common.console import Progress
from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.shards.block import token_dtype
from edu_dist.shards.jobs import Portion
from edu_dist.shards.manifest import BlockEntry, File, Manifest, Shard, Split
from edu_dist.shards.pieces import Piece
from edu_dist.text.chinese import IS_CJK
from edu_dist.tokens.tokenizer import Tokenizer

BLOCK_EXAMPLES = 1024
SHARD_BLOCKS = 256
_SAMPLED_DIALOGUES = 2000  # they speak for a split's language and punctuation
_SPACED = re.compile(r" [.,!?]")
_TIGHT = re.compile(r"\w[.,!?]")


def write_files(jobs: Iterable[list[Portion]], tokenizer: Tokenizer | None, folder: Path) -> Manifest:
    """Every file of a shard set but its manifest."""
    writers: dict[str, SplitWriter] = {}
    examples = 0
    with ExitStack() as cleanup, Progress("prepare:") as progress:
        for portion in chain.from_iterable(jobs):
            if portion.split not in writers:
                writers[portion.split] = SplitWriter(portion.split, folder, tokenizer)
                cleanup.callback(writers[portion.split].abandon)
            writers[portion.split].add(portion)
            examples += portion.piece.examples
            progress.update(examples, "examples")
        splits = {name: writer.finish() for name, writer in writers.items()}
    for name in ("train", "valid"):
        if name not in splits:
            raise UserError(f"the --{name} files hold no usable dialogue.")

    sample = writers["train"].sample
    spaced = len(_SPACED.findall(sample)) > len(_TIGHT.findall(sample))
    manifest = Manifest(splits=splits, spaced_punctuation=spaced)
    if tokenizer:
        tokenizer.spaced_punctuation = spaced
        manifest.tokenizer = _write_tokenizer(tokenizer, folder)
        manifest.tokenizer_name = tokenizer.name
        manifest.token_dtype = token_dtype(tokenizer)
    return manifest


def _write_tokenizer(tokenizer: Tokenizer, folder: Path) -> File:
    stored = tokenizer.to_json()
    sha256 = hashlib.sha256(stored.encode()).hexdigest()
    file = File(name=f"tokenizer-{sha256[:12]}.json", size=len(stored.encode()), sha256=sha256)
    write_text(folder / file.name, stored)
    return file


class SplitWriter:
    """Takes a split's dialogues in order. A block ends with the dialogue that brings it to `BLOCK_EXAMPLES`.

    A dialogue whose replies all rest on tools has no example, so that is also the most dialogues in a block.
    """

    def __init__(self, name: str, folder: Path, tokenizer: Tokenizer | None) -> None:
        self._name = name
        self._folder = folder
        self._unknown = tokenizer.markers.unknown if tokenizer else None
        self._split = Split(shards=[], tokens=0, unknown_tokens=0, mostly_chinese=False)
        self._waiting: Piece | None = None
        self._dialogues_written = 0
        self._sampled: list[str] = []
        self._shard: _ShardWriter | None = None

    @property
    def sample(self) -> str:
        """The responses of the first dialogues."""
        return "\n".join(self._sampled)

    def add(self, portion: Portion) -> None:
        self._split.with_negatives += portion.with_negatives
        self._split.with_rejected += portion.with_rejected
        self._sampled += portion.responses[: _SAMPLED_DIALOGUES - len(self._sampled)]
        waiting = self._waiting.followed_by(portion.piece) if self._waiting else portion.piece
        while max(waiting.examples, waiting.dialogues) >= BLOCK_EXAMPLES:
            dialogues = min(waiting.dialogues_to_reach(BLOCK_EXAMPLES), BLOCK_EXAMPLES)
            self._write(waiting.cut(0, dialogues))
            waiting = waiting.cut(dialogues, waiting.dialogues)
        self._waiting = waiting

    def finish(self) -> Split:
        if self._waiting and self._waiting.dialogues:
            self._write(self._waiting)
        self._close_shard()
        self._split.mostly_chinese = len(IS_CJK.findall(self.sample)) > len(self.sample) / 4
        return self._split

    def abandon(self) -> None:
        if self._shard:
            self._shard.abandon()

    def _write(self, piece: Piece) -> None:
        if piece.block:
            self._split.tokens += len(piece.block.tokens)
            self._split.unknown_tokens += int((piece.block.tokens == self._unknown).sum())
        self._shard = self._shard or _ShardWriter(self._folder, f"{self._name}-{len(self._split.shards):05d}")
        self._shard.write(piece, self._dialogues_written)
        self._dialogues_written += piece.dialogues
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

    def write(self, piece: Piece, first_dialogue: int) -> None:
        offset = self._tar.tarstream.offset
        self._tar.write({"__key__": f"{self._path.name}-{len(self.ranges):03d}", **piece.to_sample(first_dialogue)})
        size = self._tar.tarstream.offset - offset
        self.ranges.append({"offset": offset, "size": size, "examples": piece.examples, "dialogues": piece.dialogues})

    def abandon(self) -> None:
        """Close after an error. Left to the garbage collector, a write to a full disk would print a traceback."""
        with suppress(OSError, ValueError):
            self._tar.close()
        with suppress(OSError):
            self._stream.close()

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
