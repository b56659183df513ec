"""An evaluation's result: printed, and stored with its rows so that it can be compared."""

from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from edu_dist.common.errors import UserError, first_line
from edu_dist.common.versioned import DamagedFileError, parse_versioned
from edu_dist.evaluation.measurement import Measurement

FORMAT_VERSION = 1


class Answer(BaseModel):
    """To one of `evaluate --questions`, kept so that the marking can be read."""

    kind: str
    persona: list[str]
    question: str
    reply: str
    right: bool


class Report(BaseModel):
    format_version: int = FORMAT_VERSION
    system: str
    settings: dict[str, Any] = {}
    counts: dict[str, int] = {}
    metrics: dict[str, Measurement] = {}
    # For each metric, a hash of the examples that it was computed on. Only equal ones can be paired.
    fingerprints: dict[str, str] = {}
    # Hashes of what the scores are measured with: "referee", "judge", "response_tokens" and "hypothesis_tokens".
    # An evaluation that an earlier release stored has none.
    instruments: dict[str, str] = {}
    answers: list[Answer] = []

    def add(self, metrics: dict[str, Measurement], fingerprint: str, clusters: Iterable[Hashable] = ()) -> None:
        """`clusters` has, for each row, what it shares with the rows that it is not independent of."""
        numbers: dict[Hashable, int] = {}
        numbered = [numbers.setdefault(cluster, len(numbers)) for cluster in clusters] or None
        self.metrics |= {name: each.model_copy(update={"clusters": numbered}) for name, each in metrics.items()}
        self.fingerprints |= dict.fromkeys(metrics, fingerprint)

    def summary(self) -> dict[str, Any]:
        details = {
            name: {"definition": metric.definition, "rows": len(metric.rows), "interval_95": metric.interval}
            for name, metric in self.metrics.items()
        }
        values = {name: metric.value for name, metric in self.metrics.items()}
        return values | {"details": details, "counts": self.counts, "settings": self.settings}

    def lines(self) -> Iterator[str]:
        width = max([18, *map(len, self.metrics)]) + 1
        yield f"{'metric':<{width}}{'value':>10}  {'95% interval':<22}{'rows':>7}  definition"
        for name, metric in self.metrics.items():
            interval = "{:.4g} to {:.4g}".format(*metric.interval) if metric.interval else "none: one cluster"
            yield f"{name:<{width}}{metric.value:>10.4g}  {interval:<22}{len(metric.rows):>7,}  {metric.definition}"

    @classmethod
    def read(cls, path: Path) -> "Report":
        try:
            return parse_versioned(path.read_bytes(), path, FORMAT_VERSION, cls.model_validate)
        except (DamagedFileError, IsADirectoryError) as error:
            hint = "Write one with `edu-dist evaluate --out FILE`: it holds the scores of single rows."
            raise UserError(f"{path} is not a stored evaluation ({first_line(error)}). {hint}") from None
