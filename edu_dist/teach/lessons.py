"""The writer's work on a folder: each character's facts and probes, and then the conversations."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from edu_dist.audit.files import Fact
from edu_dist.audit.records import CACHE
from edu_dist.audit.script import Script
from edu_dist.audit.writing import writer_for
from edu_dist.common.console import say, warn
from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.corpora import Dialogue, Source, read_all
from edu_dist.evaluation import fingerprints
from edu_dist.inference import open_client
from edu_dist.judges.chat_judge import open_judge
from edu_dist.judges.judge import Judge
from edu_dist.judges.nli_judge import default_judge
from edu_dist.processes.hardware import release_freed_memory
from edu_dist.teach import conversations, strangers
from edu_dist.teach.conversations import Conversation
from edu_dist.teach.cues import Cue, CueWriter
from edu_dist.teach.folder import VALIDATION, Folder
from edu_dist.teach.held_out import HeldOut
from edu_dist.teach.marking import Marker, secret_words
from edu_dist.teach.material import Material
from edu_dist.teach.replies import ReplyWriter
from edu_dist.text import prose

_MOST_EXAMPLES = 6
_LONGEST_EXAMPLE = 300  # characters


class Lessons:
    def __init__(
        self,
        folder: Folder,
        keys: Sequence[str],
        chats: Sequence[Source],
        writer: str | None,
        judge: str | None,
        concurrency: int,
        precision: str,
    ) -> None:
        self.folder = folder
        self.cast = {key: folder.of_character(key) for key in keys}
        self.concurrency = concurrency
        self.precision = precision
        characters = [each.character for each in self.cast.values()]
        self.own = conversations.own_conversations(read_all(chats, Dialogue), characters)
        for line in (line for source in chats for line in source.skip_report()):
            say(line)
        judges = {judge or default_judge(each.persona) for each in characters}
        if len(judges) > 1:
            raise UserError(
                f"the descriptions are in several languages. Name one judge for all: --judge {max(judges)}."
            )
        self.judge_name = judges.pop()
        name, *_ = (writer_for(each.persona, writer) for each in characters)
        self.writer = open_client(name, folder.path / CACHE / "writer.jsonl", concurrency, precision)

    @cached_property
    def judge(self) -> Judge:
        return open_judge(self.judge_name, self.folder.path / CACHE / "judge.jsonl", self.concurrency)

    def release(self) -> None:
        """Frees the writer's and the judge's memory. Each is loaded again when it is needed."""
        self.__dict__.pop("judge", None)
        self.writer.close()
        release_freed_memory()  # or the trainer's ranks could not have it

    def write_probes(self) -> None:
        for each in self.cast.values():
            each.complete(lambda: self.writer, self.judge)

    def are_written(self) -> bool:
        """Whether the file stays as it is. One that was edited always does."""
        record = self.folder.record
        return self.folder.conversations.exists() and (record.written_from == self._inputs() or self._is_edited())

    def write_conversations(self) -> None:
        folder, record = self.folder, self.folder.record
        if self.are_written():
            if record.written_from != self._inputs():
                raise UserError(
                    f"the characters, their facts or --chats have changed since {folder.conversations} was written, "
                    "and so has that file. Move it away to have a new one written, or undo the other change."
                )
            return
        trained, validated = list(self.own), list[Conversation]()
        kinds, dropped = Counter[str](), Counter[str]()
        for key, each in self.cast.items():
            replies = self._exchanges(key, dropped)
            kinds.update(cue.kind for cue in replies)
            for_training, for_validation = conversations.arranged(each.character.persona, replies)
            trained += for_training
            validated += for_validation

        if any(prose.language_of(each.character.persona) == prose.ENGLISH for each in self.cast.values()):
            made_up = list(strangers.conversations(self._held_out()))
            kinds["made_up_persona"] = sum(message.learned for each in made_up for message in each)
            trained += made_up

        text = conversations.to_lines(trained)
        record.as_written.append(fingerprints.of_rows(text.splitlines()))
        folder.store()
        write_text(folder.path / VALIDATION, conversations.to_lines(validated))
        write_text(folder.conversations, text)
        record.written_from, record.exchanges, record.dropped = self._inputs(), dict(kinds), dict(dropped)
        folder.store()

    def counts(self) -> list[str]:
        record = self.folder.record
        kept, dropped = (Counter(each) for each in (record.exchanges, record.dropped))
        return [
            f"written: {kept.total():,} exchanges ({', '.join(f'{count} {kind}' for kind, count in kept.items())})",
            f"dropped: {dropped.total():,} of the writer's replies",
            *(f"{count:>6,}  {fault}" for fault, count in dropped.most_common()),
        ]

    def _exchanges(self, key: str, dropped: Counter[str]) -> dict[Cue, str]:
        member = self.cast[key]
        character, facts = member.character, self._facts(key)
        material = Material.of(prose.language_of(character.persona), self.writer)
        cues = CueWriter(self.writer, self.judge, material, self._held_out()).cues(
            character.persona, facts, member.probes
        )
        examples = _examples(conversations.replies_of(character, self.own), facts)
        marker = Marker(character, facts, examples, self.judge)
        replies = ReplyWriter(character, examples, self.writer, marker, dropped).replies(cues)

        taught = {cue.fact for cue in replies if cue.kind != "challenge"}
        untaught = [each.fact for each in facts if not each.secret and each.fact not in taught]
        if len(untaught) == sum(not each.secret for each in facts):
            raise UserError(
                f"the judge passed none of the replies that the writer, {self.writer.name}, gave on the facts in "
                f"{member.path}. They are in {self.writer.set_answers_aside()}. Try another --writer."
            )
        for fact in untaught:
            warn(f"no reply on {fact!r} passed the judge. Add some to {self.folder.conversations}.")
        return replies

    def _facts(self, key: str) -> list[Fact]:
        """People may have brought probes, and no facts."""
        member = self.cast[key]
        return member.facts or [Fact(fact=fact) for fact in dict.fromkeys(each.fact for each in member.probes) if fact]

    def _held_out(self) -> HeldOut:
        held_out = HeldOut()
        for each in self.cast.values():
            held_out.add_script(Script.of(prose.language_of(each.character.persona)))
            held_out.add_probes(each.probes, each.character.persona)
        return held_out

    def _inputs(self) -> str:
        cast = [
            (each.character.persona, [(fact.fact, fact.secret) for fact in each.facts]) for each in self.cast.values()
        ]
        return fingerprints.of_rows([*cast, conversations.to_lines(self.own)])

    def _is_edited(self) -> bool:
        lines = self.folder.conversations.read_text(encoding="utf-8", errors="replace").splitlines()
        return fingerprints.of_rows(lines) not in self.folder.record.as_written


def _examples(replies: Sequence[str], facts: Sequence[Fact]) -> list[str]:
    """A writer copies from its examples, so those with the fewest words of a fact are the best."""
    known = prose.stems(" ".join(each.fact for each in facts))
    usable = [each for each in replies if len(each) <= _LONGEST_EXAMPLE and not prose.stems(each) & secret_words(facts)]
    return sorted(dict.fromkeys(usable), key=lambda each: len(prose.stems(each) & known))[:_MOST_EXAMPLES]
