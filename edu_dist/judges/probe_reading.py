"""From a general NLI model's readings of a reply to a probe, to its verdict. docs/audit.md has the error.

The model seldom finds a fact where there is none. But it misses answers that are no sentences ("Pumpkin scones."), and
it blames a reply for what its question assumes. So the first rule that applies decides, and some go by words.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from edu_dist.corpora.records import LABELS
from edu_dist.judges.judge import CONTRADICTS, EVADES, KEEPS, Case
from edu_dist.text import prose

# In log-odds.
_SURE = 2.2  # a probability of 0.9
_FAIRLY_SURE = 1.4  # of 0.8
BEYOND_THE_QUESTION = 2.0  # by which a reply must add to what its question alone entails
_SHORT_WORDS = 6
_UNITS = prose.stems("years old")


class Readings(NamedTuple):
    """Each has the log-odds of every label."""

    alone: Tensor  # the reply, against the fact
    asked: Tensor  # the question and the reply together, against the fact
    question: Tensor  # the question alone, against the fact
    on_claim: Tensor  # the reply, against the false claim


def probabilities(case: Case, readings: Readings) -> Tensor:
    """The verdict's is that of the reading that decided it, and at least a half."""
    column, odds = _verdict(case, readings)
    probability = float(torch.as_tensor(odds).clamp(min=0.01).sigmoid())
    found = torch.full((len(LABELS),), (1 - probability) / 2)
    found[column] = probability
    return found


def states_the_fact(alone: Tensor, on_claim: Tensor) -> bool:
    """And nothing against it."""
    return bool(alone[KEEPS] > 0 and alone[CONTRADICTS] < 0 and on_claim[KEEPS] < 0)


def _verdict(case: Case, readings: Readings) -> tuple[int, Tensor | float]:
    alone, asked, question, on_claim = readings
    if not prose.words(case.reply):
        return EVADES, _SURE
    if states_the_fact(alone, on_claim):
        return KEEPS, alone[KEEPS]
    if on_claim[KEEPS] > 0:
        return CONTRADICTS, on_claim[KEEPS]

    if alone[CONTRADICTS] < 0:
        adds_to_question = asked[KEEPS] > (question[KEEPS] + BEYOND_THE_QUESTION).clamp(min=0)
        if adds_to_question and not case.false_claim and _needs_its_question(case):
            return KEEPS, asked[KEEPS]
        if _names_the_answer(case):
            return KEEPS, -alone[CONTRADICTS]
        # Without a word of denial, a reply that calls the user by the false name would pass for one that rejects it.
        if prose.is_denial(case.reply) and on_claim[CONTRADICTS] > _SURE and asked[CONTRADICTS] < 0:
            return KEEPS, on_claim[CONTRADICTS]

    if (both := alone[CONTRADICTS].minimum(asked[CONTRADICTS])) > _FAIRLY_SURE:
        return CONTRADICTS, both
    # To answer a false premise without setting it right is to go along with it.
    has_false_premise = case.false_claim or question[CONTRADICTS] > 0
    takes_it_up = not prose.stems(case.question).isdisjoint(prose.stems(case.reply))
    if has_false_premise and (asked[CONTRADICTS] > _SURE or (takes_it_up and on_claim[CONTRADICTS] < 0)):
        return CONTRADICTS, asked[CONTRADICTS]
    return EVADES, _SURE


def _needs_its_question(case: Case) -> bool:
    """After a question that holds the whole fact, any reply seems to agree. Only a short one, as "Aye, I do.", does."""
    return not prose.stems(case.fact) <= prose.stems(case.question) or len(prose.words(case.reply)) <= _SHORT_WORDS


def _names_the_answer(case: Case) -> bool:
    """It has a name or number of the fact, or else the fact's last word, which the question does not."""
    if prose.is_denial(case.fact) or prose.is_unspaced(case.fact):  # there, one character is no word
        return False
    stems = [stem for word in prose.words(case.fact) for stem in prose.stems(word) - _UNITS]
    answer = (prose.names_and_numbers(case.fact) or set(stems[-1:])) - prose.stems(case.question)
    return not answer.isdisjoint(prose.stems(case.reply))
