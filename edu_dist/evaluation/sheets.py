"""Blind, shuffled sheets for human raters, and the key that says which system wrote what."""

import csv
import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.common.versioned import parse_versioned
from edu_dist.corpora.examples import Example
from edu_dist.evaluation.spreadsheet import as_text

FORMAT_VERSION = 1
SHEET, KEY = "sheet.csv", "key.json"
Protocol = Literal["edu", "cvae-t"]
_FIVE = ("1", "2", "3", "4", "5")
# Each protocol's criteria, with the answers that they take.
CRITERIA: dict[str, dict[str, tuple[str, ...]]] = {
    "edu": {"fluency": _FIVE, "informativeness": _FIVE, "relevance": _FIVE, "consistency": ("1", "0", "-1")},
    "cvae-t": dict.fromkeys(["coherence", "informativeness"], ("a", "b", "tie")),
}
_PAIR_CONTEXT_TURNS = 3


class Item(BaseModel):
    example: int
    systems: list[str]  # whose replies it shows, in order


class Key(BaseModel):
    format_version: int = FORMAT_VERSION
    protocol: Protocol
    systems: list[str]
    items: dict[str, Item]

    @classmethod
    def read(cls, path: Path) -> "Key":
        return parse_versioned(path.read_bytes(), path, FORMAT_VERSION, cls.model_validate)


def export(
    folder: Path,
    protocol: Protocol,
    examples: Sequence[Example],
    replies: Mapping[str, Sequence[str]],
    cases: int,
    seed: int,
) -> int:
    """Returns the number of cases, which is lower than asked if the data has too few."""
    if found := [name for name in (SHEET, KEY) if (folder / name).exists()]:
        raise UserError(f"{folder} already holds {found[0]}. Choose another --out.")
    paired = protocol == "cvae-t"
    draw = random.Random(seed)
    systems = list(replies)
    if paired and len(systems) != 2:
        raise UserError(f"the cvae-t protocol compares two systems, not {len(systems)}.")
    turns = [sum(map(bool, each.history)) for each in examples]
    if not (eligible := [index for index, count in enumerate(turns) if not paired or count >= _PAIR_CONTEXT_TURNS]):
        raise UserError(f"no example has a context of {_PAIR_CONTEXT_TURNS} turns or more.")
    chosen = draw.sample(eligible, min(cases, len(eligible)))
    if paired:
        items = [Item(example=index, systems=draw.sample(systems, 2)) for index in chosen]
    else:
        items = [Item(example=index, systems=[system]) for index in chosen for system in systems]
    draw.shuffle(items)
    # The prefix differs between exports, so that a sheet cannot be read with another one's key.
    prefix = f"r{random.Random(repr(items)).randrange(10_000):04d}"
    key = Key(protocol=protocol, systems=systems, items={f"{prefix}x{n}": item for n, item in enumerate(items, 1)})

    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / KEY, key.model_dump_json(indent=2))
    with (folder / SHEET).open("w", encoding="utf-8-sig", newline="") as stream:  # with a BOM, Excel reads UTF-8
        writer = csv.writer(stream)
        writer.writerow(["id", "persona", "context", *(["a", "b"] if paired else ["reply"]), *CRITERIA[protocol]])
        for name, item in key.items.items():
            example = examples[item.example]
            shown = [replies[system][item.example] for system in item.systems]
            texts = [" ".join(example.persona), " / ".join(filter(None, example.history)), *shown]
            writer.writerow([name, *map(as_text, texts), *[""] * len(CRITERIA[protocol])])
    return len(chosen)
