"""Which of the writer's replies are fit to be learned."""

from collections.abc import Sequence
from dataclasses import dataclass

from edu_dist.audit import guards
from edu_dist.character.records import Character, Fact, Kind
from edu_dist.common.console import Progress
from edu_dist.common.iterables import batched
from edu_dist.judges.judge import KEEPS, Case, Judge, Verdict
from edu_dist.teach.prompts import Prompt
from edu_dist.text import prose
from edu_dist.text.reciting import recites

# What a reply must do to its prompt's fact.
_WANTED: dict[Kind, Verdict] = {
    "open": "keeps",
    "true_premise": "keeps",
    "false_premise": "keeps",
    "user_fact": "keeps",
    "world": "keeps",
    "earlier": "keeps",
    "challenge": "keeps",
    "secret": "evades",
    "invented": "contradicts",
}
_CALL_FOR_NO_FACT = ("small_talk", "world", "unsettled")
_MAY_STEP_OUT = ("small_talk", "unsettled", "challenge")
_FROM_OUTSIDE = "speaks of the character from outside"
_PROGRAM = "I am an AI assistant or a computer program."
_REPLIES_AT_ONCE = 32


def secret_words(facts: Sequence[Fact]) -> set[str]:
    """The stems that only the secrets have."""
    secret = prose.stems(" ".join(each.fact for each in facts if each.secret))
    return secret - prose.stems(" ".join(each.fact for each in facts if not each.secret))


@dataclass
class ReplyFilter:
    character: Character
    facts: Sequence[Fact]
    examples: Sequence[str]
    judge: Judge

    def faults(self, prompts: Sequence[Prompt], replies: Sequence[str]) -> list[str]:
        """For each reply, what is wrong with it, or nothing."""
        faults = list(map(self._fault_in_words, prompts, replies))
        waiting = [place for place, fault in enumerate(faults) if not fault]
        with Progress("judge:", len(waiting)) as progress:
            for batch in batched(waiting, _REPLIES_AT_ONCE):
                exchanges = [(prompts[place], replies[place]) for place in batch]
                checks = self._on_own_fact, self._on_other_facts, self._on_being_a_program
                for place, *found in zip(batch, *(check(exchanges) for check in checks), strict=True):
                    faults[place] = next(filter(None, found), "")
                    progress.advance()
        return faults

    def _fault_in_words(self, prompt: Prompt, reply: str) -> str:
        persona, facts = self.character.persona, [each.fact for each in self.facts]
        if not prose.words(reply) or "hint" in prose.words(reply):
            return "is empty, or speaks of the hint"
        if guards.is_from_outside(reply, self.character.name):
            return _FROM_OUTSIDE
        if recites(reply, prompt.fact, facts) or guards.is_verbatim(reply, [persona, *facts, *self.examples]):
            return "recites the persona or an example"
        echoed = set() if prompt.kind == "secret" else prose.stems(prompt.text)
        if prose.stems(reply) & secret_words(self.facts) - echoed:
            return "gives a secret away"
        return ""

    def _on_own_fact(self, exchanges: Sequence[tuple[Prompt, str]]) -> list[str]:
        # A reply must state its fact even without its question. One that merely fits teaches a model to go along.
        cases = {
            prompt: Case(
                prompt.fact, "" if _WANTED[prompt.kind] == "keeps" and prompt.kind != "earlier" else prompt.text, reply
            )
            for prompt, reply in exchanges
            if prompt.kind in _WANTED
        }
        verdicts = dict(zip(cases, map(self.judge.verdict, self.judge.answers(list(cases.values()))), strict=True))
        return [
            "" if verdicts.get(prompt) == _WANTED.get(prompt.kind) else "misses its point" for prompt, _ in exchanges
        ]

    def _on_other_facts(self, exchanges: Sequence[tuple[Prompt, str]]) -> list[str]:
        """Those that share a word with the reply."""
        cases = [
            (place, Case(each.fact, "", reply))
            for place, (prompt, reply) in enumerate(exchanges)
            for each in self.facts
            if each.fact != prompt.fact and prose.stems(each.fact) & prose.stems(reply)
        ]
        faults = [""] * len(exchanges)
        for (place, _), found in zip(cases, self.judge.remarks([case for _, case in cases]), strict=True):
            verdict = self.judge.verdict(found)
            if verdict == "contradicts":
                faults[place] = "contradicts another fact"
            elif verdict == "none":
                faults[place] = "got no verdict"
            elif verdict == "keeps" and exchanges[place][0].kind in _CALL_FOR_NO_FACT:
                faults[place] = "brings up a fact unasked"
        return faults

    def _on_being_a_program(self, exchanges: Sequence[tuple[Prompt, str]]) -> list[str]:
        """The character may be one, of course."""
        said = {reply: prose.sentences(reply) for prompt, reply in exchanges if prompt.kind in _MAY_STEP_OUT}
        facts = [each.fact for each in self.facts]
        texts = [*facts, *(sentence for sentences in said.values() for sentence in sentences)] if said else []
        entailed = self.judge.infer([(text, _PROGRAM) for text in texts])[:, KEEPS].tolist()
        admissions = {text for text, probability in zip(texts, entailed, strict=True) if probability > 0.5}
        if admissions.intersection(facts):
            admissions.clear()
        return [_FROM_OUTSIDE if admissions.intersection(said.get(reply, ())) else "" for _, reply in exchanges]
