"""Reading a shard set, with every read checked against the manifest."""

import hashlib
import io
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from webdataset.tariterators import group_by_keys, tar_file_expander

from edu_dist.common.errors import UserError
from edu_dist.common.versioned import parse_versioned
from edu_dist.corpora import Dialogue
from edu_dist.shards import conversations
from edu_dist.shards.block import Block, Draft
from edu_dist.shards.manifest import FORMAT_VERSION, MANIFEST, BlockEntry, File, Manifest, Shard, unknown_tokens_warning
from edu_dist.shards.storage import MissingFileError, Storage
from edu_dist.tokens.tokenizer import Tokenizer

PARALLEL_READS = 8


class Address(NamedTuple):
    """Where a block lies."""

    shard: Shard
    entry: BlockEntry
    first_dialogue: int  # its index in the split


class ShardSet:
    def __init__(self, location: str) -> None:
        self.storage = Storage(location)
        try:
            content = self.storage.read(MANIFEST)
        except MissingFileError:
            raise UserError(f"no shards in {location}: it has no {MANIFEST}. Run `edu-dist prepare` first.") from None
        self.manifest = parse_versioned(content, self.storage.path(MANIFEST), FORMAT_VERSION, Manifest.model_validate)
        self.lent_tokenizer: Tokenizer | None = None  # the run's, with which text alone gives pairs as ids

    @cached_property
    def tokenizer(self) -> Tokenizer | None:
        """That of the stored ids, if there are any."""
        return Tokenizer.from_json(self._read_whole(self.manifest.tokenizer)) if self.manifest.tokenizer else None

    def tokenizer_warning(self) -> str | None:
        """If the pairs lose too much to unknown tokens. Where no ids are stored, the first block speaks for all."""
        if self.manifest.tokenizer or not self.lent_tokenizer:
            return self.manifest.tokenizer_warning()
        tokens = self.pairs(self.addresses("train")[0]).tokens
        share = float((tokens == self.lent_tokenizer.markers.unknown).mean())
        chinese = self.manifest.splits["train"].mostly_chinese
        return unknown_tokens_warning(self.lent_tokenizer.name, share, "train", chinese)

    def check_sizes(self) -> None:
        """Every file is present and as long as the manifest says."""
        with ThreadPoolExecutor(PARALLEL_READS) as pool:
            files = self.manifest.files()
            for file, size in zip(files, pool.map(lambda file: self.storage.size(file.name), files), strict=True):
                self._check_size(file, file.size if size is None else size)

    def addresses(self, split: str, max_dialogues: int | None = None) -> list[Address]:
        """Of the blocks that hold a split, or its first dialogues."""
        found = []
        dialogues = 0
        for shard in self.manifest.splits[split].shards:
            for entry in shard.blocks:
                if max_dialogues is None or dialogues < max_dialogues:
                    found.append(Address(shard, entry, dialogues))
                dialogues += entry.dialogues
        return found

    def pairs(self, address: Address) -> Block:
        if self.manifest.tokenizer:
            return Block.from_sample(self._sample(address))
        assert self.lent_tokenizer
        draft = Draft()
        for index, line in enumerate(self.lines(address), address.first_dialogue):
            draft.add(conversations.from_line(line), index)
        return draft.tokenize(self.lent_tokenizer)

    def lines(self, address: Address) -> list[bytes]:
        """Each dialogue's, for `conversations.from_line`. Those of version 1 are decoded from their ids."""
        sample = self._sample(address)
        if conversations.MEMBER in sample:
            return sample[conversations.MEMBER].splitlines()
        assert self.tokenizer
        return list(map(conversations.to_line, Block.from_sample(sample).dialogues(self.tokenizer.decode_stored)))

    def dialogues(self, split: str, max_dialogues: int | None = None) -> Iterator[Dialogue]:
        lines = (line for address in self.addresses(split, max_dialogues) for line in self.lines(address))
        return map(conversations.from_line, islice(lines, max_dialogues))

    def _sample(self, address: Address) -> dict[str, bytes]:
        shard, entry, _ = address
        return self._parse(shard, entry, self.storage.read(shard.name, entry.offset, entry.offset + entry.size))

    def faults(self) -> Iterator[str]:
        """Read every byte and every block. Yields one message for each damaged file."""
        for file in self.manifest.files():
            try:
                data = self._read_whole(file)
                if isinstance(file, Shard):
                    for entry in file.blocks:
                        self._parse(file, entry, data[entry.offset : entry.offset + entry.size])
            except UserError as error:
                yield str(error)

    def _damaged(self, file: File, cause: str) -> UserError:
        return UserError(f"{self.storage.path(file.name)} is damaged: {cause}. Copy or prepare it again.")

    def _check_size(self, file: File, size: int) -> None:
        if size != file.size:
            raise self._damaged(file, f"it has {size:,} bytes, and the manifest says {file.size:,}")

    def _read_whole(self, file: File) -> bytes:
        data = self.storage.read(file.name)
        self._check_size(file, len(data))
        if hashlib.sha256(data).hexdigest() != file.sha256:
            raise self._damaged(file, "its checksum is not the manifest's")
        return data

    def _parse(self, shard: Shard, entry: BlockEntry, data: bytes) -> dict[str, bytes]:
        if zlib.crc32(data) != entry.crc32:
            raise self._damaged(shard, f"the block at byte {entry.offset:,} fails its checksum")
        # WebDataset gets an open stream, since it runs `pipe:` URLs in a shell, and does not decode, which unpickles.
        (sample,) = group_by_keys(tar_file_expander([{"url": shard.name, "stream": io.BytesIO(data)}]))
        if conversations.MEMBER in sample and sample[conversations.MEMBER].count(b"\n") != entry.dialogues:
            raise self._damaged(shard, f"the block at byte {entry.offset:,} does not hold {entry.dialogues} dialogues")
        if self.manifest.tokenizer and len(Block.from_sample(sample).examples) != entry.examples:
            raise self._damaged(shard, f"the block at byte {entry.offset:,} does not hold {entry.examples} examples")
        return dict(sample)
