"""Shards for a referee: NLI rows stored as dialogues whose response is the digit of their label."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.common.versioned import parse_versioned
from edu_dist.corpora import LABELS, Dialogue, Inference, Source, read_all
from edu_dist.shards.prepare import write_shards
from edu_dist.tokens.tokenizer import Tokenizer

FORMAT_VERSION = 2
_INPUTS = "inputs.json"


class Held(NamedTuple):
    """The rows to report a referee's accuracy on."""

    rows: list[Inference]
    are_unseen: bool  # a run that began under format 1 chose its checkpoint by them


def prepare_labelled(
    train: Sequence[Source], valid: Sequence[Source], holdout_rows: int | None, tokenizer: str, out: Path
) -> Held:
    """Half of the held rows choose the checkpoint, and the others are returned. The same input again writes nothing."""
    held = _held_keys(train, holdout_rows) if holdout_rows else set()

    def rows() -> Iterator[tuple[str, Inference]]:
        yield from (("valid", row) for row in read_all(valid, Inference))
        for row in read_all(train, Inference):
            yield "valid" if _key(row) in held else "train", row

    digest = hashlib.sha256(tokenizer.encode())
    labels, held_rows = set(), []
    for split, row in rows():
        digest.update(repr((split, row)).encode())
        if split == "train":
            labels.add(row.label)
        else:
            held_rows.append(row)
    if len(labels) < 2:
        raise UserError(f"{', '.join(str(source.path) for source in train)}: a referee needs rows of several labels.")
    unseen = set(sorted(set(map(_key, held_rows)))[1::2])

    record = {"format_version": FORMAT_VERSION, "sha256": digest.hexdigest()}
    if (out / _INPUTS).exists():
        record = parse_versioned((out / _INPUTS).read_bytes(), out / _INPUTS, FORMAT_VERSION, dict)
    elif not unseen:
        raise UserError("a referee needs two or more held rows: some choose its checkpoint, and the others test it.")
    else:
        seen = ((split, _dialogue(row)) for split, row in rows() if split == "train" or _key(row) not in unseen)
        write_shards(seen, Tokenizer.from_pretrained(tokenizer), out)
        write_text(out / _INPUTS, json.dumps(record))
    if record.get("sha256") != digest.hexdigest():
        raise UserError(f"{out.parent} was started on other rows or another backbone. Choose another --out.")
    if record["format_version"] == 1:
        return Held(held_rows, are_unseen=False)
    return Held([row for row in held_rows if _key(row) in unseen], are_unseen=True)


def _key(row: Inference) -> bytes:
    """Rows are held out by hypothesis, since one utterance recurs with many premises."""
    return hashlib.blake2b(row.hypothesis.lower().replace(" ", "").encode(), digest_size=8).digest()


def _held_keys(sources: Sequence[Source], wanted: int) -> set[bytes]:
    """The lowest ones, until they have this many rows."""
    rows = Counter(map(_key, read_all(sources, Inference)))
    held: set[bytes] = set()
    missing = wanted
    for key in sorted(rows):
        if missing <= 0:
            return held
        held.add(key)
        missing -= rows[key]
    raise UserError(f"--holdout {wanted} leaves none of the {rows.total():,} rows for training.")


def _dialogue(row: Inference) -> Dialogue:
    return Dialogue.of_exchanges([row.hypothesis, str(LABELS.index(row.label))], (row.premise,))
