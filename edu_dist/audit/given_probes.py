"""`--probes`: a file of probes, or the folder of an earlier `audit` or `teach`."""

from collections.abc import Collection, Sequence
from pathlib import Path

from edu_dist.audit.records import CHARACTERS
from edu_dist.character import files
from edu_dist.character.files import PROBES
from edu_dist.character.records import Probe
from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text


def read(given: Path, keys: Collection[str], encoding: str) -> dict[str, list[Probe]]:
    """Under the key of each character."""
    if len(keys) > 1 and not (given / CHARACTERS).is_dir():
        raise UserError(f"--probes {given}: each of a cast has probes of its own. Name the folder of the cast's audit.")
    found = {}
    for key in keys:
        path = _file_of(key, given)
        found[key] = files.read(path, Probe, encoding)
        if not any(probe.asks_for_fact for probe in found[key]):
            raise UserError(f"{path} has no probe that asks for a fact.")
    return found


def _file_of(key: str, given: Path) -> Path:
    if (given / CHARACTERS).is_dir():
        return given / CHARACTERS / key / PROBES
    return given / PROBES if given.is_dir() else given


def keep(given: Sequence[Probe], path: Path) -> None:
    """A copy, in the new audit's folder."""
    if not path.exists():
        write_text(path, files.to_text(given))
    elif files.read(path, Probe) != list(given):
        raise UserError(f"{path} holds other probes than --probes. Choose another --out, or move that file away.")
