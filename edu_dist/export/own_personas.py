"""The personas that a model was taught, in its folder. It is told its own where a prompt has none."""

from pathlib import Path

from pydantic import BaseModel

from edu_dist.common.files import write_text
from edu_dist.common.versioned import parse_versioned

FORMAT_VERSION = 1
FILE = "personas.json"


class Stored(BaseModel):
    format_version: int = FORMAT_VERSION
    personas: dict[str, str]  # under the characters' names


def write(folder: Path, personas: dict[str, str]) -> None:
    write_text(folder / FILE, Stored(personas=personas).model_dump_json(indent=2))


def read(folder: Path) -> dict[str, str]:
    path = folder / FILE
    if not path.exists():
        return {}
    return parse_versioned(path.read_bytes(), path, FORMAT_VERSION, Stored.model_validate).personas
