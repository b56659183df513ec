"""The stage from a persona to its facts and probes, which lie in a folder. A file that people have edited stays."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from edu_dist.audit import facts, probes, stages
from edu_dist.audit.models import Models
from edu_dist.audit.script import Script
from edu_dist.audit.stages import Inputs, WrittenFile
from edu_dist.character import files
from edu_dist.character.files import FACTS, PROBES
from edu_dist.character.records import Character, Fact, Probe, Profile
from edu_dist.common.console import say, warn
from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.common.versioned import parse_versioned
from edu_dist.common.wording import counted
from edu_dist.text import prose

FORMAT_VERSION = 1
RECORD = "written.json"


class Record(BaseModel):
    format_version: int = FORMAT_VERSION
    character: Character  # with what the writer found out
    writer: str = ""
    facts: WrittenFile = WrittenFile()
    probes: WrittenFile = WrittenFile()


def read_record(folder: Path, character: Character) -> Record:
    """A new one, unless the folder has this character's."""
    record = _stored_record(folder)
    if not record or record.character.persona != character.persona:
        return Record(character=character.model_copy())
    return record.model_copy(update={"character": character.with_findings_of(record.character)})


def stored_character(folder: Path) -> Character | None:
    record = _stored_record(folder)
    return record.character if record else None


def _stored_record(folder: Path) -> Record | None:
    path = folder / RECORD
    return parse_versioned(path.read_bytes(), path, FORMAT_VERSION, Record.model_validate) if path.exists() else None


def read_profile(folder: Path, character: Character) -> Profile:
    """As far as it has been written."""
    return Profile(
        character=read_record(folder, character).character,
        facts=files.read(folder / FACTS, Fact) if (folder / FACTS).exists() else [],
        probes=files.read(folder / PROBES, Probe) if (folder / PROBES).exists() else [],
    )


def complete_profile(folder: Path, character: Character, models: Models) -> Profile:
    """Writes what is missing or stale: the facts, and the probes of any fact that has none."""
    record = read_record(folder, character)
    profile = read_profile(folder, character)
    known, stored = profile.facts, profile.probes
    edited_facts, edited_probes = record.facts.is_edited(folder / FACTS), record.probes.is_edited(folder / PROBES)

    if changed := _changes(folder, record, models):
        if edited_probes:
            warn(
                f"{folder / PROBES} was edited, so it stays although the {changed} changed. Move it away for new ones."
            )
        else:
            say(f"The {changed} changed, so {'probes' if edited_facts else 'facts and probes'} are written anew.")
            known, stored = known if edited_facts else [], []
    elif edited_probes and models.named_writer and not record.probes.versions:
        say(f"{folder / PROBES} is there already, so the writer writes only for facts that have no probe.")

    if not known and not stored:
        known = _written_facts(folder, record, models)
    open_facts = [each.fact for each in known if not each.secret]
    if known and not open_facts:
        raise UserError(f"every fact in {folder / FACTS} is marked as a secret, so there is nothing to ask.")

    stale = [probe for probe in stored if known and probe.fact and probe.fact not in open_facts]
    if stale and edited_probes:
        listed = " | ".join(sorted({probe.fact for probe in stale}))
        warn(f"{folder / PROBES} still asks about what is no open fact in {FACTS}: {listed}")
    elif stale:
        stored = [probe for probe in stored if probe not in stale]

    waiting = [fact for fact in open_facts if all(probe.fact != fact for probe in stored)]
    found = _with_new_probes(folder, stored, waiting, record.character, models) if waiting else stored
    if found != profile.probes or (changed and not edited_probes):
        if not edited_probes:
            _add_version(folder, record, record.probes, files.to_text(found), models)
        write_text(folder / PROBES, files.to_text(found))
    return Profile(character=record.character, facts=known, probes=found)


def _inputs(models: Models) -> Inputs:
    return stages.inputs(writer=models.writer.identity, judge=models.judge_identity)


def _changes(folder: Path, record: Record, models: Models) -> str:
    """People's own files need no writer, so it is not even looked for."""
    if (folder / PROBES).exists():
        written, path = record.probes, folder / PROBES
    else:
        written, path = record.facts, folder / FACTS
    return " and the ".join(written.changes(path, _inputs(models))) if written.versions else ""


def _add_version(folder: Path, record: Record, written: WrittenFile, text: str, models: Models) -> None:
    written.add(text, _inputs(models))
    record.writer = models.writer_name
    write_text(folder / RECORD, record.model_dump_json(indent=2))


def _written_facts(folder: Path, record: Record, models: Models) -> list[Fact]:
    character, writer = record.character, models.writer
    judge = models.judge  # so that a wrong one is refused before the writer loads
    character.name = character.name or facts.find_name(character.description, writer)
    found, character.unread = facts.find_facts(character.description, character.name, writer, judge)
    if not found:
        raise UserError(
            f"the writer, {writer.name}, gave no fact that the persona supports. If the persona has only style and "
            "instructions, add a fact, such as an age or a job. Otherwise the writer's answers make no sense: its last "
            f"was {writer.last_reply.quoted()}. Run the command again, or try another --writer."
        )
    _add_version(folder, record, record.facts, files.to_text(found), models)
    write_text(folder / FACTS, files.to_text(found))
    say(f"{counted(len(found), 'fact')} in {folder / FACTS}")
    for each in found:
        if each.secret:
            say(f"a secret, which gets no probe: {each.fact!r}")
    for part in character.unread:
        say(f"gave no fact: {part!r}")
    return found


def _with_new_probes(
    folder: Path, stored: Sequence[Probe], waiting: Sequence[str], character: Character, models: Models
) -> list[Probe]:
    script = Script.of(prose.language_of(character.persona))
    new = probes.write_probes(waiting, script, models.writer, models.judge)
    if not new and not any(probe.fact for probe in stored):
        raise UserError(
            f"the writer, {models.writer.name}, wrote no usable question on {folder / FACTS}. Its last answer was "
            f"{models.writer.last_reply.quoted()}. Run the command again, or try another --writer."
        )
    for fact in waiting:
        if all(probe.fact != fact for probe in new):
            warn(f"no usable question was written on {fact!r}. Add one to {folder / PROBES}.")
    return [*(stored or probes.probes_of_earlier_words(script)), *new]
