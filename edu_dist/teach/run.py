"""`edu-dist teach`, stage by stage. A stage whose inputs have not changed is not done again."""

from math import ceil

from edu_dist.audit.records import REPORT, Audit, Judged
from edu_dist.audit.report import page
from edu_dist.common.console import say
from edu_dist.common.files import write_text
from edu_dist.common.wording import counted
from edu_dist.models.chat.spec import ChatSpec
from edu_dist.teach import estimate, outcome
from edu_dist.teach.lessons import Lessons
from edu_dist.teach.proof import AFTER, BEFORE, Proof
from edu_dist.teach.training import Training
from edu_dist.training.record import MODEL


def teach(lessons: Lessons, training: Training, proof: Proof) -> int:
    """Gives the trainer's exit status. If that is 0, the folder's record has the outcome."""
    folder, config = lessons.folder, training.config()
    backbone = ChatSpec.from_config(config.model).name  # so a wrong one is refused before the long work
    is_trained = lessons.are_written() and training.is_done(folder)
    if minutes := estimate.minutes(lessons, config, backbone, is_trained):
        stages = ", ".join(f"{stage} {ceil(each)}" for stage, each in minutes.items())
        total = counted(sum(map(ceil, minutes.values())), "minute")
        say(f"This will take roughly {total} ({stages}). After an interruption, the same command goes on.")

    say("1/5 Facts and probes")
    lessons.write_probes()
    lessons.release()  # the writer and the student may not fit in memory together
    say(f"2/5 The audit of {backbone}")
    before = {key: proof.audit(key, BEFORE, backbone) for key in lessons.cast}

    say("3/5 Conversations")
    lessons.write_conversations()
    lessons.release()
    for line in (*lessons.counts(), f"conversations: {folder.conversations}"):
        say(line)

    say("4/5 Training")
    names = _names(lessons)
    if status := training.run(folder, {names[key]: each.character.persona for key, each in lessons.cast.items()}):
        return status

    say("5/5 The audit of the taught model")
    audits, outcomes = dict[str, tuple[Audit, list[Judged]]](), {}
    for key, name in names.items():
        after = proof.audit(key, AFTER, str(folder.path / MODEL))
        audits |= {f"{name}, {BEFORE}": before[key], f"{name}, {AFTER}": after}
        outcomes[name] = outcome.of_character(before[key][0], after[0])
    write_text(folder.path / REPORT, page(audits, [outcome.sentence(*each) for each in outcomes.items()]))
    folder.record.summary = {"worse": any(each["worse"] for each in outcomes.values()), "characters": outcomes}
    folder.store()
    return 0


def _names(lessons: Lessons) -> dict[str, str]:
    """Under each character's key: its own name, unless it has none or shares it."""
    own = {key: each.character.name for key, each in lessons.cast.items()}
    return {key: name if name and list(own.values()).count(name) == 1 else key for key, name in own.items()}
