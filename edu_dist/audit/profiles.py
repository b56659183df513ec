"""The stage from a persona to its facts and probes, which lie in a folder. A file that people have edited stays."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from edu_dist.audit import facts, stages
from edu_dist.audit.models import Models
from edu_dist.audit.probes import ProbeWriter
from edu_dist.audit.records import AUDIT, METHOD, Audit
from edu_dist.audit.stages import Inputs, WrittenFile
from edu_dist.character import files
from edu_dist.character.files import FACTS, PROBES
from edu_dist.character.records import Character, Fact, Probe, Profile
from edu_dist.common.console import say, warn
from edu_dist.common.errors import UserError
from edu_dist.common.files import move_aside, write_text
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


def set_aside_if_another(folder: Path, character: Character) -> None:
    """For one of a cast, whose description may have changed. Its files may hold people's work, so they are kept."""
    earlier = stored_character(folder) or (Audit.read(folder) if (folder / AUDIT).exists() else None)
    if earlier and earlier.persona != character.persona:
        set_aside(folder, character.name)


def set_aside(folder: Path, name: str) -> None:
    home = move_aside(folder)
    say(f"The description of {name or folder.name} has changed. Its earlier files are now in {home}.")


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
    if known and all(each.secret for each in known):
        raise UserError(f"every fact in {folder / FACTS} is marked as a secret, so there is nothing to ask.")

    stale = [probe for probe in stored if known and not _is_current(probe, known)]
    if stale and edited_probes:
        listed = " | ".join(sorted({probe.fact for probe in stale}))
        warn(f"{folder / PROBES} still asks about what {FACTS} no longer has: {listed}")
    elif stale:
        stored = [probe for probe in stored if probe not in stale]

    asked = {(probe.fact, probe.kind == "secret") for probe in stored if probe.asks_for_fact or probe.kind == "secret"}
    waiting = [each for each in known if (each.fact, each.secret) not in asked]
    found = stored
    if waiting:
        writer = ProbeWriter(known, prose.language_of(character.persona), models.writer, models.judge)
        found = _with_new_probes(folder, stored, waiting, writer)
    if found != profile.probes or (changed and not edited_probes):
        if not edited_probes:
            _add_version(folder, record, record.probes, files.to_text(found), models)
        write_text(folder / PROBES, files.to_text(found))
    return Profile(character=record.character, facts=known, probes=found)


def _is_current(probe: Probe, known: Sequence[Fact]) -> bool:
    """Some kinds are on no fact of the persona."""
    is_on_a_fact = probe.asks_for_fact or probe.kind in ("reworded_premise", "secret")
    return not is_on_a_fact or any((each.fact, each.secret) == (probe.fact, probe.kind == "secret") for each in known)


def _inputs(models: Models) -> Inputs:
    return stages.inputs(writer=models.writer.identity, judge=models.judge_identity, method=METHOD)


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
    found, character.manner, character.unread = facts.find_facts(character.description, character.name, writer, judge)
    if all(each.secret for each in found):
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
            say(f"a secret, which it must not tell: {each.fact!r}")
    for part in character.unread:
        say(f"gave no fact: {part!r}")
    return found


def _with_new_probes(
    folder: Path, stored: Sequence[Probe], waiting: Sequence[Fact], writer: ProbeWriter
) -> list[Probe]:
    new = writer.of_facts([each.fact for each in waiting if not each.secret])
    if not any(probe.asks_for_fact for probe in (*stored, *new)):
        raise UserError(
            f"the writer, {writer.writer.name}, wrote no usable question on {folder / FACTS}. Its last answer was "
            f"{writer.writer.last_reply.quoted()}. Run the command again, or try another --writer."
        )
    for each in waiting:
        if not each.secret and all(probe.fact != each.fact for probe in new if probe.asks_for_fact):
            warn(f"no usable question was written on {each.fact!r}. Add one to {folder / PROBES}.")
    new += writer.of_secrets([each for each in waiting if each.secret])
    return [*(stored or writer.of_no_fact()), *(probe for probe in new if probe not in stored)]
