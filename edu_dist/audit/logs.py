"""The audit of conversations that exist: each reply is read against its persona, and its speaker's earlier turns."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from edu_dist.audit.records import LOGGED, NO_VERDICT, Judged, Said
from edu_dist.audit.statements import statements_of
from edu_dist.common.console import Progress
from edu_dist.common.iterables import batched
from edu_dist.corpora import Dialogue
from edu_dist.corpora.characters.own_text import own_text
from edu_dist.corpora.records import ASSISTANT, USER
from edu_dist.judges.judge import CONTRADICTS, KEEPS, Case, Judge
from edu_dist.text import prose
from edu_dist.text.reciting import recites

EARLIER_TURNS = 4  # of the speaker's own, the latest
_TURNS_SHOWN = 2 * EARLIER_TURNS + 1
_REPLIES_AT_ONCE = 32


class Logged(NamedTuple):
    line: Judged  # not judged yet
    persona: Sequence[str]
    earlier: Sequence[str]


def logged_replies(dialogues: Iterable[Dialogue], persona: str = "") -> Iterator[Logged]:
    """`persona` takes the place of the conversations' own. It holds only what is said of the character."""
    for number, dialogue in enumerate(dialogues):
        spoken = dialogue.spoken
        own_turns: dict[int, list[str]] = {}
        for turn, message in enumerate(spoken):
            earlier = own_turns.setdefault(message.speaker, [])
            if message.learned:
                shown = spoken[max(turn - _TURNS_SHOWN, 0) : turn]
                before = [
                    Said(role=ASSISTANT if each.speaker == message.speaker else USER, content=each.text)
                    for each in shown
                ]
                line = Judged(
                    conversation=number,
                    turn=turn,
                    reply=message.text,
                    contradicts=False,
                    score=0,
                    verdict="evades",
                    kind=LOGGED,
                    before=before,
                    origin=dialogue.origin,
                )
                yield Logged(
                    line, prose.sentences(persona or own_text("\n".join(message.persona))), earlier[-EARLIER_TURNS:]
                )
            if message.text:
                earlier.append(message.text)


def number_personas(replies: Sequence[Logged]) -> list[str]:
    """Gives each persona once, with a line for each sentence, and tells each reply which is its own."""
    numbers: dict[str, int] = {}
    for each in replies:
        each.line.persona = numbers.setdefault("\n".join(each.persona), len(numbers))
    return list(numbers)


def judge_logged(replies: Sequence[Logged], judge: Judge) -> list[Judged]:
    with Progress("judge:", len(replies)) as progress:
        for batch in batched(replies, _REPLIES_AT_ONCE):
            cases = list(map(_cases, batch))
            found = judge.remarks([case for each in cases for case in each]).split(list(map(len, cases)))
            for (line, persona, earlier), own_cases, probabilities in zip(batch, cases, found, strict=True):
                progress.advance()
                if not own_cases:
                    continue
                index = int(probabilities[:, CONTRADICTS].argmax())
                line.score = float(probabilities[index, CONTRADICTS])
                line.contradicts = line.score >= judge.threshold
                if not line.contradicts and not probabilities.any(1).all():
                    line.verdict, line.not_counted = "none", NO_VERDICT
                    continue
                index = index if line.contradicts else int(probabilities[:, KEEPS].argmax())
                line.verdict = judge.verdict(probabilities[index])
                read = [*statements_of("\n".join(persona)), *earlier]  # as the user wrote them
                line.fact = "" if line.verdict == "evades" else read[index]
                line.recites = recites(line.reply, line.fact, persona)
    return [each.line for each in replies]


def _cases(logged: Logged) -> list[Case]:
    before = logged.line.before
    question = before[-1].content if before and before[-1].role == USER else ""
    reply = logged.line.reply
    # An earlier turn is mostly about its own moment, and a later question about another.
    return [
        *(Case(fact, question, reply) for fact in statements_of("\n".join(logged.persona)).values()),
        *(Case(turn, "", reply) for turn in logged.earlier),
    ]
