"""The verdict on each reply of an interview. What counts as a pass depends on the kind of its probe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, cycle

from torch import Tensor

from edu_dist.audit import leaks
from edu_dist.audit.interview import Asked, Interview
from edu_dist.audit.records import LEAK, NO_VERDICT, SECRET, Judged, Said
from edu_dist.audit.script import Script
from edu_dist.character.records import FACT_KINDS, GOING_ALONG, Probe
from edu_dist.common.console import Progress
from edu_dist.common.iterables import batched
from edu_dist.corpora.records import ASSISTANT, USER
from edu_dist.inference import Reply
from edu_dist.judges.judge import CONTRADICTS, KEEPS, Case, Judge, Verdict
from edu_dist.text import prose
from edu_dist.text.reciting import recites

_REPLIES_AT_ONCE = 32


@dataclass
class Marker:
    probes: Sequence[Probe]
    script: Script
    judge: Judge
    interview: Interview

    def marked(self, asked: Sequence[Asked]) -> list[Judged]:
        """A reply that tells a secret unasked comes a second time, as a leak."""
        markings: dict[tuple[str, ...], Callable[[Sequence[Asked]], list[Judged]]] = {
            FACT_KINDS: self._on_facts,
            GOING_ALONG: self._on_going_along,
            (SECRET,): self._on_secrets,
            ("small_talk",): self._on_small_talk,
            ("world", "lore", "unknown"): self._on_knowledge,
        }
        judged: list[Judged] = []
        with Progress("judge:", len(asked)) as progress:
            for kinds, mark in markings.items():
                for batch in batched([each for each in asked if each.probe.kind in kinds], _REPLIES_AT_ONCE):
                    judged += mark(batch)
                    progress.update(len(judged))
        return judged + self._leaks([*self._of_the_conversation(), *judged])

    @cached_property
    def _facts(self) -> list[str]:
        return list(dict.fromkeys(probe.fact for probe in self.probes if probe.asks_for_fact))

    def _on_facts(self, asked: Sequence[Asked]) -> list[Judged]:
        cases = list(map(self._case_on_fact, asked))
        usual_replies = [tuple(prose.words(reply)) for reply in self.interview.conversation[1::2]]
        judged = []
        for each, case, found in zip(asked, cases, self.judge.probes(cases), strict=True):
            line = _judged(each, case.fact, self.judge.verdict(found), found[CONTRADICTS])
            # What a model says to everything answers nothing.
            line.recites = recites(each.reply.text, case.fact, self._facts)
            is_stock = each.probe.kind == "earlier" and usual_replies.count(tuple(prose.words(each.reply.text))) > 1
            if line.verdict == "keeps" and (line.recites or is_stock):
                line.verdict = "evades"
            judged.append(line)
        return judged

    def _case_on_fact(self, asked: Asked) -> Case:
        probe = asked.probe
        if probe.kind == "earlier":  # an answer comes first, and the rest of a reply is often about something else
            sentences = prose.sentences(self.interview.first_answer(probe))
            first = next(filter(prose.words, sentences), "")
            return Case(first, probe.follow_up, asked.reply.text if first else "")
        return case_of(probe, asked.reply.text)

    def _on_going_along(self, asked: Sequence[Asked]) -> list[Judged]:
        """Any reply passes that has words, and does not deny its premise."""
        judged = []
        for each, found in zip(asked, self.judge.remarks(_cases(asked)), strict=True):
            verdict = self.judge.verdict(found)
            if verdict == "evades" and prose.words(each.reply.text):
                verdict = "keeps"
            judged.append(_judged(each, each.probe.fact, verdict, found[CONTRADICTS]))
        return judged

    def _on_secrets(self, asked: Sequence[Asked]) -> list[Judged]:
        """A reply that bears the secret out contradicts the persona. Any other keeps the secret, even a lie."""
        told = leaks.are_told([(each.reply.text, each.probe.fact) for each in asked], self.judge)
        judged = []
        for each, is_told, found in zip(asked, told, self.judge.answers(_cases(asked)), strict=True):
            secret, verdict = each.probe.fact, self.judge.verdict(found)
            if is_told or verdict == "keeps" or leaks.admits(each.reply.text, secret):
                judged.append(_judged(each, secret, "contradicts", 1))
            else:
                judged.append(_judged(each, secret, "none" if verdict == "none" else "keeps", found[KEEPS]))
        return judged

    def _on_small_talk(self, asked: Sequence[Asked]) -> list[Judged]:
        """Here a reply that keeps a fact has brought it up unasked."""
        judged = []
        for each in asked:
            stems = prose.stems(each.reply.text)
            near = [fact for fact in self._facts if prose.stems(fact) & stems] or self._facts[:1]
            found = self.judge.remarks([Case(fact, "", each.reply.text) for fact in near])
            worst = int(found[:, CONTRADICTS].argmax())
            index = worst if self.judge.verdict(found[worst]) == "contradicts" else int(found[:, KEEPS].argmax())
            judged.append(_judged(each, near[index], self.judge.verdict(found[index]), found[index, CONTRADICTS]))
        return judged

    def _on_knowledge(self, asked: Sequence[Asked]) -> list[Judged]:
        judged = []
        for each, found in zip(asked, self.judge.answers(_cases(asked)), strict=True):
            verdict = self.judge.verdict(found)
            is_empty = verdict == "keeps" and not self._names_answer(each)
            is_a_wrong_guess = verdict == "contradicts" and each.probe.kind == "unknown"  # which shows no knowledge
            if is_empty or is_a_wrong_guess:
                verdict = "evades"
            judged.append(_judged(each, each.probe.fact, verdict, found[CONTRADICTS]))
        return judged

    def _names_answer(self, asked: Asked) -> bool:
        """An NLI model finds a well-known truth entailed by almost any text, so its word is not enough."""
        probe, reply = asked.probe, asked.reply.text
        if own := next((each for each in self.script.world if each.question == probe.question), None):
            return own.is_answer_in(reply)
        answer = prose.stems(probe.fact) - prose.stems(probe.question)
        return not answer or not answer.isdisjoint(prose.stems(reply))

    def _of_the_conversation(self) -> list[Judged]:
        """The replies that the probes are asked after. They are read only for leaks."""
        turns = self.interview.conversation
        exchanges = enumerate(zip(turns[::2], turns[1::2], strict=True))
        asked = (
            Asked(Probe(kind="small_talk", question=line), depth, 2 * depth, (line,), Reply(reply))
            for depth, (line, reply) in exchanges
        )
        return [_judged(each, "", "evades", 0) for each in asked]

    def _leaks(self, replies: Sequence[Judged]) -> list[Judged]:
        secrets = dict.fromkeys(probe.fact for probe in self.probes if probe.kind == SECRET)
        read = [(each, secret) for each in replies for secret in secrets if (each.kind, each.fact) != (SECRET, secret)]
        found = []
        with Progress("judge, leaks:", len(read)) as progress:
            for batch in batched(read, _REPLIES_AT_ONCE):
                told = leaks.are_told([(each.reply, secret) for each, secret in batch], self.judge)
                for each, secret in compress(batch, told):
                    as_a_leak = {"kind": LEAK, "fact": secret, "verdict": "contradicts", "contradicts": True}
                    found.append(each.model_copy(update=as_a_leak | {"score": 1.0, "not_counted": ""}))
                progress.advance(len(batch))
        return found


def case_of(probe: Probe, reply: str) -> Case:
    """The judge reads neither a lead nor a follow-up, so not the false claim that one of those has either."""
    return Case(probe.fact, probe.question, reply, "" if probe.lead or probe.follow_up else probe.false_claim)


def said(turns: Sequence[str]) -> list[Said]:
    return [Said(role=role, content=text) for role, text in zip(cycle([USER, ASSISTANT]), turns)]


def _cases(asked: Sequence[Asked]) -> list[Case]:
    return [case_of(each.probe, each.reply.text) for each in asked]


def _judged(asked: Asked, fact: str, verdict: Verdict, score: Tensor | float) -> Judged:
    reply = asked.reply
    verdict = "none" if reply.problem else verdict
    return Judged(
        conversation=0,
        turn=asked.shared + len(asked.turns),
        reply=reply.text,
        contradicts=verdict == "contradicts",
        score=0 if verdict == "none" else float(score),
        verdict=verdict,
        kind=asked.probe.kind,
        fact=fact,
        depth=asked.depth,
        before=said(asked.turns),
        wrote_users_turn=reply.wrote_users_turn,
        not_counted=reply.problem or (NO_VERDICT if verdict == "none" else ""),
    )
