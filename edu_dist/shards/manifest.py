"""`manifest.json`: the only account of a shard set that is trusted. A cut tar just ends, with no error of its own."""

import hashlib
from typing import Annotated, Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

FORMAT_VERSION = 3  # version 1 has token ids, and no text; version 2 has no rejected replies or lookups
MANIFEST = "manifest.json"
UNKNOWN_SHARE_LIMIT = 0.05


class File(BaseModel):
    name: Annotated[str, Field(pattern=r"^\w[\w.-]*$")]  # never a path: files lie beside the manifest
    size: NonNegativeInt
    sha256: str


class BlockEntry(BaseModel):
    """One WebDataset sample: a range of its shard, tar headers included."""

    offset: NonNegativeInt
    size: PositiveInt
    crc32: int
    examples: NonNegativeInt
    dialogues: PositiveInt


class Shard(File):
    blocks: list[BlockEntry]


class Split(BaseModel):
    shards: list[Shard]
    tokens: NonNegativeInt
    unknown_tokens: NonNegativeInt
    mostly_chinese: bool
    with_negatives: NonNegativeInt = 0  # examples
    with_rejected: NonNegativeInt = 0  # dialogues

    @property
    def examples(self) -> int:
        return sum(block.examples for shard in self.shards for block in shard.blocks)

    @property
    def dialogues(self) -> int:
        return sum(block.dialogues for shard in self.shards for block in shard.blocks)


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    # Without a tokenizer, the shards hold text alone.
    token_dtype: Literal["uint16", "uint32"] | None = None
    tokenizer_name: str = ""
    tokenizer: File | None = None
    spaced_punctuation: bool = False  # whether the training text has spaces before its full stops
    # "train" and "valid" hold dialogues. NLI rows are split by label: "entailment", "valid_entailment" and so on.
    splits: dict[str, Split]
    non_commercial: list[str] = []  # the public corpora in it that are known to have such terms

    def files(self) -> list[File]:
        shards: list[File] = [shard for split in self.splits.values() for shard in split.shards]
        return [self.tokenizer, *shards] if self.tokenizer else shards

    def fingerprint(self) -> str:
        """Equal for shard sets of equal content, wherever they lie."""
        return hashlib.sha256(" ".join(sorted(file.name + file.sha256 for file in self.files())).encode()).hexdigest()

    def tokenizer_warning(self) -> str | None:
        """A warning if the tokenizer loses too much of any split."""
        shares = {name: split.unknown_tokens / max(split.tokens, 1) for name, split in self.splits.items()}
        worst = max(shares, key=shares.__getitem__)
        return unknown_tokens_warning(self.tokenizer_name, shares[worst], worst, self.splits[worst].mostly_chinese)


def unknown_tokens_warning(tokenizer: str, share: float, split: str, mostly_chinese: bool) -> str | None:
    if share <= UNKNOWN_SHARE_LIMIT:
        return None
    better = (
        "google-bert/bert-base-chinese" if mostly_chinese and "chinese" not in tokenizer else "openai-community/gpt2"
    )
    return (
        f"{tokenizer} turns {share:.0%} of the {split} text into unknown tokens, which no model "
        f"can learn or say. Prepare the shards with --tokenizer {better}; it works with any backbone."
    )
