"""An export's checksums. They lie in its weights file, which is replaced last and by one rename."""

import json
import zlib
from pathlib import Path

from safetensors import safe_open

from edu_dist.common import tensorfile
from edu_dist.common.errors import UserError

TOKENIZER, WEIGHTS = "tokenizer.json", "model.safetensors"
_TOKENIZER_KEY = "tokenizer_crc32"


def of_tokenizer(folder: Path) -> dict[str, str]:
    """For the weights' metadata. It is taken of the JSON's values, so that line endings play no part."""
    stored = json.loads((folder / TOKENIZER).read_bytes())
    return {_TOKENIZER_KEY: f"{zlib.crc32(json.dumps(stored).encode()):08x}"}


def check(folder: Path) -> None:
    """Those that are present: earlier exports and other people's models have none."""
    with safe_open(folder / WEIGHTS, "pt") as stored:
        metadata = stored.metadata() or {}
    expected = metadata.get(tensorfile.DATA_CHECKSUM)
    if expected and expected != tensorfile.data_checksum(folder / WEIGHTS):
        raise UserError(f"{folder / WEIGHTS} is damaged: it fails its checksum.")
    if _TOKENIZER_KEY in metadata and metadata[_TOKENIZER_KEY] != of_tokenizer(folder)[_TOKENIZER_KEY]:
        raise UserError(f"{folder / TOKENIZER} is not the one that these weights were trained with.")
