"""Blind, shuffled sheets for human raters, and the key that says which system wrote what."""

import csv
import io
import random
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.common.versioned import parse_versioned
from edu_dist.corpora.examples import Example
from edu_dist.evaluation.tables import as_text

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
    paired = protocol == "cvae-t"
    draw = random.Random(seed)
    systems = list(replies)
    if paired and len(systems) != 2:
        raise UserError(f"the cvae-t protocol compares two systems, not {len(systems)}.")
    eligible = [index for index, example in enumerate(examples) if not paired or _has_long_context(example)]
    if not eligible:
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

    _store(folder, key.model_dump_json(indent=2), _sheet(key, examples, replies))
    return len(chosen)


def _has_long_context(example: Example) -> bool:
    spoken = filter(None, example.history)
    return len(list(islice(spoken, _PAIR_CONTEXT_TURNS))) == _PAIR_CONTEXT_TURNS


def _sheet(key: Key, examples: Sequence[Example], replies: Mapping[str, Sequence[str]]) -> str:
    criteria = CRITERIA[key.protocol]
    reply_columns = ["a", "b"] if key.protocol == "cvae-t" else ["reply"]
    stream = io.StringIO()
    stream.write("\ufeff")  # with a BOM, Excel reads UTF-8
    writer = csv.writer(stream)
    writer.writerow(["id", "persona", "context", *reply_columns, *criteria])
    for name, item in key.items.items():
        example = examples[item.example]
        shown = [replies[system][item.example] for system in item.systems]
        texts = [" ".join(example.persona), " / ".join(filter(None, example.history)), *shown]
        writer.writerow([name, *map(as_text, texts), *[""] * len(criteria)])
    return stream.getvalue()


def _store(folder: Path, key: str, sheet: str) -> None:
    """Both files or neither, so that the same command can be run again after a failure."""
    if (folder / SHEET).exists():
        raise UserError(f"{folder} already holds {SHEET}. Choose another --out.")
    # This very key, alone, is what a killed export leaves. Any other belongs to a sheet that raters may have.
    had_key = (folder / KEY).exists()
    if had_key and (folder / KEY).read_bytes() != key.encode():
        raise UserError(f"{folder} already holds {KEY}. Choose another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        write_text(folder / KEY, key)
        write_text(folder / SHEET, sheet)
    except BaseException:
        (folder / SHEET).unlink(missing_ok=True)
        if not had_key:
            (folder / KEY).unlink(missing_ok=True)
        raise
