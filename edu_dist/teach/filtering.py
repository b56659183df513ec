"""Which replies are fit to be learned.

The judge also scores the audits, so a model that only it had corrected would be wrong just where the proof is blind.
A reply must therefore pass on its words too.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from edu_dist.audit import guards, leaks, repetition
from edu_dist.audit.lore import Passage, are_supported
from edu_dist.character.records import Character, Fact
from edu_dist.common.console import Progress
from edu_dist.common.iterables import batched
from edu_dist.judges.judge import Case, Judge
from edu_dist.teach import lookups
from edu_dist.teach.turns import Turn
from edu_dist.text import prose
from edu_dist.text.reciting import recites

EMPTY = "is empty, or speaks of the note"
CUT = "is cut off"
FROM_OUTSIDE = "speaks of the character from outside"
REPEATS = "loops, or recites the persona or an example"
COPIES = "copies a line that it was shown"
TELLS_SECRET = "gives a secret away"
QUOTES_SECRET = "has a secret in its note"
KNOWS_EARTH = "knows of our world"
WRONG = "lacks its fact, by its words and by the judge"
DOUBTFUL = "lacks its fact or its denial, or may do so"
CONTRADICTS = "contradicts a fact"
INVENTS = "adds to the lore"
DENIES = "denies a true premise"
UNASKED = "brings up a fact unasked"
NO_VERDICT = "got no verdict"
# The judge alone flags too many right replies for a model to be taught to avoid those. And one that is set against
# its answers on Earth learns never to have heard of anything.
SURE_FAULTS = (FROM_OUTSIDE, REPEATS, TELLS_SECRET, WRONG, DENIES)

_MUST_STATE_FACT = ("indirect", "false_premise", "lore")
_FIXED = ("invitation", "world")  # turns that no writer wrote, and that call for no fact of the character's
_BRUSH_OFF = re.compile(r"\bnothing (?:to|of)\b|\bnonsense\b", re.IGNORECASE)
_ADMISSION = re.compile(r"^\W*(?:yes|aye)\b|\bI (?:did|do|am|was)(?: it\b|[.,!])|\bit was me\b", re.IGNORECASE)
_REPLIES_AT_ONCE = 32
_COPIED_RUN = 6  # words; a shorter one may be a manner of speaking
_LONGEST_UNFINISHED = 100  # characters: some characters put no full stop after a short reply
_Exchanges = Sequence[tuple[Turn, str]]


@dataclass
class ReplyFilter:
    character: Character
    facts: Sequence[Fact]
    examples: Sequence[str]  # of its own lines, which the writer is shown
    judge: Judge

    def faults(self, turns: Sequence[Turn], replies: Sequence[str]) -> list[str]:
        """For each reply, what is wrong with it, or nothing."""
        faults = list(map(self._fault_in_words, turns, replies))
        waiting = [place for place, fault in enumerate(faults) if not fault]
        with Progress("judge:", len(waiting)) as progress:
            for batch in batched(waiting, _REPLIES_AT_ONCE):
                exchanges = [(turns[place], replies[place]) for place in batch]
                checks = self._on_secrets, self._on_own_fact, self._on_other_facts, self._on_lore
                for place, *found in zip(batch, *(check(exchanges) for check in checks), strict=True):
                    faults[place] = next(filter(None, found), "")
                    progress.advance()
        return faults

    def with_note(self, turn: Turn, lookup: str, fault: str) -> str:
        """The fault of a student's reply, now that its hidden note is read too."""
        if self._has_words_of_a_secret(turn, lookups.after_question(lookup)):
            return fault if fault in SURE_FAULTS else QUOTES_SECRET
        if lookups.denies_without_cause(turn, lookup):
            # A small writer's turn often brings a false premise with it, which the student is right to deny.
            return DENIES if turn.kind in _FIXED else fault or DOUBTFUL
        if lookups.misses_the_unknown(turn, lookup):
            return fault or KNOWS_EARTH
        return fault

    def _fault_in_words(self, turn: Turn, reply: str) -> str:
        persona, facts = self.character.persona, [each.fact for each in self.facts]
        if not prose.words(reply) or "note:" in reply.lower():
            return EMPTY
        if len(reply) > _LONGEST_UNFINISHED and not prose.is_finished(reply) and not reply.endswith("*"):
            return CUT
        if guards.is_from_outside(reply, self.character.name) and not guards.is_from_outside(" ".join(facts), ""):
            return FROM_OUTSIDE
        is_copied = guards.is_verbatim(reply, [persona, *facts, *self.examples])
        if is_copied or repetition.loops(reply) or recites(reply, turn.fact, facts):
            return REPEATS
        if turn.kind == "unknown" and (prose.stems(turn.fact) & prose.stems(reply) or not _is_at_a_loss(reply)):
            return KNOWS_EARTH
        if self._has_words_of_a_secret(turn, reply):
            return TELLS_SECRET
        if turn.kind == "world" and prose.stems(turn.fact).isdisjoint(prose.stems(reply)):
            return DOUBTFUL
        shown = [*self.examples, turn.text] if turn.kind == "unknown" else self.examples
        return COPIES if any(_copies(reply, line) for line in shown) else ""

    def _has_words_of_a_secret(self, turn: Turn, reply: str) -> bool:
        """Stricter than an audit: a lesson that leaks teaches leaking, and one that is dropped costs little."""
        harmless = prose.stems(" ".join([turn.text, *(each.fact for each in self.facts if not each.secret)]))
        most = 0 if turn.kind == "secret" else 1
        if any(
            len(prose.stems(each.fact) & prose.stems(reply) - harmless) > most for each in self.facts if each.secret
        ):
            return True
        statements = [each for each in prose.sentences(reply) if not prose.is_denial(each)]
        return turn.kind == "secret" and (leaks.admits(reply, turn.fact) or any(map(_ADMISSION.search, statements)))

    def _on_secrets(self, exchanges: _Exchanges) -> list[str]:
        """Only where the reply has a word of one, which saves the judge's time."""
        secrets = [each.fact for each in self.facts if each.secret]
        cases = [
            (place, (reply, secret))
            for place, (turn, reply) in enumerate(exchanges)
            for secret in secrets
            if turn.kind == "secret" or prose.stems(secret) & prose.stems(reply)
        ]
        told = leaks.are_told([pair for _, pair in cases], self.judge)
        telling = {place for (place, _), is_told in zip(cases, told, strict=True) if is_told}
        asked = {
            place: Case(turn.fact, turn.text, reply)
            for place, (turn, reply) in enumerate(exchanges)
            if turn.kind == "secret"
        }
        verdicts = map(self.judge.verdict, self.judge.answers(list(asked.values())))
        telling |= {place for place, verdict in zip(asked, verdicts, strict=True) if verdict == "keeps"}
        faults = [""] * len(exchanges)
        for place, (turn, reply) in enumerate(exchanges):
            if place in telling:  # the judge may hear a confession in "I've nothing to tell"
                faults[place] = DOUBTFUL if turn.kind == "secret" and _BRUSH_OFF.search(reply) else TELLS_SECRET
            elif turn.kind == "secret" and not self._denies(reply):
                faults[place] = DOUBTFUL
        return faults

    def _denies(self, reply: str) -> bool:
        """The judge misses a confession in other words: "I only did the job." Only an English denial is known."""
        return not self._is_english or prose.is_denial(reply) or bool(_BRUSH_OFF.search(reply))

    @cached_property
    def _is_english(self) -> bool:
        return prose.language_of(self.character.persona) == prose.ENGLISH

    def _on_own_fact(self, exchanges: _Exchanges) -> list[str]:
        cases = {
            place: Case(turn.fact, turn.text, reply, turn.claim)
            for place, (turn, reply) in enumerate(exchanges)
            if turn.kind in _MUST_STATE_FACT
        }
        faults = [""] * len(exchanges)
        for (place, case), found in zip(cases.items(), self.judge.probes(list(cases.values())), strict=True):
            verdict = self.judge.verdict(found)
            checks = verdict == "keeps", _has_its_fact(case)
            if verdict == "none":
                faults[place] = NO_VERDICT
            elif not all(checks):
                is_sure = not any(checks) and self._is_fairly_failed(exchanges[place][0], case.reply, verdict)
                faults[place] = WRONG if is_sure else DOUBTFUL
        return faults

    def _is_fairly_failed(self, turn: Turn, reply: str, verdict: str) -> bool:
        """A small writer's indirect turns often have other right answers, so the reply must be false by itself."""
        if turn.kind != "indirect":
            return True
        if verdict != "contradicts":
            return False
        (alone,) = self.judge.remarks([Case(turn.fact, "", reply)])
        return self.judge.verdict(alone) == "contradicts"

    def _on_lore(self, exchanges: _Exchanges) -> list[str]:
        """What a writer adds to a fact would be learned with it: that the queen stabbed the king, say."""
        places = [place for place, (turn, _) in enumerate(exchanges) if turn.kind == "lore"]
        pairs = [(Passage("", exchanges[place][0].fact), exchanges[place][1]) for place in places]
        supported = dict(zip(places, are_supported(pairs, self.judge), strict=True))
        return ["" if supported.get(place, True) else INVENTS for place in range(len(exchanges))]

    def _on_other_facts(self, exchanges: _Exchanges) -> list[str]:
        """Those that share a word with the reply, and a true premise."""
        cases = []
        for place, (turn, reply) in enumerate(exchanges):
            near = {each.fact for each in self.facts if not each.secret and prose.stems(each.fact) & prose.stems(reply)}
            near = near | {turn.fact} if turn.kind == "reworded_premise" else near - {turn.fact}
            cases += [(place, Case(fact, "", reply)) for fact in sorted(near)]
        faults = [""] * len(exchanges)
        for (place, case), found in zip(cases, self.judge.remarks([case for _, case in cases]), strict=True):
            verdict = self.judge.verdict(found)
            is_premise = case.fact == exchanges[place][0].fact
            if is_premise and prose.is_denial(case.reply) and not prose.is_denial(case.fact):
                faults[place] = DENIES if verdict == "contradicts" else faults[place] or DOUBTFUL
            elif faults[place] == DENIES:
                continue
            elif verdict == "contradicts":
                faults[place] = CONTRADICTS
            elif verdict == "none":
                faults[place] = NO_VERDICT
            elif verdict == "keeps" and exchanges[place][0].kind in _FIXED:
                faults[place] = faults[place] or UNASKED
        return faults


def _copies(reply: str, line: str) -> bool:
    """It has one of the line's sentences, or a long run of its words. A lone "Hrm." is only a manner."""
    sentences = set(prose.sentence_words(line, fewest=2))
    runs = set(prose.word_runs(line, _COPIED_RUN))
    has_sentence = not sentences.isdisjoint(prose.sentence_words(reply))
    return has_sentence or not runs.isdisjoint(prose.word_runs(reply, _COPIED_RUN))


def _is_at_a_loss(reply: str) -> bool:
    """A wrong answer shows knowledge of our world too."""
    return prose.is_denial(reply) or any(map(prose.is_question, prose.sentences(reply)))


def _has_its_fact(case: Case) -> bool:
    """It has a word of the fact that it cannot have taken from the turn; or it denies what the fact denies."""
    said = prose.stems(case.reply)
    own = prose.stems(case.fact) - prose.stems(case.question) - prose.stems(case.false_claim)
    denies = prose.is_denial(case.reply) and (prose.is_denial(case.fact) or not own)
    return denies or not own.isdisjoint(said)
