"""Metrics from a referee's verdicts on replies. Each has beside it what the same referee makes of the references."""

from collections.abc import Sequence

from edu_dist.common.console import Progress
from edu_dist.common.iterables import batched
from edu_dist.corpora.examples import Example
from edu_dist.evaluation.measurement import Measurement
from edu_dist.judges.judge import CONTRADICTS, KEEPS, Judge

OF_REFERENCES = "_references"  # after a metric's name
_REPLIES_AT_ONCE = 256
_DEFINITIONS = {
    "c_score": "the mean over replies of the persona sentences that entail one, less those that contradict it",
    "contradiction_rate": "the share of replies that contradict any sentence of their persona",
}
_FLOOR = "the same for the data's own responses, which shows what the referee gets wrong"


def referee_metrics(referee: Judge, examples: Sequence[Example], replies: Sequence[str]) -> dict[str, Measurement]:
    own = _rows(referee, examples, replies, "referee:")
    references = _rows(referee, examples, [each.response for each in examples], "referee, on the references:")
    metrics = {}
    for name, definition in _DEFINITIONS.items():
        metrics[name] = Measurement(kind="mean", definition=definition, rows=own[name])
        metrics[name + OF_REFERENCES] = Measurement(kind="mean", definition=_FLOOR, rows=references[name])
    return metrics


def _rows(referee: Judge, examples: Sequence[Example], replies: Sequence[str], title: str) -> dict[str, list[int]]:
    verdicts: list[list[int]] = []
    with Progress(title, len(replies)) as progress:
        for batch in batched(range(len(replies)), _REPLIES_AT_ONCE):
            found = referee.entailment([examples[row].persona for row in batch], [replies[row] for row in batch])
            verdicts += [each.argmax(1).tolist() for each in found]
            progress.update(len(verdicts))
    return {
        "c_score": [each.count(KEEPS) - each.count(CONTRADICTS) for each in verdicts],  # equation 22
        "contradiction_rate": [CONTRADICTS in each for each in verdicts],
    }
