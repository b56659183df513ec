"""`edu-dist write` and `edu-dist teach`, stage by stage."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from edu_dist.audit import corrections
from edu_dist.audit.cast import labels_of
from edu_dist.audit.lore import LORE, Lore, complete_lore
from edu_dist.audit.models import Models
from edu_dist.audit.records import CHARACTERS, REPORT, Audit, Judged
from edu_dist.audit.report import page
from edu_dist.audit.report_data import Side, View
from edu_dist.audit.run import Settings
from edu_dist.common.console import say, warn
from edu_dist.common.files import write_text
from edu_dist.corpora.persona_file import Persona
from edu_dist.teach import best_prompt, handing_over, outcome, parts, stages
from edu_dist.teach.folder import Folder
from edu_dist.teach.own_chats import OwnChats
from edu_dist.teach.stages import AFTER, BEFORE, Cast, Student
from edu_dist.teach.training import Training
from edu_dist.training.record import MODEL

Audits = dict[str, tuple[Audit, list[Judged]]]  # under the characters' keys
Known = tuple[Cast, Lore | None]


@dataclass
class Given:
    """What the user has brought."""

    personas: Mapping[str, Persona]
    chats: OwnChats
    lore: str = ""


def write(folder: Folder, given: Given, models: Models) -> None:
    """Facts, probes and conversations, all by the writer."""
    _write_lessons(folder, given, _facts_and_probes(folder, given, models), models, student=None)


def teach(folder: Folder, given: Given, models: Models, training: Training, settings: Settings) -> int:
    """Gives the trainer's exit status. If that is 0, the folder's record has the outcome."""
    backbone = training.backbone.name  # so a wrong one is refused before the long work
    folder.record.summary = {}
    say("1/6 Facts and probes")  # before the primer, so that a writer's or a description's fault shows early
    known = _facts_and_probes(folder, given, models)
    models.release()

    say("2/6 The primer" if training.primer else "2/6 No primer")
    if training.primer:
        say(f"{backbone} is primed once, and then kept in {training.primer.folder}.")
        if status := training.primer.complete(training.ranks):
            return status

    say("3/6 Lessons")
    student = Student(models.subject(training.student), training.student_identity)
    cast, lore = _write_lessons(folder, given, known, models, student)
    student.client.close()
    models.release()
    for line in (*folder.record.counts(), f"conversations: {folder.conversations}"):
        say(line)

    # The data is fixed first, so that the audits leave out just the probes that the model is trained on.
    run = training.of_lessons(folder)
    unseen = stages.with_unseen_probes(folder, cast, run.data.for_training)
    if lore:
        settings = replace(settings, lore=Lore(stages.unseen_probes(LORE, lore.probes, "", run.data.for_training)))
    names = labels_of({key: profile.character for key, profile in cast.items()})
    characters = {names[key]: profile.character for key, profile in cast.items()}

    say("4/6 Training")
    if not handing_over.is_in_front(folder, run.folder):
        if status := run.complete(training.ranks):
            return status
        training.credit_backbone(run.folder / MODEL)
    handing_over.to_front(folder, run.folder, characters)

    say("5/6 The audit of the taught model")
    after = _audits(folder, unseen, AFTER, str(folder.path / MODEL), settings, models)
    say(f"6/6 The audit of {backbone}, with the best prompt")
    more_prompt = best_prompt.after_persona(given.lore, backbone, (each.persona for each in characters.values()))
    before = _audits(folder, unseen, BEFORE, backbone, replace(settings, more_prompt=more_prompt), models)

    _report(folder, names, before, after)
    if folder.record.summary["handed_over"] == outcome.PROMPT:
        prompted = {name: character.with_prompt(more_prompt) for name, character in characters.items()}
        handing_over.to_front(folder, handing_over.copy_of_backbone(folder, backbone), prompted)
        say(f"The taught model is in {run.folder / MODEL}.")
    folder.store()

    corrections.warn_of_unused([audit for audit, _ in (*before.values(), *after.values())])
    for misplaced in folder.path.glob(f"{CHARACTERS}/**/{corrections.CORRECTIONS}"):
        warn(f"{misplaced} is not read there. Move it to {folder.path}.")
    has_other_data = training.data_of(folder).name != run.data.name
    if stages.were_corrected(folder, cast) or has_other_data or parts.were_corrected(folder):
        warn("files were corrected after training began. Run the same command again to teach the corrections.")
    return 0


def _facts_and_probes(folder: Folder, given: Given, models: Models) -> Known:
    stages.record_cast(folder, given.personas)
    lore = complete_lore(given.lore, models) if given.lore else None
    return stages.complete_cast(folder, models), lore


def _write_lessons(folder: Folder, given: Given, known: Known, models: Models, student: Student | None) -> Known:
    """Gives what they are for."""
    while True:
        cast, lore = known
        own = given.chats.by_character({key: profile.character for key, profile in cast.items()})
        stages.write_conversations(folder, cast, lore, own, models, student)
        if not stages.were_corrected(folder, cast):
            return known
        say("Facts or probes were corrected meanwhile, and that is taken up now.")
        known = _facts_and_probes(folder, given, models)


def _audits(folder: Folder, cast: Cast, stage: str, model: str, settings: Settings, models: Models) -> Audits:
    """The lore's facts are asked of the first character alone."""
    found = {}
    for key, profile in cast.items():
        found[key] = stages.audit(model, profile, settings, models.in_folder(folder.of_character(key) / stage))
        settings = replace(settings, lore=settings.lore and settings.lore.once_asked())
    return found


def _report(folder: Folder, names: dict[str, str], before: Audits, after: Audits) -> None:
    """Writes the page, and puts the summary into the record."""
    sides = {name: (Side("Best prompt", *before[key]), Side("Taught", *after[key])) for key, name in names.items()}
    summary = outcome.of_cast(sides)
    views = [View(list(pair), outcome.sentence(name, summary["characters"][name])) for name, pair in sides.items()]
    write_text(folder.path / REPORT, page(views, outcome.verdict(summary)))
    folder.record.summary = summary
