"""`edu-dist write` and `edu-dist teach`, stage by stage."""

from collections.abc import Sequence
from math import ceil

from edu_dist.audit import corrections
from edu_dist.audit.cast import labels_of
from edu_dist.audit.models import Models
from edu_dist.audit.records import CHARACTERS, REPORT, Audit, Judged
from edu_dist.audit.report import page
from edu_dist.audit.report_data import Side, View
from edu_dist.audit.run import Settings
from edu_dist.common.console import say, warn
from edu_dist.common.files import write_text
from edu_dist.common.wording import counted
from edu_dist.teach import estimate, outcome, stages
from edu_dist.teach.conversations import Conversation
from edu_dist.teach.folder import Folder
from edu_dist.teach.stages import AFTER, BEFORE, Cast
from edu_dist.teach.training import Training
from edu_dist.training.record import MODEL

Audits = dict[str, tuple[Audit, list[Judged]]]  # under the characters' keys


def write(folder: Folder, own: Sequence[Conversation], models: Models) -> Cast:
    """Facts, probes and conversations. Gives the characters that the conversations are for."""
    while True:
        cast = stages.complete_cast(folder, models)
        stages.write_conversations(folder, cast, own, models)
        if not stages.were_corrected(folder, cast):
            models.release()  # the writer and the student may not fit in memory together
            return cast
        say("Facts or probes were corrected meanwhile, and that is taken up now.")


def teach(folder: Folder, own: Sequence[Conversation], models: Models, training: Training, settings: Settings) -> int:
    """Gives the trainer's exit status. If that is 0, the folder's record has the outcome."""
    backbone = training.backbone  # so a wrong one is refused before the long work
    folder.record.summary = {}
    if minutes := estimate.minutes(folder, own, models, training):
        parts = ", ".join(f"{stage} {ceil(each)}" for stage, each in minutes.items())
        total = counted(sum(map(ceil, minutes.values())), "minute")
        say(f"This will take roughly {total} ({parts}). After an interruption, the same command resumes.")

    say("1/4 Facts, probes and conversations")
    cast = write(folder, own, models)
    for line in (*folder.record.counts(), f"conversations: {folder.conversations}"):
        say(line)

    # The data is fixed first, so that the audits leave out just the probes that the model is trained on.
    shards, conversations = training.prepare(folder)
    unseen = stages.with_unseen_probes(folder, cast, conversations)
    say(f"2/4 The audit of {backbone}")
    before = _audits(folder, unseen, BEFORE, backbone, settings, models)

    say("3/4 Training")
    names = labels_of({key: profile.character for key, profile in cast.items()})
    if status := training.run(folder, shards, {names[key]: profile.character for key, profile in cast.items()}):
        return status

    say("4/4 The audit of the taught model")
    after = _audits(folder, unseen, AFTER, str(folder.path / MODEL), settings, models)
    _report(folder, names, before, after)
    corrections.warn_of_unused([audit for audit, _ in (*before.values(), *after.values())])
    for misplaced in folder.path.glob(f"{CHARACTERS}/**/{corrections.CORRECTIONS}"):
        warn(f"{misplaced} is not read there. Move it to {folder.path}.")
    if stages.were_corrected(folder, cast) or training.data_of(folder) != shards:
        warn("files were corrected after training began. Run the same command again to teach the corrections.")
    return 0


def _audits(folder: Folder, cast: Cast, stage: str, model: str, settings: Settings, models: Models) -> Audits:
    return {
        key: stages.audit(model, profile, settings, models.in_folder(folder.of_character(key) / stage))
        for key, profile in cast.items()
    }


def _report(folder: Folder, names: dict[str, str], before: Audits, after: Audits) -> None:
    views, outcomes = [], {}
    for key, name in names.items():
        first, second = Side("Before", *before[key]), Side("After", *after[key])
        outcomes[name] = outcome.of_character(first, second)
        views.append(View([first, second], outcome.sentence(name, outcomes[name])))
    write_text(folder.path / REPORT, page(views))
    folder.record.summary = {"worse": any(each["worse"] for each in outcomes.values()), "characters": outcomes}
    folder.store()
