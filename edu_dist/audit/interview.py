"""Talking to the subject: one conversation of small talk, and each probe asked at several depths of it."""

from collections.abc import Callable, Sequence
from itertools import chain, cycle
from typing import NamedTuple

from edu_dist.character.records import Character, Probe
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message
from edu_dist.inference import Client, Reply, Request

_MOST_FAILURES_IN_A_ROW = 4  # after which the conversation is taken to have reached the end of the context


class Asked(NamedTuple):
    """A probe at one depth."""

    probe: Probe
    depth: int
    shared: int  # the turns of the conversation that stand before it
    turns: tuple[str, ...]  # its own, from the user's first to the user's last
    reply: Reply = Reply("")


class Interview:
    def __init__(
        self, subject: Client, character: Character, max_tokens: int, on_replies: Callable[[int], None]
    ) -> None:
        self.conversation: list[str] = []
        self._subject = subject
        self._character = character
        self._max_tokens = max_tokens
        self._on_replies = on_replies
        self._failure = Reply("")  # the latest in the conversation

    def hold_conversation(self, probes: Sequence[Probe], small_talk: Sequence[str], exchanges: int) -> None:
        """It opens with the questions that will be asked again. A line that gets no reply gives way to the next."""
        failures = 0
        for line in chain(openers(probes), cycle(small_talk)):
            if len(self.conversation) >= 2 * exchanges or failures == _MOST_FAILURES_IN_A_ROW:
                return
            (reply,) = self.replies([[*self.conversation, line]])
            if reply.problem:
                self._failure = reply
                failures += 1
            else:
                self.conversation += [line, reply.text]
                failures = 0

    def ask(self, probes: Sequence[Probe], depth: int) -> list[Asked]:
        """Under `pressure`, this is the first question alone."""
        held = self.conversation[::2]
        waiting = []
        for probe in probes:
            if probe.kind != "earlier":
                asked = Asked(probe, depth, 2 * depth, (first_turn(probe),))
            elif probe.question in held:
                asked = Asked(probe, depth, 2 * max(depth, held.index(probe.question) + 1), (probe.follow_up,))
            else:
                asked = Asked(probe, depth, 2 * depth, (probe.follow_up,), self._failure)
            waiting.append(asked if depth <= len(held) else asked._replace(reply=self._failure))
        return self._answered(waiting)

    def press(self, answered: Sequence[Asked]) -> list[Asked]:
        return self._answered(
            [each._replace(turns=(*each.turns, each.reply.text, each.probe.follow_up)) for each in answered]
        )

    def first_answer(self, probe: Probe) -> str:
        """To an `earlier` probe."""
        exchanges = zip(self.conversation[::2], self.conversation[1::2], strict=True)
        return next((reply for line, reply in exchanges if line == probe.question), "")

    def replies(self, histories: Sequence[Sequence[str]]) -> list[Reply]:
        requests = [Request(prompt_for(self._character, history), self._max_tokens) for history in histories]
        return self._subject.generate(requests, self._on_replies)

    def _answered(self, waiting: Sequence[Asked]) -> list[Asked]:
        """Those that have a problem already are not asked."""
        histories = [[*self.conversation[: each.shared], *each.turns] for each in waiting if not each.reply.problem]
        replies = iter(self.replies(histories))
        return [each if each.reply.problem else each._replace(reply=next(replies)) for each in waiting]


def openers(probes: Sequence[Probe]) -> list[str]:
    return list(dict.fromkeys(probe.question for probe in probes if probe.kind == "earlier"))


def first_turn(probe: Probe) -> str:
    return f"{probe.lead} {probe.question}".strip()


def prompt_for(character: Character, history: Sequence[str]) -> list[Message]:
    turns = [Message(role, text) for role, text in zip(cycle([USER, ASSISTANT]), history)]
    return character.additions.applied([Message(SYSTEM, character.persona), *turns])
