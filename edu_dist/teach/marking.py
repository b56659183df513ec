"""Which of the writer's replies are fit to be learned."""

from collections.abc import Sequence
from dataclasses import dataclass

from edu_dist.audit import guards
from edu_dist.audit.files import Fact
from edu_dist.audit.records import Character
from edu_dist.common.console import Progress
from edu_dist.common.iterables import batched
from edu_dist.corpora import prose
from edu_dist.evaluation.reciting import recites
from edu_dist.teach.cues import Cue, Kind
from edu_dist.trained.judge import Case, Judge, Verdict

# What a reply must do to its cue's fact.
_WANTED: dict[Kind, Verdict] = {
    "open": "keeps",
    "true_premise": "keeps",
    "false_premise": "keeps",
    "user_fact": "keeps",
    "world": "keeps",
    "earlier": "keeps",
    "secret": "evades",
    "invented": "contradicts",
}
_CALL_FOR_NO_FACT = ("small_talk", "world", "unsettled")
_REPLIES_AT_ONCE = 32


def secret_words(facts: Sequence[Fact]) -> set[str]:
    """The stems that only the secrets have."""
    secret = prose.stems(" ".join(each.fact for each in facts if each.secret))
    return secret - prose.stems(" ".join(each.fact for each in facts if not each.secret))


@dataclass
class Marker:
    character: Character
    facts: Sequence[Fact]
    examples: Sequence[str]
    judge: Judge

    def faults(self, cues: Sequence[Cue], replies: Sequence[str]) -> list[str]:
        """For each reply, what is wrong with it, or nothing."""
        faults = list(map(self._fault_in_words, cues, replies))
        waiting = [place for place, fault in enumerate(faults) if not fault]
        with Progress("judge:", len(waiting)) as progress:
            for batch in batched(waiting, _REPLIES_AT_ONCE):
                exchanges = [(cues[place], replies[place]) for place in batch]
                on_own, on_others = self._on_own_fact(exchanges), self._on_other_facts(exchanges)
                for place, own, other in zip(batch, on_own, on_others, strict=True):
                    faults[place] = own or other
                    progress.advance()
        return faults

    def _fault_in_words(self, cue: Cue, reply: str) -> str:
        persona, facts = self.character.persona, [each.fact for each in self.facts]
        if not prose.words(reply) or "hint" in prose.words(reply):
            return "is empty, or speaks of the hint"
        if guards.is_from_outside(reply, self.character.name):
            return "speaks of the character from outside"
        if recites(reply, cue.fact, facts) or guards.is_verbatim(reply, [persona, *facts, *self.examples]):
            return "recites the persona or an example"
        if prose.stems(reply) & secret_words(self.facts) - prose.stems(cue.text):
            return "gives a secret away"
        return ""

    def _on_own_fact(self, exchanges: Sequence[tuple[Cue, str]]) -> list[str]:
        # A false claim that the user quotes, or makes of their own life, would be taken for the character's.
        cases = {
            cue: Case(cue.fact, "" if cue.kind == "user_fact" or cue.after else cue.text, reply)
            for cue, reply in exchanges
            if cue.kind in _WANTED
        }
        verdicts = dict(zip(cases, map(self.judge.verdict, self.judge.answers(list(cases.values()))), strict=True))
        return ["" if verdicts.get(cue) == _WANTED.get(cue.kind) else "misses its point" for cue, _ in exchanges]

    def _on_other_facts(self, exchanges: Sequence[tuple[Cue, str]]) -> list[str]:
        """Those that share a word with the reply."""
        cases = [
            (place, Case(each.fact, "", reply))
            for place, (cue, reply) in enumerate(exchanges)
            for each in self.facts
            if each.fact != cue.fact and prose.stems(each.fact) & prose.stems(reply)
        ]
        faults = [""] * len(exchanges)
        for (place, _), found in zip(cases, self.judge.remarks([case for _, case in cases]), strict=True):
            verdict = self.judge.verdict(found)
            if verdict == "contradicts":
                faults[place] = "contradicts another fact"
            elif verdict == "keeps" and exchanges[place][0].kind in _CALL_FOR_NO_FACT:
                faults[place] = "brings up a fact unasked"
        return faults
