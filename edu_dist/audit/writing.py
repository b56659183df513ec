"""A persona's facts and probes in a folder. What the folder has is kept, since people may have edited it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from edu_dist.audit import facts, files, probes
from edu_dist.audit.files import Fact, Probe
from edu_dist.audit.records import FACTS, PROBES, Character
from edu_dist.audit.script import Script
from edu_dist.common.console import say, warn
from edu_dist.common.errors import UserError
from edu_dist.common.wording import counted
from edu_dist.inference import Client
from edu_dist.judges.judge import Judge
from edu_dist.text import prose

DEFAULT_WRITER = "HuggingFaceTB/SmolLM3-3B"
_MULTILINGUAL_WRITER = "Qwen/Qwen3-4B"


def writer_for(persona: str, named: str | None) -> str:
    language = prose.language_of(persona)
    if not named and language != prose.ENGLISH:
        raise UserError(
            f"the default writer serves English, and this persona is in {language!r}. "
            f"Name one that serves it, as in --writer {_MULTILINGUAL_WRITER}."
        )
    return named or DEFAULT_WRITER


@dataclass
class ProbeFolder:
    path: Path
    character: Character  # reading the persona fills it in
    on_read: Callable[[], None]  # so that it can then be stored

    @property
    def facts(self) -> list[Fact]:
        return files.read(self.path / FACTS, Fact) if (self.path / FACTS).exists() else []

    @property
    def probes(self) -> list[Probe]:
        return files.read(self.path / PROBES, Probe) if (self.path / PROBES).exists() else []

    def complete(self, open_writer: Callable[[], Client], judge: Judge) -> list[Probe]:
        """The folder's probes, with new ones for any fact that has none. Without such a fact, no writer is opened."""
        stored, known = self.probes, self.facts
        probed = {probe.fact for probe in stored if probe.fact}
        if known and (stale := sorted(probed - {each.fact for each in known if not each.secret})):
            warn(f"{self.path / PROBES} still asks about what is no open fact in {FACTS}: {' | '.join(stale)}")
        if stored and all(each.secret or each.fact in probed for each in known):
            return stored

        writer = open_writer()
        known = known or self._written_facts(writer, judge)
        waiting = [each.fact for each in known if not each.secret and each.fact not in probed]
        if not waiting:
            raise UserError(f"every fact in {self.path / FACTS} is marked as a secret, so there is nothing to ask.")
        return self._with_new_probes(stored, waiting, writer, judge)

    def _written_facts(self, writer: Client, judge: Judge) -> list[Fact]:
        character = self.character
        character.name = facts.find_name(character.persona, writer)
        found, character.unread = facts.find_facts(character.persona, character.name, writer, judge)
        if not found:
            raise UserError(
                f"the writer, {writer.name}, gave no fact that the persona supports. If the persona has only style and "
                "instructions, add a fact, such as an age or a job. Otherwise the writer's answers make no sense: they "
                f"are in {writer.set_answers_aside()}. Try another --writer."
            )
        self.on_read()
        files.write(self.path / FACTS, found)
        say(f"{counted(len(found), 'fact')} in {self.path / FACTS}")
        for each in found:
            if each.secret:
                say(f"a secret, which gets no probe: {each.fact!r}")
        for part in character.unread:
            say(f"gave no fact: {part!r}")
        return found

    def _with_new_probes(
        self, stored: Sequence[Probe], waiting: Sequence[str], writer: Client, judge: Judge
    ) -> list[Probe]:
        script = Script.of(prose.language_of(self.character.persona))
        new = probes.write_probes(waiting, script, writer, judge)
        if not new and not stored:
            raise UserError(
                f"the writer, {writer.name}, wrote no usable question on {self.path / FACTS}. Try another --writer."
            )
        for fact in waiting:
            if all(probe.fact != fact for probe in new):
                warn(f"no usable question was written on {fact!r}. Add one to {self.path / PROBES}.")
        found = [*(stored or probes.probes_of_earlier_words(script)), *new]
        if new:
            files.write(self.path / PROBES, found)
        return found
