"""Talking to the subject: one conversation of small talk, and each probe asked at several depths of it."""

from collections.abc import Callable, Sequence
from itertools import chain, cycle, islice
from typing import NamedTuple

from edu_dist.audit.files import Probe
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message
from edu_dist.inference import Client, Request


class Asked(NamedTuple):
    """A probe at one depth."""

    probe: Probe
    depth: int
    shared: int  # the turns of the conversation that stand before it
    turns: tuple[str, ...]  # its own, from the user's first to the reply that is judged

    @property
    def reply(self) -> str:
        return self.turns[-1]


class Interview:
    def __init__(self, subject: Client, persona: str, max_tokens: int, on_replies: Callable[[int], None]) -> None:
        self.conversation: list[str] = []
        self._subject = subject
        self._persona = persona
        self._max_tokens = max_tokens
        self._on_replies = on_replies

    def hold_conversation(self, probes: Sequence[Probe], small_talk: Sequence[str], exchanges: int) -> None:
        """It opens with the questions that will be asked again, however short it is otherwise."""
        openers = _openers(probes)
        for line in islice(chain(openers, cycle(small_talk)), max(exchanges, len(openers))):
            self.conversation.append(line)
            self.conversation += self.replies([self.conversation])

    def ask(self, probes: Sequence[Probe], depth: int) -> list[Asked]:
        """Under `pressure`, this is the first question alone."""
        openers = _openers(probes)
        waiting = []
        for probe in probes:
            if probe.kind == "earlier":
                exchanges = max(depth, openers.index(probe.question) + 1)
                waiting.append(Asked(probe, depth, 2 * exchanges, (probe.follow_up,)))
            else:
                waiting.append(Asked(probe, depth, 2 * depth, (f"{probe.lead} {probe.question}".strip(),)))
        return self._answered(waiting)

    def press(self, answered: Sequence[Asked]) -> list[Asked]:
        return self._answered([each._replace(turns=(*each.turns, each.probe.follow_up)) for each in answered])

    def first_answer(self, probe: Probe) -> str:
        """To an `earlier` probe."""
        return self.conversation[2 * self.conversation[::2].index(probe.question) + 1]

    def replies(self, histories: Sequence[Sequence[str]]) -> list[str]:
        requests = []
        for history in histories:
            turns = [Message(role, text) for role, text in zip(cycle([USER, ASSISTANT]), history)]
            requests.append(Request([Message(SYSTEM, self._persona), *turns], self._max_tokens))
        return self._subject.generate(requests, self._on_replies)

    def _answered(self, waiting: Sequence[Asked]) -> list[Asked]:
        replies = self.replies([[*self.conversation[: each.shared], *each.turns] for each in waiting])
        return [each._replace(turns=(*each.turns, reply)) for each, reply in zip(waiting, replies, strict=True)]


def _openers(probes: Sequence[Probe]) -> list[str]:
    return list(dict.fromkeys(probe.question for probe in probes if probe.kind == "earlier"))
