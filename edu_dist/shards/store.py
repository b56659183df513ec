"""Reading a shard set, with every read checked against the manifest."""

import hashlib
import io
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from webdataset.tariterators import group_by_keys, tar_file_expander

from edu_dist.common.errors import UserError
from edu_dist.common.versioned import parse_versioned
from edu_dist.shards.block import Block
from edu_dist.shards.manifest import FORMAT_VERSION, MANIFEST, BlockEntry, File, Manifest, Shard
from edu_dist.shards.storage import MissingFileError, Storage
from edu_dist.tokens.tokenizer import Tokenizer

PARALLEL_READS = 8


class ShardSet:
    def __init__(self, location: str) -> None:
        self.storage = Storage(location)
        try:
            content = self.storage.read(MANIFEST)
        except MissingFileError:
            raise UserError(f"no shards in {location}: it has no {MANIFEST}. Run `edu-dist prepare` first.") from None
        self.manifest = parse_versioned(content, self.storage.path(MANIFEST), FORMAT_VERSION, Manifest.model_validate)

    def tokenizer(self) -> Tokenizer:
        return Tokenizer.from_json(self._read_whole(self.manifest.tokenizer))

    def check_sizes(self) -> None:
        """Every file is present and as long as the manifest says."""
        with ThreadPoolExecutor(PARALLEL_READS) as pool:
            files = self.manifest.files()
            for file, size in zip(files, pool.map(lambda file: self.storage.size(file.name), files), strict=True):
                self._check_size(file, file.size if size is None else size)

    def block(self, shard: Shard, entry: BlockEntry) -> Block:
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

    def _parse(self, shard: Shard, entry: BlockEntry, data: bytes) -> Block:
        if zlib.crc32(data) != entry.crc32:
            raise self._damaged(shard, f"the block at byte {entry.offset:,} fails its checksum")
        # WebDataset gets an open stream, since it runs `pipe:` URLs in a shell, and does not decode, which unpickles.
        (sample,) = group_by_keys(tar_file_expander([{"url": shard.name, "stream": io.BytesIO(data)}]))
        block = Block.from_sample(sample)
        if len(block.examples) != entry.examples:
            raise self._damaged(shard, f"the block at byte {entry.offset:,} does not hold {entry.examples} examples")
        return block
