"""The audit of a cast: an audit of each character, in a folder of its own, and one report and summary for all."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from edu_dist.audit import profiles, summary, wording
from edu_dist.audit.models import Models
from edu_dist.audit.records import AUDIT, CAST, CHARACTERS, REPORT, Audit, Judged, read_finished
from edu_dist.audit.report import page
from edu_dist.audit.report_data import Side, View
from edu_dist.audit.run import Settings, audit_model
from edu_dist.character.records import Character, Probe
from edu_dist.common.console import say
from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.common.locks import locked
from edu_dist.common.versioned import parse_versioned

FORMAT_VERSION = 1
Finished = tuple[Audit, list[Judged]]


class CastAudit(BaseModel):
    """It is written when the audit begins, and has a summary once every character's has ended."""

    format_version: int = FORMAT_VERSION
    subject: str
    characters: list[str]  # their folders' names
    summary: dict[str, Any] = {}

    @classmethod
    def read(cls, folder: Path) -> "CastAudit":
        return parse_versioned((folder / CAST).read_bytes(), folder / CAST, FORMAT_VERSION, cls.model_validate)


def is_cast_audit(folder: Path) -> bool:
    return (folder / CAST).is_file()


def _check_folder(folder: Path, subject: str, overwrite: bool) -> None:
    if is_cast_audit(folder):
        if CastAudit.read(folder).subject != subject and not overwrite:
            raise UserError(f"{folder} holds another audit. Choose another --out, or add --overwrite.")
    elif found := [name for name in (AUDIT, REPORT, CHARACTERS) if (folder / name).exists()]:
        raise UserError(f"{folder} holds {found[0]}, but is no folder of a cast's audit. Choose another --out.")


def audit_cast(
    name: str,
    cast: Mapping[str, Character],
    given: Mapping[str, Sequence[Probe]],
    settings: Settings,
    models: Models,
    overwrite: bool,
) -> tuple[summary.Summary, list[Audit]]:
    """Both mappings have the characters' keys. The lore's facts are asked of the first character alone."""
    folder = models.folder
    with locked(folder):
        _check_folder(folder, name, overwrite)
        record = CastAudit(subject=name, characters=list(cast))
        write_text(folder / CAST, record.model_dump_json(indent=2))
        for number, (key, character) in enumerate(cast.items(), 1):
            say(f"{number}/{len(cast)} {character.name or key}")
            own = models.in_folder(folder / CHARACTERS / key)
            profiles.set_aside_if_another(own.folder, character)
            audit_model(name, character, given.get(key, ()), settings, own, overwrite)
            own.release()
            settings = replace(settings, lore=settings.lore and settings.lore.once_asked())

        finished = _read_each(folder, list(cast))
        record.summary = summary.of_cast(finished)
        views = [
            View([Side(label, *each)], wording.of_member(label, each[0].summary)) for label, each in finished.items()
        ]
        write_text(folder / REPORT, page(views, record.summary["verdict"]))
        write_text(folder / CAST, record.model_dump_json(indent=2))
    return record.summary, [audit for audit, _ in finished.values()]


def read_finished_cast(folder: Path) -> dict[str, Finished]:
    if not is_cast_audit(folder):
        raise UserError(
            f"{folder} is no audit of a cast. For one character of a cast, name its folder in {CHARACTERS}/."
        )
    record = CastAudit.read(folder)
    if not record.summary:
        raise UserError(f"the audit in {folder} has not ended. Run its command again.")
    return _read_each(folder, record.characters)


def labels_of(cast: Mapping[str, Character]) -> dict[str, str]:
    """Under each character's key: its own name, unless it has none or shares it."""
    names = [character.name for character in cast.values()]
    return {key: name if name and names.count(name) == 1 else key for key, name in zip(cast, names, strict=True)}


def _read_each(folder: Path, keys: Sequence[str]) -> dict[str, Finished]:
    """Under the characters' labels."""
    finished = {key: read_finished(folder / CHARACTERS / key) for key in keys}
    labels = labels_of({key: audit for key, (audit, _) in finished.items()})
    return {labels[key]: each for key, each in finished.items()}
