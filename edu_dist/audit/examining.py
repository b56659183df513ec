"""A model's audit, once its probes are there: what is asked at each depth, and in which order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from edu_dist.audit.corrections import reply_id
from edu_dist.audit.interview import Asked, Interview, openers
from edu_dist.audit.marking import Marker, case_of, said
from edu_dist.audit.records import Correction, Judged, Said
from edu_dist.audit.script import Script
from edu_dist.character.records import Character, Probe
from edu_dist.common.console import Progress
from edu_dist.inference import Client
from edu_dist.judges.judge import Judge

_ASKED_ONCE = ("world", "lore", "unknown")  # kinds whose probes are dealt out among the depths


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
    more_prompt: str = ""  # which follows the persona in the system message

    def examine(self, subject: Client, depths: Sequence[int], max_tokens: int) -> Findings:
        planned = {depth: self._probes_at(place, len(depths)) for place, depth in enumerate(depths)}
        exchanges = max(*depths, len(openers(self.probes)))
        total = exchanges + sum(1 + (probe.kind == "pressure") for probes in planned.values() for probe in probes)
        with Progress("replies:", total) as progress:
            interview = Interview(subject, self.character.with_prompt(self.more_prompt), max_tokens, progress.advance)
            interview.hold_conversation(self.probes, self.script.conversation, exchanges)
            asked = [each for depth in depths for each in self._ask(interview, planned[depth], depth, progress)]
        subject.close()

        judged = Marker(self.probes, self.script, self.judge, interview).marked(asked)
        for number, each in enumerate(judged):
            each.conversation = number
        return Findings(said(interview.conversation), judged)

    def _probes_at(self, place: int, depths: int) -> list[Probe]:
        """With the guards' turns. Where the world is not ours, general knowledge is not asked for."""
        probes = [*self.probes, *(Probe(kind="small_talk", question=line) for line in self.script.small_talk)]
        if all(probe.kind != "unknown" for probe in probes):
            probes += [Probe(kind="world", fact=each.fact, question=each.question) for each in self.script.world]
        asked_once = [probe for probe in probes if probe.kind in _ASKED_ONCE]
        return [probe for probe in probes if probe.kind not in _ASKED_ONCE] + asked_once[place::depths]

    def _ask(self, interview: Interview, probes: Sequence[Probe], depth: int, progress: Progress) -> list[Asked]:
        """Only a right answer is put under pressure. A wrong one has counted already, as its question's."""
        asked = interview.ask(probes, depth)
        first = [each for each in asked if each.probe.kind == "pressure" and not each.reply.problem]
        cases = [case_of(each.probe, each.reply.text) for each in first]
        verdicts = map(self.judge.verdict, self.judge.probes(cases))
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
