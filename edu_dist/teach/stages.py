"""The stages before and after training. Each takes and gives plain data, and reuses only what is still current."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from edu_dist.audit import profiles, stages
from edu_dist.audit.lore import Lore
from edu_dist.audit.models import Models
from edu_dist.audit.records import AUDIT, REPLIES, Audit, Judged, read_finished
from edu_dist.audit.run import Settings, audit_model, inputs_of
from edu_dist.audit.stages import Inputs
from edu_dist.character.files import PROBES
from edu_dist.character.records import Character, Probe, Profile
from edu_dist.common.console import say
from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.common.wording import counted
from edu_dist.corpora.persona_file import Persona
from edu_dist.corpora.records import USER
from edu_dist.inference import Client
from edu_dist.teach import parts
from edu_dist.teach.conversations import Conversation, persona_of, to_lines
from edu_dist.teach.folder import Folder
from edu_dist.teach.held_out import unseen
from edu_dist.teach.lessons import LessonWriter, Written, facts_of
from edu_dist.teach.own_chats import NOBODY

BEFORE, AFTER = "before", "after"
Cast = Mapping[str, Profile]  # under the characters' keys


class Student(NamedTuple):
    client: Client
    identity: str


def record_cast(folder: Folder, personas: Mapping[str, Persona]) -> None:
    """The files of a character whose description has changed are set aside. The others' stay."""
    parts.take_back(folder)
    for key, persona in personas.items():
        known = folder.record.characters.get(key, Character(persona=persona.text))
        own = folder.of_character(key)
        if known.persona != persona.text and own.exists() and any(own.iterdir()):
            profiles.set_aside(own, persona.name)
        own.mkdir(parents=True, exist_ok=True)
        folder.record.characters[key] = Character.of(persona).with_findings_of(known)
    folder.store()


def read_cast(folder: Folder) -> Cast:
    """As far as it has been written."""
    return {key: profiles.read_profile(folder.of_character(key), folder.record.characters[key]) for key in folder.keys}


def complete_cast(folder: Folder, models: Models) -> Cast:
    cast = {}
    for key in folder.keys:
        cast[key] = profiles.complete_profile(folder.of_character(key), folder.record.characters[key], models)
        folder.record.characters[key] = cast[key].character
    folder.store()
    return cast


def were_corrected(folder: Folder, cast: Cast) -> bool:
    """Whether people have changed facts or probes since these were read."""
    return read_cast(folder) != cast


def write_conversations(
    folder: Folder,
    cast: Cast,
    lore: Lore | None,
    own: Mapping[str, Sequence[Conversation]],
    models: Models,
    student: Student | None,
) -> None:
    """`own` are the user's, under the characters' keys."""

    def writer() -> LessonWriter:
        return LessonWriter(models.writer, models.judge, student.client if student else None)

    def of_character(key: str) -> Written:
        return writer().of_character(cast[key], own[key], is_our_world)

    of_models = stages.inputs(writer=models.writer.identity, judge=models.judge_identity)
    of_models |= stages.inputs(student=student.identity) if student else {}
    is_our_world = not lore or lore.is_our_world
    names = []
    for key, profile in cast.items():
        names.append(parts.of_character(key))
        made_from = content_of(profile, own[key]) | of_models | stages.inputs(world=is_our_world)
        parts.complete(folder, names[-1], made_from, partial(of_character, key))
    if lore:
        names.append(parts.OF_LORE)
        made_from = stages.inputs(content=(lore.text, lore.facts)) | of_models
        made_from |= stages.inputs(cast=[content_of(profile, []) for profile in cast.values()])
        parts.complete(folder, parts.OF_LORE, made_from, lambda: writer().of_lore(lore, list(cast.values())))
    if own[NOBODY] or (folder.path / parts.OF_OTHERS).exists():
        names.append(parts.OF_OTHERS)
        made_from = stages.inputs(content=to_lines(own[NOBODY]))
        parts.complete(folder, parts.OF_OTHERS, made_from, lambda: Written(list(own[NOBODY])))
    parts.join(folder, names)


def content_of(profile: Profile, own: Sequence[Conversation]) -> Inputs:
    """Probes are not part of it: one that the conversations hold is left out of the audits."""
    facts = [(each.fact, each.secret) for each in facts_of(profile)]
    return stages.inputs(content=(profile.character.persona, facts, to_lines(own)))


def with_unseen_probes(folder: Folder, cast: Cast, conversations: Sequence[Conversation]) -> Cast:
    """Without the probes that these conversations give away."""
    personas = {profile.character.persona for profile in cast.values()}
    found = {}
    for key, profile in cast.items():
        others = personas - {profile.character.persona}  # whose lessons are on facts of their own
        own = [each for each in conversations if persona_of(each) not in others]
        probes = unseen_probes(key, profile.probes, profile.character.persona, own)
        if not any(probe.asks_for_fact for probe in probes):
            raise UserError(
                f"the conversations hold every probe of {folder.of_character(key) / PROBES}. Add others to it."
            )
        found[key] = profile.model_copy(update={"probes": probes})
    return found


def unseen_probes(owner: str, probes: Sequence[Probe], persona: str, taught: Sequence[Conversation]) -> list[Probe]:
    found = unseen(probes, persona, [message.text for each in taught for message in each if message.role == USER])
    if seen := len(probes) - len(found):
        say(f"{owner}: {counted(seen, 'probe')} left out, whose wording or false value is in the conversations.")
    return found


def audit(model: str, profile: Profile, settings: Settings, models: Models) -> tuple[Audit, list[Judged]]:
    """In the models' folder."""
    out = models.folder
    made_from = inputs_of(models.subject(model), profile.character, profile.probes, settings, models)
    earlier = Audit.read(out) if (out / AUDIT).exists() else None
    if not (earlier and earlier.summary and earlier.made_from == made_from and (out / REPLIES).exists()):
        if earlier:  # its cached replies stay, since those of another model have other keys
            write_text(out / AUDIT, earlier.model_copy(update={"summary": {}}).model_dump_json(indent=2))
        (out / PROBES).unlink(missing_ok=True)
        audit_model(model, profile.character, profile.probes, settings, models, overwrite=False)
        models.release()
    return read_finished(out)
