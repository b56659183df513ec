"""The stages before and after training. Each takes and gives plain data, and reuses only what is still current."""

from collections.abc import Mapping, Sequence

from edu_dist.audit import profiles, stages
from edu_dist.audit.models import Models
from edu_dist.audit.records import AUDIT, REPLIES, Audit, Judged, read_finished
from edu_dist.audit.run import Settings, audit_model, inputs_of
from edu_dist.audit.stages import Inputs
from edu_dist.character.files import PROBES
from edu_dist.character.records import Profile
from edu_dist.common.console import say, warn
from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.common.wording import counted
from edu_dist.corpora.records import SYSTEM, USER
from edu_dist.evaluation import fingerprints
from edu_dist.teach import writing
from edu_dist.teach.conversations import Conversation, to_lines
from edu_dist.teach.folder import Folder
from edu_dist.teach.held_out import unseen

BEFORE, AFTER = "before", "after"
Cast = Mapping[str, Profile]  # under the characters' keys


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


def conversations_stay(folder: Folder, cast: Cast, own: Sequence[Conversation], models: Models) -> bool:
    """One that was edited always does."""
    written, path = folder.record.conversations, folder.conversations
    return path.exists() and (written.is_edited(path) or not written.changes(path, _inputs(cast, own, models)))


def write_conversations(folder: Folder, cast: Cast, own: Sequence[Conversation], models: Models) -> None:
    record, path = folder.record, folder.conversations
    made_from = _inputs(cast, own, models)
    if not conversations_stay(folder, cast, own, models):
        written = writing.write_conversations(list(cast.values()), own, models.writer, models.judge)
        if not record.conversations.is_edited(path):  # while that was written
            _store(folder, written, made_from)

    changed = record.conversations.changes(path, made_from)
    folder.store()
    if "characters" in changed:
        raise UserError(
            f"the characters, their facts or --chats have changed since {path} was written, and so has that file. "
            "Move it away to have a new one written, or undo the other change."
        )
    if changed:
        warn(
            f"{path} was edited, so it stays although the {' and the '.join(changed)} changed. "
            "Move it away to have a new one written."
        )


def _inputs(cast: Cast, own: Sequence[Conversation], models: Models) -> Inputs:
    """Probes are not among them: one that the conversations hold is left out of the audits."""
    characters = [
        (profile.character.persona, [(each.fact, each.secret) for each in writing.facts_of(profile)])
        for profile in cast.values()
    ]
    of_models = stages.inputs(writer=models.writer.identity, judge=models.judge_identity)
    return {"characters": fingerprints.of_rows([*characters, to_lines(own)]), **of_models}


def _store(folder: Folder, written: writing.Written, made_from: Inputs) -> None:
    record = folder.record
    keeps_validation = record.validation.is_edited(folder.validation)
    for_training, for_validation = to_lines(written.for_training), to_lines(written.for_validation)
    record.conversations.add(for_training, made_from)
    record.validation.add(for_validation, made_from)
    record.exchanges, record.dropped = dict(written.exchanges), dict(written.dropped)
    folder.store()
    if keeps_validation:
        warn(f"{folder.validation} may have been edited, so it stays. See that it still fits the characters.")
    else:
        write_text(folder.validation, for_validation)
    write_text(folder.conversations, for_training)


def with_unseen_probes(folder: Folder, cast: Cast, conversations: Sequence[Conversation]) -> Cast:
    """Without the probes that these conversations give away."""
    personas = {profile.character.persona for profile in cast.values()}
    found = {}
    for key, profile in cast.items():
        others = personas - {profile.character.persona}  # whose lessons are on facts of their own
        own = [each for each in conversations if not (each[0].role == SYSTEM and each[0].text in others)]
        turns = [message.text for each in own for message in each if message.role == USER]
        probes = unseen(profile.probes, profile.character.persona, turns)
        if not any(probe.asks_for_fact for probe in probes):
            raise UserError(
                f"the conversations hold every probe of {folder.of_character(key) / PROBES}. Add others to it."
            )
        if seen := len(profile.probes) - len(probes):
            say(f"{key}: {counted(seen, 'probe')} left out, whose wording or false value is in the conversations.")
        found[key] = profile.model_copy(update={"probes": probes})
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
