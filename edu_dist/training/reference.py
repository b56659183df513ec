"""The reference for preferences: by how much the model at step 0 prefers each pair's chosen reply.

Those margins are all that DPO and `preference_accuracy` need of that model, so it is never held a second time.
"""

import json
import zlib
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from edu_dist.common.console import warn
from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.common.versioned import DamagedFileError, parse_versioned
from edu_dist.tokens.batch import AnyRow
from edu_dist.training.record import REFERENCE

FORMAT_VERSION = 1


class Reference(BaseModel):
    model_checksum: int  # of the weights that gave the margins, and of how they were computed
    steps: int = 0  # it has the pairs of the validation split, and of this many steps
    margins: dict[str, float] = {}  # under each pair's key

    @classmethod
    def read(cls, run: Path, model_checksum: int) -> "Reference":
        """What the run has stored, or an empty one if that is lost or is another model's."""
        path = run / REFERENCE
        if path.exists():
            try:
                stored = parse_versioned(path.read_bytes(), path, FORMAT_VERSION, _checked)
                if stored.model_checksum == model_checksum:
                    return stored
            except DamagedFileError as error:
                warn(f"{str(error).rstrip('.')}. It is computed again.")
        return cls(model_checksum=model_checksum)

    def write(self, run: Path) -> None:
        content = self.model_dump()
        stored = {"format_version": FORMAT_VERSION, "crc32": _checksum(content), "reference": content}
        write_text(run / REFERENCE, json.dumps(stored))

    def attach(self, row: AnyRow) -> AnyRow:
        if row.rejected is None:
            return row
        if (margin := self.margins.get(row.pair_key)) is None:
            raise UserError(f"the run's {REFERENCE} lacks a pair. Remove that file, and it is computed again.")
        return row._replace(reference_margin=margin)


def _checksum(content: object) -> int:
    return zlib.crc32(json.dumps(content).encode())


def _checked(stored: dict[str, Any]) -> Reference:
    if stored["crc32"] != _checksum(stored["reference"]):
        raise ValueError("it fails its checksum")
    return Reference.model_validate(stored["reference"])
