"""A world that a cast shares: its facts, their probes, and whether its people can know of ours."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from edu_dist.audit import stages
from edu_dist.audit.bank import read_bank
from edu_dist.audit.facts import LONGEST_FACT
from edu_dist.audit.given_probes import keep
from edu_dist.audit.models import Models
from edu_dist.audit.probes import translated
from edu_dist.audit.stages import WrittenFile
from edu_dist.audit.tasks import TASKS
from edu_dist.character import files
from edu_dist.character.files import PROBES
from edu_dist.character.records import Probe
from edu_dist.common.console import say, warn
from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.common.locks import locked
from edu_dist.common.versioned import parse_versioned
from edu_dist.common.wording import counted
from edu_dist.inference import Client
from edu_dist.judges.judge import KEEPS, Judge
from edu_dist.text import prose

FORMAT_VERSION = 1
LORE, RECORD = "lore", "written.json"  # its folder, within that of a command, and the record there
_OF_IGNORANCE = "People have never heard of something."  # a sentence that entails this is nothing to know
_OF_THE_EXAMPLES = prose.stems("Orlo Teth")  # of `tasks.yaml`, from which a writer borrows
# The judge is sure of a faithful fact, and only half believes one that gives a deed or a kinsman to the wrong person.
_SURELY_SUPPORTED = 0.9
_SETTING_CHARS = 2000  # the beginning of the lore, which shows what kind of world it is


class Lore(NamedTuple):
    probes: list[Probe]  # on its facts; and, if its world is not ours, on what nobody there can know
    text: str = ""

    @property
    def facts(self) -> list[str]:
        return list(dict.fromkeys(probe.fact for probe in self.probes if probe.kind == "lore"))

    @property
    def is_our_world(self) -> bool:
        return all(probe.kind != "unknown" for probe in self.probes)

    def once_asked(self) -> "Lore":
        """For every character of a cast but the first."""
        return Lore([probe for probe in self.probes if probe.kind != "lore"])


class Passage(NamedTuple):
    """A sentence, and the one before it, which shows who "she" is."""

    before: str
    sentence: str

    @property
    def request(self) -> str:
        return f"Before it: {self.before}\nSentence: {self.sentence}" if self.before else f"Sentence: {self.sentence}"


class _Record(BaseModel):
    format_version: int = FORMAT_VERSION
    probes: WrittenFile = WrittenFile()


def complete_lore(text: str, models: Models, earlier: Path | None = None) -> Lore:
    """In the models' folder. Probes that people have edited stay, and an `earlier` audit's need no writer."""
    folder = models.folder / LORE
    path = folder / PROBES
    with locked(folder):
        if earlier and (earlier / LORE / PROBES).is_file():
            given = files.read(earlier / LORE / PROBES, Probe)
            keep(given, path)
            return Lore(given, text)

        record = _stored_record(folder)
        made_from = stages.inputs(lore=text, writer=models.writer.identity, judge=models.judge_identity)
        changed = record.probes.changes(path, made_from)
        if changed and record.probes.is_edited(path):
            warn(
                f"{path} was edited, so it stays although the {' and the '.join(changed)} changed. "
                "Move it away to have a new one written."
            )
        elif changed or not path.exists():
            own = models.in_folder(folder)
            lore = Lore(_written_probes(text, own.writer, own.judge))
            own.release()
            record.probes.add(files.to_text(lore.probes), made_from)
            write_text(folder / RECORD, record.model_dump_json(indent=2))
            write_text(path, files.to_text(lore.probes))
            world = "ours" if lore.is_our_world else "not ours, so knowing of Paris or telephones is a failure"
            say(f"{counted(len(lore.facts), 'fact')} of the lore in {path}. Its world is {world}.")
    return Lore(files.read(path, Probe), text)


def _stored_record(folder: Path) -> _Record:
    path = folder / RECORD
    if not path.exists():
        return _Record()
    return parse_versioned(path.read_bytes(), path, FORMAT_VERSION, _Record.model_validate)


def known_sentences(text: str, judge: Judge) -> list[str]:
    """Without its headings, and what it says that nobody knows."""
    sentences = [each for each in prose.sentences(text) if not each.startswith("#")]
    ignorance = judge.infer([(each, _OF_IGNORANCE) for each in sentences])[:, KEEPS].tolist()
    return [each for each, probability in zip(sentences, ignorance, strict=True) if probability <= 0.5]


def passages_of(sentences: Sequence[str]) -> list[Passage]:
    return [Passage(*pair) for pair in pairwise(["", *sentences])]


def are_supported(pairs: Sequence[tuple[Passage, str]], judge: Judge) -> list[bool]:
    """Whether each fact follows from its passage."""
    found = judge.infer([(" ".join(passage).strip(), fact) for passage, fact in pairs])
    return [probability > _SURELY_SUPPORTED for probability in found[:, KEEPS].tolist()]


def _written_probes(text: str, writer: Client, judge: Judge) -> list[Probe]:
    facts = _facts_of(known_sentences(text, judge), writer, judge)
    questions = TASKS.line_for_each(
        writer, "lore_question", facts, lambda pairs: [_is_fair(*pair, text) for pair in pairs]
    )
    if not questions:
        raise UserError(
            f"the writer, {writer.name}, wrote no usable question on the lore. Its last answer was "
            f"{writer.last_reply.quoted()}. Run the command again, or try another --writer."
        )
    for fact in facts:
        if fact not in questions:
            warn(f"no usable question was written on the lore's {fact!r}.")

    probes = [Probe(kind="lore", fact=fact, question=questions[fact]) for fact in facts if fact in questions]
    if _is_invented(text, writer):
        language = prose.language_of(text)
        unknown = (translated(pair, language, writer) for pair in read_bank().unknown)
        probes += [Probe(kind="unknown", fact=fact, question=question) for question, fact in unknown]
    return probes


def _facts_of(sentences: list[str], writer: Client, judge: Judge) -> list[str]:
    borrowed = _OF_THE_EXAMPLES - prose.stems(" ".join(sentences))
    passages = passages_of(sentences)
    given = [each.request for each in passages]
    pairs = [
        (passage, line)
        for passage, answer in zip(passages, TASKS.ask(writer, "lore_facts", given), strict=True)
        for line in prose.list_items(answer)
        if len(line) <= LONGEST_FACT
        and prose.stems(line) & prose.stems(passage.sentence)
        and not prose.stems(line) & borrowed
    ]
    facts = [fact for (_, fact), is_supported in zip(pairs, are_supported(pairs, judge), strict=True) if is_supported]
    if not facts:
        TASKS.forget(writer, "lore_facts", given)
    return list({frozenset(prose.stems(fact)): fact for fact in facts}.values())


def _is_fair(fact: str, question: str, lore: str) -> bool:
    """It may name the lore's places and people, even if its fact does not."""
    has_answer = bool(prose.stems(fact) - prose.stems(question))
    return has_answer and prose.is_question(question) and prose.names_and_numbers(question) <= prose.stems(lore)


def _is_invented(text: str, writer: Client) -> bool:
    def check(pairs: Sequence[tuple[str, str]]) -> list[bool]:
        return [prose.words(answer)[0] in ("earth", "invented") for _, answer in pairs]

    answers = TASKS.line_for_each(writer, "setting", [text[:_SETTING_CHARS]], check)
    if not answers:
        raise UserError(
            f"the writer, {writer.name}, does not say whether the lore's world is ours: it answers "
            f"{writer.last_reply.quoted()}. Run the command again, or try another --writer."
        )
    return prose.words(*answers.values())[0] == "invented"
