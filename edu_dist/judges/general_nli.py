"""How a general NLI model is made to read dialogue. docs/audit.md has the error of the default one.

Such a model takes many unrelated sentences for contradictions, and what a question assumes for what its reply says.
So each reply is read in several ways, and the bars are set in log-odds.
"""

from collections.abc import Sequence
from textwrap import wrap

import torch
from torch import Tensor

from edu_dist.corpora.records import LABELS
from edu_dist.judges import probe_reading
from edu_dist.judges.judge import CONTRADICTS, KEEPS, Case, Judge
from edu_dist.judges.nli_model import NliModel, Pairs
from edu_dist.judges.probe_reading import BEYOND_THE_QUESTION
from edu_dist.text import persons, prose

_PIECE_CHARACTERS = 400  # a contradiction is lost in a longer text
_ONE_SENTENCE = 3.0  # for a sentence that is read without the rest of its reply
# For a remark: with the question that it answers; and alone, as the mean of both directions.
_WITH_QUESTION = 3.5
_BOTH_DIRECTIONS = 3.0
_UNRELATED = 3.0  # more, where the two share no word of content
_BARE_ANSWER_WORDS = 3
_NEVER = -20.0


class GeneralNli(Judge):
    def __init__(self, name: str, model: NliModel) -> None:
        super().__init__(name)
        self._model = model

    def infer(self, pairs: Pairs) -> Tensor:
        return self._model(pairs)

    def answers(self, cases: Sequence[Case]) -> Tensor:
        alone = self._most([[(piece, case.fact) for piece in pieces(case.reply)] for case in cases])
        exchanges = list(map(_in_the_questions_person, cases))
        asked = self._most([_after_question(case.question, case) for case in exchanges])
        question = self._most([[(case.question, case.fact)] * bool(case.question) for case in exchanges])
        # A reply that states the fact has not gone along with a false premise.
        states_it = alone[:, KEEPS] > 0
        contradicts = torch.where(
            states_it, asked[:, CONTRADICTS].minimum(alone[:, CONTRADICTS]), asked[:, CONTRADICTS]
        )

        undecided = [
            case if odds < 0 else case._replace(reply="") for case, odds in zip(cases, contradicts, strict=True)
        ]
        single = self._most([[(part, case.fact) for part in _sentences(case.reply)] for case in undecided])
        contradicts = contradicts.maximum(single[:, CONTRADICTS] - _ONE_SENTENCE)
        answered = asked[:, KEEPS].minimum(asked[:, KEEPS] - question[:, KEEPS] - BEYOND_THE_QUESTION)
        return _probabilities(torch.stack([alone[:, KEEPS], single[:, KEEPS], answered]).amax(0), contradicts)

    def probes(self, cases: Sequence[Case]) -> Tensor:
        alone = self._most([[(piece, case.fact) for piece in pieces(case.reply)] for case in cases])
        on_claim = self._most(
            [[(piece, case.false_claim) for piece in pieces(case.reply) if case.false_claim] for case in cases]
        )
        # Most replies that state the fact need no other reading.
        is_settled = map(probe_reading.states_the_fact, alone, on_claim)
        exchanges = [
            case._replace(question="", reply="") if settled else _in_the_questions_person(case)
            for case, settled in zip(cases, is_settled, strict=True)
        ]
        asked = self._most([_after_question(case.question, case) for case in exchanges])
        question = self._most([[(case.question, case.fact)] * bool(case.question) for case in exchanges])

        found = torch.zeros(len(cases), len(LABELS))
        for row, (case, *odds) in enumerate(zip(cases, alone, asked, question, on_claim, strict=True)):
            found[row] = probe_reading.probabilities(case, probe_reading.Readings(*odds))
        return found

    def remarks(self, cases: Sequence[Case]) -> Tensor:
        pairs = [[(piece, fact) for piece in pieces(case.reply) for fact in pieces(case.fact)] for case in cases]
        forward = self._most(pairs)
        unrelated = torch.tensor(
            [prose.stems(case.fact).isdisjoint(prose.stems(case.reply)) for case in cases], dtype=torch.bool
        )
        is_cleared = unrelated & (forward[:, CONTRADICTS] < 0)  # most are, and the other direction could not turn that
        turned = [
            [] if cleared else [pair[::-1] for pair in own] for own, cleared in zip(pairs, is_cleared, strict=True)
        ]
        backward = torch.where(is_cleared, forward[:, CONTRADICTS], self._most(turned)[:, CONTRADICTS])
        both = (forward[:, CONTRADICTS] + backward) / 2 - _BOTH_DIRECTIONS - _UNRELATED * unrelated

        # What the other speaker says of themselves would be taken for this one's words, so only their questions count.
        questions = [" ".join(filter(prose.is_question, prose.sentences(case.question))) for case in cases]
        asked = self._most([_after_question(q, case) if q else [] for q, case in zip(questions, cases, strict=True)])
        states_it = forward[:, KEEPS] > 0
        with_question = (asked[:, CONTRADICTS] - _WITH_QUESTION).masked_fill(states_it, _NEVER)
        return _probabilities(forward[:, KEEPS], both.maximum(with_question))

    def _most(self, groups: Sequence[Pairs]) -> Tensor:
        """For each group of pairs, each label's highest log-odds."""
        odds = self._model([pair for group in groups for pair in group]).logit(eps=1e-6)
        most = torch.full((len(groups), odds.shape[1]), _NEVER)
        owners = torch.tensor([row for row, group in enumerate(groups) for _ in group], dtype=torch.long)
        return most.scatter_reduce(0, owners[:, None].expand_as(odds), odds, "amax")


def pieces(text: str) -> list[str]:
    """Runs of whole sentences. A text without a word has none."""
    found: list[str] = []
    for sentence in _sentences(text):
        if found and len(found[-1]) + len(sentence) < _PIECE_CHARACTERS:
            found[-1] += f" {sentence}"
        else:
            found.append(sentence)
    return found


def _sentences(text: str) -> list[str]:
    return [part for each in prose.sentences(text) for part in wrap(each, _PIECE_CHARACTERS) if prose.words(part)]


def _in_the_questions_person(case: Case) -> Case:
    """For a bare answer. Nobody says "I" in "What is your name? Mira.", so it seems to contradict "I am Mira"."""
    words = prose.words(case.reply)
    is_bare = case.question and len(words) <= _BARE_ANSWER_WORDS and {"i", "my", "我"}.isdisjoint(words)
    return case._replace(fact=persons.to_you(case.fact)) if is_bare else case


def _after_question(question: str, case: Case) -> Pairs:
    return [(f"{question[-_PIECE_CHARACTERS:]} {piece}".strip(), case.fact) for piece in pieces(case.reply)]


def _probabilities(keeps: Tensor, contradicts: Tensor) -> Tensor:
    """From log-odds. A reply that both states the fact and contradicts it, contradicts."""
    contradicted = contradicts.sigmoid()
    kept = (1 - contradicted) * keeps.sigmoid()
    found = (1 - contradicted - kept).clamp(min=0)[:, None].repeat(1, 3)
    found[:, KEEPS] = kept
    found[:, CONTRADICTS] = contradicted
    return found
