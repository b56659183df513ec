"""Hashes that an evaluation stores, so that `compare` pairs only what can be paired."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import tokenizers

from edu_dist.common.hub import download
from edu_dist.corpora.examples import Example
from edu_dist.export.bundle import CONFIG, WEIGHTS
from edu_dist.inference import is_url


def of_rows(rows: Iterable[object]) -> str:
    """The SHA-256 of `repr(list(rows))`, a row at a time. So the names of classes and fields are part of the format."""
    digest = hashlib.sha256(b"[")
    for index, row in enumerate(rows):
        if index:
            digest.update(b", ")
        digest.update(repr(row).encode())
    digest.update(b"]")
    return digest.hexdigest()


def of_examples(examples: Iterable[Example]) -> str:
    """Equal for copies of a corpus with and without candidates."""
    return of_rows((list(each.persona), list(each.history), each.response) for each in examples)


def of_tokens(tokenizer: tokenizers.Tokenizer, texts: Iterable[str]) -> str:
    """Equal for tokenizers that split these texts alike, whatever their names, ids and special tokens."""
    return of_rows(tokenizer.encode(text, add_special_tokens=False).tokens for text in texts)


def of_judge(name: str) -> str:
    """Of its config and weights, so that it may move, and so that another in its place is noticed."""
    if is_url(name):
        return of_rows([name])
    folder = Path(name) if Path(name).exists() else download(name, [CONFIG])  # loading it has cached the weights
    if (folder / "model" / WEIGHTS).is_file():  # a referee's run folder
        folder /= "model"
    weights = sorted(folder.glob("*.safetensors")) or sorted(folder.glob("pytorch_model*.bin"))
    return of_rows(map(_of_file, [folder / CONFIG, *weights]))


def _of_file(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
