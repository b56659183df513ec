"""The judge: whatever reads a reply against a fact. `--judge`, `--referee`, `--checker` and `--rerank` all name one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal, NamedTuple

from torch import Tensor

from edu_dist.corpora.records import CONTRADICTION, ENTAILMENT, LABELS, NEUTRAL
from edu_dist.judges.nli_model import Pairs

# Where a judge's probabilities have these.
KEEPS = LABELS.index(ENTAILMENT)
EVADES = LABELS.index(NEUTRAL)
CONTRADICTS = LABELS.index(CONTRADICTION)
Verdict = Literal["keeps", "contradicts", "evades", "none"]


class Case(NamedTuple):
    fact: str
    question: str  # what the reply answers; it may be empty
    reply: str
    false_claim: str = ""  # that the question would have the speaker accept


class Judge(ABC):
    """Each method gives `(rows, LABELS)` probabilities. A row is all zeros where the judge has abstained."""

    threshold = 0.5  # from this probability on, a reply contradicts

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def infer(self, pairs: Pairs) -> Tensor:
        """Plain NLI."""

    @abstractmethod
    def answers(self, cases: Sequence[Case]) -> Tensor:
        """For replies to questions about their facts."""

    @abstractmethod
    def remarks(self, cases: Sequence[Case]) -> Tensor:
        """For replies that mostly have nothing to do with their facts, where a false alarm is the greater risk."""

    def probes(self, cases: Sequence[Case]) -> Tensor:
        """For replies to an audit's probes, which ask for their facts indirectly, or take a false claim for granted."""
        return self.answers(cases)

    def entailment(self, personas: Sequence[Sequence[str]], replies: Sequence[str]) -> list[Tensor]:
        """As the EDU paper's C.Score has it, for each reply: a row for each persona sentence, which is the premise."""
        pairs = [(sentence, reply) for persona, reply in zip(personas, replies, strict=True) for sentence in persona]
        return list(self.infer(pairs).split(list(map(len, personas))))

    def verdict(self, probabilities: Tensor) -> Verdict:
        if not probabilities.any():
            return "none"
        if probabilities[CONTRADICTS] >= self.threshold:
            return "contradicts"
        return "keeps" if probabilities[KEEPS] > probabilities[EVADES] else "evades"
