"""The audits before and after teaching, on the probes that training never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from edu_dist.audit.files import Probe
from edu_dist.audit.records import AUDIT, PROBES, REPLIES, Audit, Judged, read_finished
from edu_dist.audit.run import Job
from edu_dist.common.console import say
from edu_dist.common.errors import UserError
from edu_dist.common.wording import counted
from edu_dist.corpora import Dialogue, Source, read_all
from edu_dist.corpora.records import USER
from edu_dist.evaluation import fingerprints
from edu_dist.inference import open_client
from edu_dist.teach.held_out import unseen
from edu_dist.teach.lessons import Lessons

BEFORE, AFTER = "before", "after"


@dataclass
class Proof:
    lessons: Lessons
    depths: Sequence[int]
    max_tokens: int

    def audit(self, key: str, stage: str, model: str) -> tuple[Audit, list[Judged]]:
        """One that has been made from the same is only read."""
        lessons = self.lessons
        folder, member = lessons.folder, lessons.cast[key]
        out, probes = member.path / stage, self._probes[key]
        asked = [member.character.persona, probes, self.depths, self.max_tokens, lessons.judge_name]
        fingerprint = fingerprints.of_rows([open_client(model, precision=lessons.precision).identity(), *asked])
        entry = f"{key}/{stage}"
        if folder.record.audited.get(entry) != fingerprint or not all(
            (out / name).exists() for name in (AUDIT, REPLIES)
        ):
            folder.record.audited.pop(entry, None)
            folder.store()
            for name in (PROBES, REPLIES):  # of an earlier model, or earlier probes
                (out / name).unlink(missing_ok=True)
            job = Job(out, lessons.judge_name, lessons.concurrency, overwrite=False, precision=lessons.precision)
            job.of_model(model, member.character, probes, None, self.depths, self.max_tokens)
            folder.record.audited[entry] = fingerprint
            folder.store()
        return read_finished(out)

    @cached_property
    def _probes(self) -> dict[str, list[Probe]]:
        """The writer's conversations avoid every probe, so this may be known before they are written."""
        lessons = self.lessons
        conversations = list(lessons.own)
        if lessons.are_written():
            dialogues = read_all([Source(lessons.folder.conversations)], Dialogue)
            conversations = [dialogue.messages for dialogue in dialogues]
        turns = [message.text for each in conversations for message in each if message.role == USER]

        found = {}
        for key, member in lessons.cast.items():
            found[key] = unseen(member.probes, member.character.persona, turns)
            if not any(probe.fact for probe in found[key]):
                raise UserError(f"the conversations hold every probe of {member.path / PROBES}. Add others to it.")
            if seen := len(member.probes) - len(found[key]):
                say(f"{key}: {counted(seen, 'probe')} left out, whose wording or false value is in the conversations.")
        return found
