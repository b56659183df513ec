"""An audit from its command to its folder. The same command goes on after any interruption."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from edu_dist.audit import facts, files, logs, summary
from edu_dist.audit.examining import Examiner
from edu_dist.audit.files import Probe
from edu_dist.audit.records import AUDIT, CACHE, FACTS, PROBES, REPLIES, REPORT, Audit, Character, Judged
from edu_dist.audit.report import page
from edu_dist.audit.script import Script
from edu_dist.audit.writing import ProbeFolder, writer_for
from edu_dist.common.console import say
from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.common.locks import locked
from edu_dist.corpora import Dialogue, Source, read_all
from edu_dist.evaluation import fingerprints
from edu_dist.inference import Client, is_url, open_client
from edu_dist.judges.chat_judge import open_judge
from edu_dist.judges.judge import Judge
from edu_dist.judges.nli_judge import default_judge
from edu_dist.text import prose


@dataclass(frozen=True)
class Job:
    out: Path
    judge: str | None
    concurrency: int
    overwrite: bool
    precision: str = "auto"

    def of_model(
        self,
        model: str,
        character: Character,
        given: Sequence[Probe],
        writer: str | None,
        depths: Sequence[int],
        max_tokens: int,
    ) -> Audit:
        """With probes `given`, no writer is asked."""
        persona = character.persona
        subject = self._client(model, "subject")
        judge = self._judge(persona)
        script = Script.of(prose.language_of(persona))
        with self._folder(Audit(subject=model, **character.model_dump())) as audit:
            subject.check()
            if given:
                self._keep(given)
            else:
                given = self._written_probes(audit, writer, judge)
            examiner = Examiner(persona, given, script, judge)
            if not examiner.facts:
                raise UserError("no probe has a fact, so there is nothing to keep.")
            audit.name = audit.name or facts.name_in(examiner.facts)
            audit.conversation, replies = examiner.examine(subject, depths, max_tokens)
            if subject.from_earlier and is_url(model):
                say(f"{subject.from_earlier:,} replies came from the cache. If the model has changed, add --overwrite.")
            audit.judge = judge.name
            audit.probes_fingerprint = fingerprints.of_rows([persona, *sorted(map(str, given)), *depths])
            audit.summary = summary.of_model(replies, [persona, *examiner.facts], audit.name, judge.name)
            self._finish(audit, replies)
        return audit

    def of_logs(self, sources: Sequence[Source], persona: str, limit: int | None) -> Audit:
        names = ", ".join(str(source.path) for source in sources)
        logged = list(islice(logs.logged_replies(read_all(sources, Dialogue), persona), limit))
        if not any(each.persona or each.earlier for each in logged):
            raise UserError(f"{names}: no reply has a persona or an earlier turn to be read against. Add --persona.")
        judge = self._judge(" ".join(each.line.reply for each in logged[:200]))
        with self._folder(Audit(subject=names, persona=persona)) as audit:
            replies = logs.judge_logged(logged, judge)
            audit.judge = judge.name
            audit.summary = summary.of_logs(logged, judge.name)
            self._finish(audit, replies)
        return audit

    def _client(self, name: str, role: str) -> Client:
        return open_client(name, self.out / CACHE / f"{role}.jsonl", self.concurrency, self.precision)

    def _judge(self, text: str) -> Judge:
        return open_judge(self.judge or default_judge(text), self.out / CACHE / "judge.jsonl", self.concurrency)

    @contextmanager
    def _folder(self, audit: Audit) -> Iterator[Audit]:
        """Facts and probes may have been edited, so nothing here removes them."""
        with locked(self.out):
            earlier = Audit.read(self.out) if (self.out / AUDIT).exists() else None
            if not earlier and (found := [name for name in (REPLIES, REPORT, CACHE) if (self.out / name).exists()]):
                raise UserError(f"{self.out} holds {found[0]}, but is no audit's folder. Choose another --out.")
            has_probes = (self.out / FACTS).exists() or (self.out / PROBES).exists()
            if earlier and earlier.persona != audit.persona and has_probes:
                raise UserError(f"{self.out} holds the facts or probes of another persona. Choose another --out.")
            is_another = earlier and (earlier.subject, earlier.persona) != (audit.subject, audit.persona)
            if is_another and (self.out / REPLIES).exists() and not self.overwrite:
                raise UserError(f"{self.out} holds another audit. Choose another --out, or add --overwrite.")
            if self.overwrite:
                (self.out / CACHE / "subject.jsonl").unlink(missing_ok=True)
            if earlier and earlier.persona == audit.persona and not audit.name:
                audit.name, audit.writer, audit.unread = earlier.name, earlier.writer, earlier.unread
            if not earlier or not earlier.summary:  # a finished audit stays whole until this one has ended
                self._store(audit)
            yield audit

    def _keep(self, given: Sequence[Probe]) -> None:
        path = self.out / PROBES
        if not path.exists():
            files.write(path, given)
        elif files.read(path, Probe) != list(given):
            raise UserError(f"{path} holds other probes than --probes. Choose another --out, or move that file away.")

    def _written_probes(self, audit: Audit, name: str | None, judge: Judge) -> list[Probe]:
        def open_writer() -> Client:
            audit.writer = writer_for(audit.persona, name)
            return opened.enter_context(closing(self._client(audit.writer, "writer")))

        with ExitStack() as opened:
            return ProbeFolder(self.out, audit, partial(self._store, audit)).complete(open_writer, judge)

    def _store(self, audit: Audit) -> None:
        write_text(self.out / AUDIT, audit.model_dump_json(indent=2))

    def _finish(self, audit: Audit, replies: Sequence[Judged]) -> None:
        write_text(self.out / REPLIES, "".join(each.model_dump_json() + "\n" for each in replies))
        write_text(self.out / REPORT, page({self.out.name: (audit, replies)}))
        self._store(audit)
