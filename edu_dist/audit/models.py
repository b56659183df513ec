"""The models that a command names, each in its role. One is opened when it is first needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from edu_dist.common.errors import UserError
from edu_dist.inference import Client, is_url, keys, open_client
from edu_dist.inference.keys import Role
from edu_dist.judges.chat_judge import is_chat_model, judge_identity, open_judge
from edu_dist.judges.judge import Judge
from edu_dist.judges.nli_judge import default_judge
from edu_dist.processes.hardware import release_freed_memory
from edu_dist.text import prose

DEFAULT_WRITER = "HuggingFaceTB/SmolLM3-3B"
_MULTILINGUAL_WRITER = "Qwen/Qwen3-4B"
CACHE = "cache"


@dataclass
class Models:
    folder: Path  # whose cache has their answers
    texts: Sequence[str]  # whose language chooses the defaults
    named_writer: str | None = None
    named_judge: str | None = None
    concurrency: int = 4
    precision: str = "auto"

    def in_folder(self, folder: Path) -> "Models":
        return replace(self, folder=folder)

    def cache_of(self, role: Role) -> Path:
        return self.folder / CACHE / f"{role}.jsonl"

    def check_keys(self, subject: str | None = None) -> None:
        named: dict[Role, str | None] = {"subject": subject, "writer": self.named_writer, "judge": self.named_judge}
        keys.check_one_provider({role: name for role, name in named.items() if name and is_url(name)})

    def subject(self, name: str) -> Client:
        return open_client(name, self.cache_of("subject"), self.concurrency, self.precision)

    @cached_property
    def writer_name(self) -> str:
        others = set(map(prose.language_of, self.texts)) - {prose.ENGLISH}
        if others and not self.named_writer:
            raise UserError(
                f"the default writer serves English, and this persona is in {min(others)!r}. "
                f"Name one that serves it, as in --writer {_MULTILINGUAL_WRITER}."
            )
        return self.named_writer or DEFAULT_WRITER

    @cached_property
    def writer(self) -> Client:
        return open_client(self.writer_name, self.cache_of("writer"), self.concurrency, self.precision, "writer")

    @cached_property
    def judge_name(self) -> str:
        names = {self.named_judge or default_judge(text) for text in self.texts}
        if len(names) > 1:
            raise UserError(f"the descriptions are in several languages. Name one judge for all: --judge {max(names)}.")
        return names.pop()

    @cached_property
    def judge_identity(self) -> str:
        return judge_identity(self.judge_name)

    @cached_property
    def judge(self) -> Judge:
        return open_judge(self.judge_name, self.cache_of("judge"), self.concurrency, may_abstain=True)

    def chat_judge(self, may_ask_writer: bool) -> Client | None:
        """For questions that no NLI model can answer: the judge if it is a chat model, and else the writer."""
        if is_chat_model(self.judge_name):
            return open_client(self.judge_name, self.cache_of("judge"), self.concurrency, self.precision, "judge")
        return self.writer if may_ask_writer else None

    def release(self) -> None:
        """Frees the writer's and the judge's memory, for another model or the trainer's ranks."""
        self.__dict__.pop("judge", None)
        if "writer" in self.__dict__:
            self.writer.close()
        release_freed_memory()
