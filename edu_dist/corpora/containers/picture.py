"""A character card inside a PNG picture, where it is a text chunk of base64."""

import base64
import json
from collections.abc import Iterator
from typing import Any

from edu_dist.common.errors import UserError, first_line
from edu_dist.corpora.containers.source import Source

MAX_BYTES = 32 << 20
_SIGNATURE = b"\x89PNG"


def recognises(source: Source) -> bool:
    if not source.path.is_file():
        return False
    with source.path.open("rb") as stream:
        return stream.read(len(_SIGNATURE)) == _SIGNATURE or source.path.suffix.lower() == ".png"


def rows(source: Source) -> Iterator[Any]:
    from PIL import Image

    path = source.path
    source.line = 1
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is larger than {MAX_BYTES >> 20} MiB, the limit for a picture.")
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            chunks = {name.lower(): text for name, text in picture.text.items()}  # type: ignore[attr-defined]
        card = json.loads(base64.b64decode(chunks.get("ccv3") or chunks["chara"]))
    except KeyError:
        raise UserError(f"{path} is a picture with no character card in it.") from None
    except (OSError, ValueError, SyntaxError, RecursionError, Image.DecompressionBombError) as error:
        raise UserError(f"{path} is no character card: {first_line(error)}.") from None
    yield card
