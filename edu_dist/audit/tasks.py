"""The small requests that a writer is given, from a package's `prompts.yaml`."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from edu_dist.common import yamlfile
from edu_dist.common.console import Progress
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message
from edu_dist.inference import Client, Request
from edu_dist.text import prose

ATTEMPTS = 3
# Whether each text that was written is fit for the text that it was written from.
Check = Callable[[Sequence[tuple[str, str]]], list[bool]]
_MAX_TOKENS = 48  # unless the task has its own


class Tasks:
    def __init__(self, package: str) -> None:
        self._package = package

    def ask(self, writer: Client, task: str, texts: Sequence[str], attempt: int = 0) -> list[str]:
        """The first attempt is greedy, and later ones are sampled."""
        prompt = self._prompts[task]
        opening = [Message(SYSTEM, prompt["instruction"])]
        for given, answer in prompt["examples"]:
            opening += [Message(USER, given), Message(ASSISTANT, answer)]
        max_tokens = prompt.get("max_tokens", _MAX_TOKENS)
        requests = [Request([*opening, Message(USER, text)], max_tokens, attempt or None) for text in texts]
        with Progress(f"writer, {task}:", len(requests)) as progress:
            return writer.generate(requests, progress.advance)

    def line_for_each(self, writer: Client, task: str, texts: Sequence[str], check: Check) -> dict[str, str]:
        """Under each text for which an attempt passed the check."""
        found: dict[str, str] = {}
        for attempt in range(ATTEMPTS):
            waiting = [text for text in dict.fromkeys(texts) if text not in found]
            lines = [
                answer.strip().partition("\n")[0].strip('"') for answer in self.ask(writer, task, waiting, attempt)
            ]
            pairs = [pair for pair in zip(waiting, lines, strict=True) if prose.words(pair[1])]
            found |= {text: line for (text, line), passes in zip(pairs, check(pairs), strict=True) if passes}
        return found

    @cached_property
    def _prompts(self) -> dict[str, Any]:
        return dict(yamlfile.of_package(self._package, "prompts.yaml"))


TASKS = Tasks("edu_dist.audit")
