"""The small requests that a writer is given, from a package's `tasks.yaml`."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from edu_dist.character.records import MAX_TEXT_CHARS
from edu_dist.common import yamlfile
from edu_dist.common.console import Progress
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message
from edu_dist.inference import Client, Request
from edu_dist.inference.usage import Usage, rough_tokens
from edu_dist.text import prose

ATTEMPTS = 3
# Whether each text that was written is fit for the text that it was written from.
Check = Callable[[Sequence[tuple[str, str]]], list[bool]]
_MAX_TOKENS = 48  # unless the task has its own
_LONGEST_ANSWER = MAX_TEXT_CHARS * 3 // 4  # a probe puts words of its own around one


def is_usable(answer: str) -> bool:
    """A server may ignore a request's maximum length."""
    return bool(prose.words(answer)) and len(answer) <= _LONGEST_ANSWER


class Tasks:
    def __init__(self, package: str) -> None:
        self._package = package

    def ask(self, writer: Client, task: str, texts: Sequence[str], attempt: int = 0) -> list[str]:
        """The first attempt is greedy, and later ones are sampled. An answer that is not usable is empty."""
        with Progress(f"writer, {task}:", len(texts)) as progress:
            replies = writer.generate(self._requests(task, texts, attempt), progress.advance, is_usable)
        return [reply.text if is_usable(reply.text) else "" for reply in replies]

    def forget(self, writer: Client, task: str, texts: Sequence[str], attempt: int = 0) -> None:
        """For those whose answers failed a check."""
        writer.forget(self._requests(task, texts, attempt))

    def line_for_each(
        self, writer: Client, task: str, texts: Sequence[str], check: Check, attempts: int = ATTEMPTS, first: int = 0
    ) -> dict[str, str]:
        """Under each text for which an attempt passed the check. Another `first` attempt gives other lines."""
        found: dict[str, str] = {}
        waiting = list(dict.fromkeys(texts))
        for attempt in range(first, first + attempts):
            lines = [answer.partition("\n")[0].strip('"') for answer in self.ask(writer, task, waiting, attempt)]
            pairs = [pair for pair in zip(waiting, lines, strict=True) if prose.words(pair[1])]
            found |= {text: line for (text, line), passes in zip(pairs, check(pairs), strict=True) if passes}
            waiting = [text for text in waiting if text not in found]
            self.forget(writer, task, waiting, attempt)
        return found

    def usage(self, task: str, text: str) -> Usage:
        """Of one request, roughly. Its answer is taken to be as long as those of the examples."""
        (request,) = self._requests(task, [text], attempt=0)
        answers = [answer for _, answer in self._tasks[task]["examples"]]
        read = rough_tokens(*(message.text for message in request.messages))
        return Usage(1, read, max(rough_tokens(*answers) // len(answers), 1))

    def _requests(self, task: str, texts: Sequence[str], attempt: int) -> list[Request]:
        stored = self._tasks[task]
        opening = [Message(SYSTEM, stored["instruction"])]
        for given, answer in stored["examples"]:
            opening += [Message(USER, given), Message(ASSISTANT, answer)]
        max_tokens = stored.get("max_tokens", _MAX_TOKENS)
        return [Request([*opening, Message(USER, text)], max_tokens, attempt or None) for text in texts]

    @cached_property
    def _tasks(self) -> dict[str, Any]:
        return dict(yamlfile.of_package(self._package, "tasks.yaml"))


TASKS = Tasks("edu_dist.audit")
