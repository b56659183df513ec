"""Metrics from a referee's verdicts on replies."""

from collections.abc import Sequence

from edu_dist.common.console import Progress
from edu_dist.common.iterables import batched
from edu_dist.evaluation.measurement import Measurement
from edu_dist.trained.judge import CONTRADICTS, KEEPS, Judge

_REPLIES_AT_ONCE = 256


def referee_metrics(
    referee: Judge, personas: Sequence[Sequence[str]], replies: Sequence[str]
) -> dict[str, Measurement]:
    verdicts: list[list[int]] = []
    with Progress("referee:", len(replies)) as progress:
        for batch in batched(range(len(replies)), _REPLIES_AT_ONCE):
            found = referee.entailment([personas[row] for row in batch], [replies[row] for row in batch])
            verdicts += [each.argmax(1).tolist() for each in found]
            progress.update(len(verdicts))
    scores = [each.count(KEEPS) - each.count(CONTRADICTS) for each in verdicts]  # equation 22
    c_score = "the mean over replies of the persona sentences that entail one, less those that contradict it"
    rate = "the share of replies that contradict any sentence of their persona"
    return {
        "c_score": Measurement(kind="mean", definition=c_score, rows=scores),
        "contradiction_rate": Measurement(kind="mean", definition=rate, rows=[CONTRADICTS in v for v in verdicts]),
    }
