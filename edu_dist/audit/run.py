"""An audit from its command to its folder. The same command goes on after any interruption."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from edu_dist.audit import facts, files, logs, probes, summary
from edu_dist.audit.examining import Examiner
from edu_dist.audit.files import Fact, Probe
from edu_dist.audit.records import AUDIT, CACHE, FACTS, PROBES, REPLIES, REPORT, Audit, Judged
from edu_dist.audit.report import page
from edu_dist.audit.script import Script
from edu_dist.common.console import say, warn
from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.common.locks import locked
from edu_dist.common.wording import counted
from edu_dist.corpora import Dialogue, Source, prose, read_all
from edu_dist.evaluation import fingerprints
from edu_dist.speaking import Speaker, is_url, open_speaker
from edu_dist.speaking.judge import open_judge
from edu_dist.trained.judge import Judge
from edu_dist.trained.nli_judge import default_judge

DEFAULT_WRITER = "HuggingFaceTB/SmolLM3-3B"
_MULTILINGUAL_WRITER = "Qwen/Qwen3-4B"


@dataclass(frozen=True)
class Job:
    out: Path
    judge: str | None
    concurrency: int
    overwrite: bool

    def of_model(
        self,
        model: str,
        persona: str,
        given: Sequence[Probe],
        writer: str | None,
        depths: Sequence[int],
        max_tokens: int,
    ) -> Audit:
        """With probes `given`, no writer is asked."""
        subject = self._speaker(model, "subject")
        judge = self._judge(persona)
        language = prose.language_of(persona)
        script = Script.of(language)
        with self._folder(Audit(subject=model, persona=persona)) as audit:
            subject.check()
            if given:
                self._keep(given)
            else:
                given = self._written_probes(audit, writer, language, judge)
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

    def _speaker(self, name: str, role: str) -> Speaker:
        return open_speaker(name, self.out / CACHE / f"{role}.jsonl", self.concurrency)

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
            if earlier and earlier.persona == audit.persona:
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

    def _written_probes(self, audit: Audit, name: str | None, language: str, judge: Judge) -> list[Probe]:
        """Those in the folder, and new ones for any of its facts that have none."""
        facts_file, probes_file = self.out / FACTS, self.out / PROBES
        stored = files.read(probes_file, Probe) if probes_file.exists() else []
        known = files.read(facts_file, Fact) if facts_file.exists() else []
        probed = {probe.fact for probe in stored}
        if stored and all(each.fact in probed for each in known):
            return stored
        if not name and language != prose.ENGLISH:
            raise UserError(
                f"the default writer serves English, and this persona is in {language!r}. "
                f"Name one that serves it, as in --writer {_MULTILINGUAL_WRITER}, or give --probes."
            )
        audit.writer = name or DEFAULT_WRITER
        writer = self._speaker(audit.writer, "writer")
        known = known or self._written_facts(audit, writer, judge)
        script = Script.of(language)
        waiting = [each.fact for each in known if each.fact not in probed]
        new = probes.write_probes(waiting, script, writer, judge)
        writer.close()
        if not new and not stored:
            raise UserError(
                f"the writer, {writer.name}, wrote no usable question on {facts_file}. Try another --writer."
            )
        for fact in [fact for fact in waiting if all(probe.fact != fact for probe in new)]:
            warn(f"no usable question was written on {fact!r}. Add one to {probes_file}.")
        found = [*(stored or probes.probes_of_earlier_words(script)), *new]
        if new:
            files.write(probes_file, found)
        return found

    def _written_facts(self, audit: Audit, writer: Speaker, judge: Judge) -> list[Fact]:
        audit.name = facts.find_name(audit.persona, writer)
        found, audit.unread = facts.find_facts(audit.persona, audit.name, writer, judge)
        if not found:
            (self.out / CACHE / "writer.jsonl").replace(self.out / CACHE / "writer-rejected.jsonl")
            raise UserError(
                f"the writer, {writer.name}, gave no fact that the persona supports. If the persona has only style and "
                "instructions, add a fact, such as an age or a job. Otherwise the writer's answers make no sense: they "
                f"are in {self.out / CACHE / 'writer-rejected.jsonl'}. Try another --writer."
            )
        files.write(self.out / FACTS, found)
        self._store(audit)
        say(f"{counted(len(found), 'fact')} in {self.out / FACTS}")
        for part in audit.unread:
            say(f"gave no fact: {part!r}")
        return found

    def _store(self, audit: Audit) -> None:
        write_text(self.out / AUDIT, audit.model_dump_json(indent=2))

    def _finish(self, audit: Audit, replies: Sequence[Judged]) -> None:
        write_text(self.out / REPLIES, "".join(each.model_dump_json() + "\n" for each in replies))
        write_text(self.out / REPORT, page({self.out.name: (audit, replies)}))
        self._store(audit)
