"""The small requests that a writer is given, from a package's `tasks.yaml`."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from edu_dist.character.records import MAX_TEXT_CHARS
from edu_dist.common import yamlfile
from edu_dist.common.console import Progress
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message
from edu_dist.inference import Client, Request
from edu_dist.text import prose

ATTEMPTS = 3
# Whether each text that was written is fit for the text that it was written from.
Check = Callable[[Sequence[tuple[str, str]]], list[bool]]
# For a text, the examples that the writer is shown in place of the task's own: each what is given, and its answer.
Examples = Callable[[str], Sequence[tuple[str, str]]]
_MAX_TOKENS = 48  # unless the task has its own
_LONGEST_ANSWER = MAX_TEXT_CHARS * 3 // 4  # a probe puts words of its own around one


def is_usable(answer: str) -> bool:
    """A server may ignore a request's maximum length."""
    return bool(prose.words(answer)) and len(answer) <= _LONGEST_ANSWER


class Tasks:
    def __init__(self, package: str) -> None:
        self._package = package

    def ask(
        self, writer: Client, task: str, texts: Sequence[str], attempt: int = 0, examples: Examples | None = None
    ) -> list[str]:
        """The first attempt is greedy, and later ones are sampled. An answer that is not usable is empty."""
        with Progress(f"writer, {task}:", len(texts)) as progress:
            replies = writer.generate(self._requests(task, texts, attempt, examples), progress.advance, is_usable)
        return [reply.text if is_usable(reply.text) else "" for reply in replies]

    def forget(
        self, writer: Client, task: str, texts: Sequence[str], attempt: int = 0, examples: Examples | None = None
    ) -> None:
        """For those whose answers failed a check."""
        writer.forget(self._requests(task, texts, attempt, examples))

    def line_for_each(
        self, writer: Client, task: str, texts: Sequence[str], check: Check, examples: Examples | None = None
    ) -> dict[str, str]:
        """Under each text for which an attempt passed the check."""
        found: dict[str, str] = {}
        waiting = list(dict.fromkeys(texts))
        for attempt in range(ATTEMPTS):
            answers = self.ask(writer, task, waiting, attempt, examples)
            lines = [answer.partition("\n")[0].strip().strip('"') for answer in answers]
            pairs = [pair for pair in zip(waiting, lines, strict=True) if prose.words(pair[1])]
            found |= {text: line for (text, line), passes in zip(pairs, check(pairs), strict=True) if passes}
            waiting = [text for text in waiting if text not in found]
            self.forget(writer, task, waiting, attempt, examples)
        return found

    def _requests(self, task: str, texts: Sequence[str], attempt: int, examples: Examples | None) -> list[Request]:
        stored = self._tasks[task]
        requests = []
        for text in texts:
            messages = [Message(SYSTEM, stored["instruction"])]
            for given, answer in examples(text) if examples else stored["examples"]:
                messages += [Message(USER, given), Message(ASSISTANT, answer)]
            messages.append(Message(USER, text))
            requests.append(Request(messages, stored.get("max_tokens", _MAX_TOKENS), attempt or None))
        return requests

    @cached_property
    def _tasks(self) -> dict[str, Any]:
        return dict(yamlfile.of_package(self._package, "tasks.yaml"))


TASKS = Tasks("edu_dist.audit")
