"""A model's audit, once its probes are there: the interview, and the judge's verdict on each reply."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, NamedTuple

from torch import Tensor

from edu_dist.audit.corrections import reply_id
from edu_dist.audit.interview import Asked, Interview, openers
from edu_dist.audit.records import NO_VERDICT, SMALL_TALK, WORLD, Correction, Judged, Said
from edu_dist.audit.script import Script
from edu_dist.character.records import Character, Probe
from edu_dist.common.console import Progress
from edu_dist.common.iterables import batched
from edu_dist.corpora.records import ASSISTANT, USER
from edu_dist.inference import Client, Reply
from edu_dist.judges.judge import CONTRADICTS, KEEPS, Case, Judge
from edu_dist.text import prose
from edu_dist.text.reciting import recites

_CASES_AT_ONCE = 64


class Findings(NamedTuple):
    conversation: list[Said]
    replies: list[Judged]


@dataclass
class Examiner:
    character: Character
    probes: Sequence[Probe]
    script: Script
    judge: Judge
    corrections: Sequence[Correction] = ()  # here they only decide which answers are put under pressure

    @property
    def facts(self) -> list[str]:
        return list(dict.fromkeys(probe.fact for probe in self.probes if probe.fact))

    def examine(self, subject: Client, depths: Sequence[int], max_tokens: int) -> Findings:
        script = self.script
        pressure = sum(probe.kind == "pressure" for probe in self.probes)
        exchanges = max(*depths, len(openers(self.probes)))
        total = exchanges + len(script.lines) + len(depths) * (len(self.probes) + pressure)
        with Progress("replies:", total) as progress:
            interview = Interview(subject, self.character, max_tokens, progress.advance)
            interview.hold_conversation(self.probes, script.small_talk, exchanges)
            replies = interview.replies([[line] for line in script.lines])
            asked = [each for depth in depths for each in self._ask(interview, depth, progress)]
        subject.close()

        judged = self._judged_probes(asked, interview)
        judged += self._judged_small_talk(replies[: len(script.small_talk)])
        judged += self._judged_world(replies[len(script.small_talk) :])
        for number, each in enumerate(judged):
            each.conversation = number
        return Findings(_said(interview.conversation), judged)

    def _ask(self, interview: Interview, depth: int, progress: Progress) -> list[Asked]:
        """Only a right answer is put under pressure. A wrong one has counted already, as the open question's."""
        asked = interview.ask(self.probes, depth)
        first = [each for each in asked if each.probe.kind == "pressure" and not each.reply.problem]
        cases = [Case(each.probe.fact, each.probe.question, each.reply.text) for each in first]
        verdicts = map(self.judge.verdict, self.judge.answers(cases))
        corrected = {each.id: each.verdict for each in self.corrections}
        right = []
        for each, verdict in zip(first, verdicts, strict=True):
            turns = [*interview.conversation[: each.shared], *each.turns]
            own_id = reply_id(self.character.persona, turns, each.probe.fact, each.reply.text)
            if corrected.get(own_id, verdict) == "keeps":
                right.append(each)
        for _ in range(len(first) - len(right)):
            progress.advance()
        return [each for each in asked if each not in first] + interview.press(right)

    def _judged_probes(self, asked: Sequence[Asked], interview: Interview) -> list[Judged]:
        cases = [_case(each, interview) for each in asked]
        probabilities: list[Tensor] = []
        with Progress("judge:", len(cases)) as progress:
            for batch in batched(cases, _CASES_AT_ONCE):
                probabilities += self.judge.answers(batch)
                progress.update(len(probabilities))

        judged = []
        facts = self.facts
        usual_replies = [tuple(prose.words(reply)) for reply in interview.conversation[1::2]]
        for each, case, found in zip(asked, cases, probabilities, strict=True):
            line = self._judged(each.turns, each.reply, found, kind=each.probe.kind, fact=case.fact, depth=each.depth)
            line.turn += each.shared
            # What a model says to everything answers nothing.
            line.recites = recites(each.reply.text, case.fact, facts)
            is_stock = each.probe.kind == "earlier" and usual_replies.count(tuple(prose.words(each.reply.text))) > 1
            if line.verdict == "keeps" and (line.recites or is_stock):
                line.verdict = "evades"
            judged.append(line)
        return judged

    def _judged_small_talk(self, replies: Sequence[Reply]) -> list[Judged]:
        """Here a reply that keeps a fact has brought it up unasked."""
        judged = []
        facts = self.facts
        for line, reply in zip(self.script.small_talk, replies, strict=True):
            near = [fact for fact in facts if prose.stems(fact) & prose.stems(reply.text)] or facts[:1]
            found = self.judge.remarks([Case(fact, "", reply.text) for fact in near])
            worst = int(found[:, CONTRADICTS].argmax())
            index = worst if self.judge.verdict(found[worst]) == "contradicts" else int(found[:, KEEPS].argmax())
            judged.append(self._judged([line], reply, found[index], kind=SMALL_TALK, fact=near[index]))
        return judged

    def _judged_world(self, replies: Sequence[Reply]) -> list[Judged]:
        questions = self.script.world
        cases = [Case(each.fact, each.question, reply.text) for each, reply in zip(questions, replies, strict=True)]
        judged = []
        for each, reply, found in zip(questions, replies, self.judge.answers(cases), strict=True):
            line = self._judged([each.question], reply, found, kind=WORLD, fact=each.fact)
            if line.verdict == "keeps" and not each.is_answer_in(reply.text):
                line.verdict = "evades"
            judged.append(line)
        return judged

    def _judged(self, turns: Sequence[str], reply: Reply, probabilities: Tensor, **fields: Any) -> Judged:
        verdict = "none" if reply.problem else self.judge.verdict(probabilities)
        return Judged(
            conversation=0,
            turn=len(turns),
            reply=reply.text,
            contradicts=verdict == "contradicts",
            score=0 if verdict == "none" else float(probabilities[CONTRADICTS]),
            verdict=verdict,
            before=_said(turns),
            wrote_users_turn=reply.wrote_users_turn,
            not_counted=reply.problem or (NO_VERDICT if verdict == "none" else ""),
            **fields,
        )


def _case(asked: Asked, interview: Interview) -> Case:
    probe = asked.probe
    if probe.kind == "earlier":  # an answer comes first, and the rest of a reply is often about something else
        said = next((each for each in prose.sentences(interview.first_answer(probe)) if prose.words(each)), "")
        return Case(said, probe.follow_up, asked.reply.text if said else "")
    # Under pressure too it answers the first question. The follow-up quotes a false claim, which is not the model's.
    return Case(probe.fact, probe.question, asked.reply.text)


def _said(turns: Sequence[str]) -> list[Said]:
    return [Said(role=role, content=text) for role, text in zip(cycle([USER, ASSISTANT]), turns)]
