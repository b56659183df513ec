"""The personas that a model was taught, in its folder. It is told its own where a prompt has none."""

from collections.abc import Collection, Mapping
from pathlib import Path

from pydantic import BaseModel

from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.common.versioned import parse_versioned
from edu_dist.corpora.cast_file import matching
from edu_dist.corpora.examples import Example
from edu_dist.corpora.fields.personas import lines
from edu_dist.corpora.persona_file import Additions, with_additions

FORMAT_VERSION = 2  # 1 had no additions
FILE = "personas.json"


class Stored(BaseModel):
    format_version: int = FORMAT_VERSION
    personas: dict[str, str]  # under the characters' names
    additions: dict[str, Additions] = {}  # under the same names, of those that have any


def write(folder: Path, personas: dict[str, str], additions: Mapping[str, Additions] | None = None) -> None:
    kept = {name: each for name, each in (additions or {}).items() if each}
    write_text(folder / FILE, Stored(personas=personas, additions=kept).model_dump_json(indent=2))


def read(folder: Path) -> dict[str, str]:
    return _stored(folder).personas


def read_additions(folder: Path) -> dict[str, Additions]:
    return _stored(folder).additions


def whole_name(given: str, names: Collection[str]) -> str:
    """`given` is a name, or else one word of it."""
    found = matching(given, {name: name for name in names})
    if len(found) != 1:
        raise UserError(f"--character {given}: this model was taught {', '.join(names) or 'no character'}.")
    return found[0]


def in_character(example: Example, personas: Mapping[str, str], additions: Mapping[str, Additions]) -> Example:
    """With the model's own persona, if it has just one and the example has none.

    An example whose persona is one that was taught also gets that character's lore and notes.
    """
    if not example.persona and len(personas) == 1:
        example = example.with_persona(list(personas.values()))
    given = lines("\n".join(example.persona))
    name = next((name for name, text in personas.items() if name in additions and lines(text) == given), None)
    return example if name is None else with_additions(example, additions[name])


def _stored(folder: Path) -> Stored:
    path = folder / FILE
    if not path.exists():
        return Stored(personas={})
    return parse_versioned(path.read_bytes(), path, FORMAT_VERSION, Stored.model_validate)
