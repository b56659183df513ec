"""`valid.metric`: the validation score by which checkpoints, and a sweep's trials, are compared."""

from typing import NamedTuple, get_args

from edu_dist.config.schema import Config, MetricName

METRICS: tuple[str, ...] = get_args(MetricName)
PERPLEXITY = "valid_ppl"


class Metric(NamedTuple):
    name: str  # as in `metrics.jsonl`

    @classmethod
    def of(cls, config: Config) -> "Metric":
        return cls(config.valid.metric)

    @property
    def higher_is_better(self) -> bool:
        return self.name != PERPLEXITY

    def sort_key(self, score: float) -> float:
        """The best score comes first."""
        return -score if self.higher_is_better else score

    def is_better(self, score: float, than: float) -> bool:
        return self.sort_key(score) < self.sort_key(than)
