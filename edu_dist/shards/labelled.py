"""Shards for a referee: NLI rows stored as dialogues whose response is the digit of their label."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.corpora import LABELS, Dialogue, Inference, Source, read_all
from edu_dist.shards.prepare import write_shards
from edu_dist.tokens.tokenizer import Tokenizer

_INPUTS = "inputs.json"


def prepare_labelled(
    train: Sequence[Source], valid: Sequence[Source], holdout_rows: int | None, tokenizer: str, out: Path
) -> Counter[str]:
    """Returns the validation rows' labels. The same input again leaves the shards as they are."""
    held = _held_keys(train, holdout_rows) if holdout_rows else set()

    def rows() -> Iterator[tuple[str, Inference]]:
        yield from (("valid", row) for row in read_all(valid, Inference))
        for row in read_all(train, Inference):
            yield "valid" if _key(row) in held else "train", row

    digest = hashlib.sha256(tokenizer.encode())
    labels = {"train": Counter[str](), "valid": Counter[str]()}
    for split, row in rows():
        digest.update(repr((split, row)).encode())
        labels[split][row.label] += 1
    if len(labels["train"]) < 2:
        raise UserError(f"{', '.join(str(source.path) for source in train)}: a referee needs rows of several labels.")
    record = json.dumps({"format_version": 1, "sha256": digest.hexdigest()})
    if not (out / _INPUTS).exists():
        dialogues = ((split, _dialogue(row)) for split, row in rows())
        write_shards(dialogues, Tokenizer.from_pretrained(tokenizer), out)
        write_text(out / _INPUTS, record)
    elif (out / _INPUTS).read_text() != record:
        raise UserError(f"{out.parent} was started on other rows or another backbone. Choose another --out.")
    return labels["valid"]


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
