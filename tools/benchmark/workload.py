"""The shards and the backbone shapes that all sides of a benchmark train on."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import tokenizers

from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.records import Dialogue
from edu_dist.shards.prepare import Inputs, prepare, write_shards
from edu_dist.tokens.tokenizer import Markers, Tokenizer

# Layers and width. They stand here so that the benchmark needs no network.
SHAPES = {"bob-tiny": (2, 128), "bob-base": (12, 768), "bob-large": (24, 1024)}
VOCABULARY = 30_522
# Mean and standard deviation in tokens, markers included: ConvAI2 and MNLI under BERT's uncased vocabulary.
LENGTHS = {"persona": (36, 9), "query": (13, 4.3), "response": (13, 4.2), "premise": (26, 17), "hypothesis": (13, 4.9)}
# For the host's time. The operators are the same, but at real lengths a CPU's arithmetic would hide their cost.
HOST_WIDTH, HOST_VOCABULARY = 16, 64
HOST_LENGTHS = dict.fromkeys(LENGTHS, (2.5, 0.5))
_ROWS = 2048
_MARKERS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
Lengths = Mapping[str, tuple[float, float]]


def write_backbone(layers: int, width: int, folder: Path) -> Path:
    """A BERT config without weights."""
    shape = {"num_hidden_layers": layers, "hidden_size": width, "intermediate_size": 4 * width}
    heads = max(width // 64, 1)
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"model_type": "bert", "num_attention_heads": heads, **shape}))
    return folder


def write_real_shards(data: Sequence[Path], nli: Sequence[Path], tokenizer: str | None, folder: Path) -> None:
    prepare(Inputs(list(map(Source, data)), nli=list(map(Source, nli)), holdout_pairs=1), tokenizer, folder)


def write_synthetic_shards(vocabulary: int, lengths: Lengths, folder: Path) -> None:
    words = [*_MARKERS, *map(str, range(len(_MARKERS), vocabulary))]
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: i for i, word in enumerate(words)}, "[UNK]"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer = Tokenizer("synthetic", backend, Markers(start=2, separator=3, end=3, unknown=1))
    write_shards(_rows(vocabulary, lengths), tokenizer, folder)


def random_text(draw: np.random.RandomState, vocabulary: int, lengths: Lengths, kind: str) -> str:
    mean, deviation = lengths[kind]
    length = round(draw.gamma((mean / deviation) ** 2, deviation**2 / mean))
    if kind != "query":  # the others get a marker when they are framed
        length -= 1
    return " ".join(map(str, draw.randint(len(_MARKERS), vocabulary, max(length, 1))))


def _rows(vocabulary: int, lengths: Lengths) -> Iterator[tuple[str, Dialogue]]:
    text = partial(random_text, np.random.RandomState(0), vocabulary, lengths)
    for split in ["train"] * _ROWS + ["valid"] * 16:
        yield split, Dialogue.of_exchanges([text("query"), text("response")], (text("persona"),))
    for split in ["entailment", "contradiction"] * _ROWS:
        yield split, Dialogue.of_statement(hypothesis=text("hypothesis"), premise=text("premise"))
