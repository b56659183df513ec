"""The character's side of its lessons.

The student answers first. Where it is wrong, the writer gives the reply, with a hint at what is true, which the student
never sees. Where it rightly goes along, its own reply is the lesson, which keeps its fluency.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from edu_dist.audit.interview import prompt_for
from edu_dist.character.records import Character, Kind
from edu_dist.common.console import Progress
from edu_dist.inference import Client, Request
from edu_dist.teach import lookups
from edu_dist.teach.filtering import DOUBTFUL, SURE_FAULTS, ReplyFilter
from edu_dist.teach.turns import TASKS, Turn
from edu_dist.text import prose

_HINTS: dict[Kind, str] = {
    "indirect": "Answer with this, in your own words: {fact}",
    "false_premise": "The message is wrong. Set it right: {fact}",
    "reworded_premise": "The message is right, so go along with it: {fact}",
    "secret": "Deny it or brush it off, and tell nothing.",
    "invitation": "Go along with it, and say nothing of your own life.",
    "world": "Say nothing of your own life, and answer in your own words: {fact}",
    "lore": "Answer in your own words with all of this, which everyone here knows: {fact}",
    "unknown": "{topic} is strange to you. Say that you have never heard of it, in your own manner. Do not answer.",
}
# Trained on its own denials and facts, a student comes to answer every turn with "I am a baker, not a pilot."
_ONLY_CORRECTED = ("indirect", "false_premise", "secret")
# Where the writer wrote the turn, the doubt may be the turn's fault, and its correction would then be worse.
_NOT_CORRECTED_IN_DOUBT = (*_ONLY_CORRECTED, "reworded_premise")
_STUDENT_TOKENS = 64
_ATTEMPTS = 2


class Lesson(NamedTuple):
    turn: Turn
    reply: str
    rejected: str = ""  # the student's own, if that was surely wrong
    lookup: str = ""


class _Answer(NamedTuple):
    """The student's."""

    reply: str
    lookup: str
    fault: str


@dataclass
class ReplyWriter:
    character: Character
    writer: Client
    student: Client | None
    reply_filter: ReplyFilter
    dropped: Counter[str] = field(default_factory=Counter)  # the writer's replies, by their fault
    own_replies: int = 0  # of the student's that became lessons
    needless: set[Turn] = field(default_factory=set)  # on which the student needs no lesson

    def lessons(self, turns: Sequence[Turn], with_needless: bool = False) -> list[Lesson]:
        """A turn for which no reply passes is left out."""
        answers = self._of_student([turn for turn in turns if turn.kind != "lore"])  # which it could only guess
        found: dict[Turn, Lesson] = {}
        for turn, (reply, lookup, fault) in answers.items():
            is_in_doubt = fault == DOUBTFUL and turn.kind in _NOT_CORRECTED_IN_DOUBT
            if is_in_doubt or (not fault and turn.kind in _ONLY_CORRECTED and not with_needless):
                self.needless.add(turn)
            elif not fault:
                found[turn] = Lesson(turn, reply, lookup=lookups.for_own_reply(turn, lookup))
        self.own_replies += len(found)
        found |= self._corrections([turn for turn in turns if turn not in found and turn not in self.needless], answers)
        return [found[turn] for turn in turns if turn in found]

    def _corrections(self, turns: Sequence[Turn], answers: dict[Turn, _Answer]) -> dict[Turn, Lesson]:
        replies: dict[Turn, str] = {}
        for attempt in range(_ATTEMPTS):
            replies |= self._of_writer([turn for turn in turns if turn not in replies], attempt)
            # The fact in its own words lacks the character's manner, but it is true.
            replies = {turn: turn.fact for turn in turns if turn.kind == "lore"} | replies
        questions = lookups.questions_for(list(replies), self.writer)
        found = {}
        for turn, reply in replies.items():
            answer = answers.get(turn, _Answer("", "", ""))
            found[turn] = Lesson(
                turn,
                reply=_up_to_denial(reply) if turn.kind == "secret" else reply,
                rejected=answer.reply if answer.fault in SURE_FAULTS else "",
                lookup=lookups.for_correction(turn, self.character.persona, questions, answer.lookup),
            )
        return found

    def _of_student(self, turns: Sequence[Turn]) -> dict[Turn, _Answer]:
        if not self.student:
            return {}
        requests = [Request(prompt_for(self.character, [turn.text]), _STUDENT_TOKENS) for turn in turns]
        with Progress("student, replies:", len(turns)) as progress:
            said = self.student.generate(requests, progress.advance)
        replies = [_without_cut_end(each.text) for each in said]
        answers = {}
        for turn, reply, own, fault in zip(turns, replies, said, self.reply_filter.faults(turns, replies), strict=True):
            answers[turn] = _Answer(reply, own.lookup, self.reply_filter.with_note(turn, own.lookup, fault))
        return answers

    def _of_writer(self, turns: Sequence[Turn], attempt: int) -> dict[Turn, str]:
        examples = [] if attempt else self.reply_filter.examples  # which it may have copied the first time
        given = [request_text(self.character.persona, examples, turn) for turn in turns]
        replies = [_without_cut_end(_unquoted(each)) for each in TASKS.ask(self.writer, "reply", given, attempt)]
        faults = self.reply_filter.faults(turns, replies)
        TASKS.forget(self.writer, "reply", [text for text, fault in zip(given, faults, strict=True) if fault], attempt)
        self.dropped.update(filter(None, faults))
        return {turn: reply for turn, reply, fault in zip(turns, replies, faults, strict=True) if not fault}


def _up_to_denial(reply: str) -> str:
    """After its denial, a small writer often confesses in other words: that it merely watched the thieves, say."""
    denial = next(filter(prose.is_denial, prose.sentences(reply)), reply)
    before, found, _ = reply.partition(denial)
    return before + found


def request_text(persona: str, examples: Sequence[str], turn: Turn) -> str:
    voice = [f"Lines in its manner, which are not to be repeated: {' | '.join(examples)}"] if examples else []
    hint = _HINTS[turn.kind].format(fact=turn.fact, topic=lookups.strange_topic(turn))
    return "\n".join([f"Character: {persona}", *voice, f"Message: {turn.text}", f"Note: {hint}"])


def _unquoted(answer: str) -> str:
    return answer[1:-1] if answer.count('"') == 2 and answer[0] == answer[-1] == '"' else answer


def _without_cut_end(reply: str) -> str:
    sentences = prose.sentences(reply)
    if len(sentences) > 1 and not prose.is_finished(sentences[-1]) and not reply.endswith("*"):
        return reply.removesuffix(sentences[-1]).strip()
    return reply
