"""The shards and the backbone shapes that all sides of a benchmark train on."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import tokenizers

from edu_dist.corpora.records import Dialogue, Reply
from edu_dist.corpora.source import Source
from edu_dist.shards.prepare import Inputs, prepare, write_shards
from edu_dist.tokenizer import Markers, Tokenizer

# Layers and width. They stand here so that the benchmark needs no network.
SHAPES = {"bob-tiny": (2, 128), "bob-base": (12, 768), "bob-large": (24, 1024)}
VOCABULARY = 30_522
# Mean and standard deviation in tokens, markers included: ConvAI2 and MNLI under BERT's uncased vocabulary.
LENGTHS = {"persona": (36, 9), "query": (13, 4.3), "response": (13, 4.2), "premise": (26, 17), "hypothesis": (13, 4.9)}
_ROWS = 2048
_MARKERS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]


def write_backbone(recipe: str, folder: Path) -> Path:
    """A BERT config without weights."""
    layers, width = SHAPES[recipe]
    shape = {"num_hidden_layers": layers, "hidden_size": width, "intermediate_size": 4 * width}
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"model_type": "bert", "num_attention_heads": width // 64, **shape}))
    return folder


def write_real_shards(data: Sequence[Path], nli: Sequence[Path], tokenizer: str, folder: Path) -> None:
    prepare(Inputs(list(map(Source, data)), nli=list(map(Source, nli)), holdout_pairs=1), tokenizer, folder)


def write_synthetic_shards(folder: Path) -> None:
    words = [*_MARKERS, *map(str, range(len(_MARKERS), VOCABULARY))]
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: i for i, word in enumerate(words)}, "[UNK]"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    write_shards(_rows(), Tokenizer("synthetic", backend, Markers(start=2, separator=3, end=3, unknown=1)), folder)


def _rows() -> Iterator[tuple[str, Dialogue]]:
    draw = np.random.RandomState(0)

    def text(kind: str) -> str:
        mean, deviation = LENGTHS[kind]
        length = round(draw.gamma((mean / deviation) ** 2, deviation**2 / mean)) - (kind != "query")
        return " ".join(map(str, draw.randint(len(_MARKERS), VOCABULARY, max(length, 1))))

    for split in ["train"] * _ROWS + ["valid"] * 16:
        yield split, Dialogue([text("query"), text("response")], [0, 1], [Reply(1, (text("persona"),))])
    for split in ["entailment", "contradiction"] * _ROWS:
        yield split, Dialogue([text("hypothesis")], [0], [Reply(0, (text("premise"),))])
