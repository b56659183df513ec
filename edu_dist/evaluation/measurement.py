"""A metric as the rows that it was computed from, which is what intervals and paired tests need."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy import stats

RESAMPLES = 1000
# Losses that agree to this many decimals are a tie. Rounding, which differs with the batch, then decides no rank.
TIE_DECIMALS = 4
Indices = NDArray[np.int64]
Statistic = Callable[[Indices], float]
_NGRAM_SIZES = {"distinct-1": [1], "distinct-2": [2], "distinct-mean": [1, 2]}


class Linearised(NamedTuple):
    """A metric as a sum over rows, which is the form that paired tests need. A perplexity is taken by its logarithm."""

    value: float
    influence: NDArray[np.float64]  # how far each row pulls the value; they sum to 0
    weights: NDArray[np.float64]  # each row's share of the set; they sum to 1


class Measurement(BaseModel):
    """A row is, by kind:

    mean          a number
    perplexity    [negative log-likelihood, tokens or words]
    gap, auc      [whether the row is contradicted, a number that should then be higher]
    distinct-*    a reply's words, joined by spaces
    """

    kind: Literal["mean", "perplexity", "gap", "auc", "distinct-1", "distinct-2", "distinct-mean"]
    definition: str
    rows: list[Any]
    # For each row, its conversation, or for a question its persona. Rows of one cluster succeed and fail together, so
    # they are resampled together. Without it, each row is independent.
    clusters: list[int] | None = None

    @cached_property
    def value(self) -> float:
        return self._statistic(np.arange(len(self.rows)))

    @cached_property
    def resampled(self) -> NDArray[np.float64]:
        """The value on each resample. Measurements of the same rows get the same resamples, so they can be paired."""
        return np.array([self._statistic(indices) for indices in self._resamples()])

    @property
    def interval(self) -> list[float] | None:
        """95%, by percentiles, which for few clusters lie further out (Hesterberg 2015). One cluster gives none."""
        tail = 0.025
        if self.clusters:
            if (count := len(set(self.clusters))) == 1:
                return None
            tail = stats.norm.cdf(np.sqrt(count / (count - 1)) * stats.t.ppf(tail, count - 1))
        return np.quantile(self.resampled, [tail, 1 - tail]).tolist()

    def linearised(self) -> Linearised:
        count = len(self.rows)
        even = np.full(count, 1 / count)
        if self.kind in _NGRAM_SIZES:
            influence = np.mean([_distinct(self.rows, size).influence for size in _NGRAM_SIZES[self.kind]], axis=0)
            return Linearised(self.value, influence - influence.mean(), even)
        table = np.array(self.rows, float)
        if self.kind == "mean":
            return Linearised(self.value, (table - self.value) / count, even)
        if self.kind == "perplexity":
            losses, lengths = table.T
            mean_loss = losses.sum() / lengths.sum()
            return Linearised(mean_loss, (losses - mean_loss * lengths) / lengths.sum(), lengths / lengths.sum())
        return self._linearised_over_classes(high=table[:, 0] > 0, scores=table[:, 1])

    def _linearised_over_classes(self, high: NDArray[np.bool_], scores: NDArray[np.float64]) -> Linearised:
        influence = np.zeros(len(scores))
        weights = np.zeros(len(scores))
        for members, sign in ((high, 1), (~high, -1)):
            own = scores[members]
            if self.kind == "auc":  # DeLong's placements: the share of the other class that lies below each row
                own = (stats.rankdata(scores)[members] - stats.rankdata(own)) / (~members).sum()
            bessel = np.sqrt(len(own) / max(len(own) - 1, 1))  # rows lie closer to their own mean than to the true one
            influence[members] = sign * bessel * (own - own.mean()) / len(own)
            weights[members] = 1 / len(own) ** 2  # as its share of the variance, so a rare class limits a test
        return Linearised(self.value, influence, weights / weights.sum())

    def _resamples(self) -> Iterator[Indices]:
        draw = np.random.RandomState(0)
        everything = np.arange(len(self.rows))
        if self.clusters:
            _, cluster_of = np.unique(self.clusters, return_inverse=True)
            count = cluster_of.max() + 1
            for _ in range(RESAMPLES):
                yield everything.repeat(np.bincount(draw.randint(count, size=count), minlength=count)[cluster_of])
            return
        classes = np.array([self.kind in ("gap", "auc") and bool(row[0]) for row in self.rows])
        strata = [members for members in (everything[classes], everything[~classes]) if len(members)]
        for _ in range(RESAMPLES):
            yield np.concatenate([draw.choice(members, len(members)) for members in strata])

    @cached_property
    def _statistic(self) -> Statistic:
        if self.kind in _NGRAM_SIZES:
            parts = [_distinct(self.rows, size) for size in _NGRAM_SIZES[self.kind]]
            return lambda indices: float(np.mean([part.on(indices) for part in parts]))
        table = np.array(self.rows, float)
        kind = self.kind

        def statistic(indices: Indices) -> float:
            rows = table[indices]
            if kind == "mean":
                return float(rows.mean())
            if kind == "perplexity":
                return float(np.exp(rows[:, 0].sum() / rows[:, 1].sum()))
            high = rows[:, 0] > 0
            scores = rows[:, 1]
            if kind == "gap":
                return float(scores[high].mean() - scores[~high].mean())
            return auc(higher=scores[high], lower=scores[~high])

        return statistic


def auc(higher: NDArray[np.float64], lower: NDArray[np.float64]) -> float:
    """The chance that one of `higher` is above one of `lower`, from Mann and Whitney's U. A tie counts half."""
    ranks = stats.rankdata(np.concatenate([higher, lower]))[: len(higher)]
    return float((ranks.mean() - (len(higher) + 1) / 2) / len(lower))


class _Distinct(NamedTuple):
    value: float
    influence: NDArray[np.float64]

    def on(self, indices: Indices) -> float:
        return self.value + float(self.influence[indices].sum() - self.influence.sum())


def _distinct(replies: list[str], size: int) -> _Distinct:
    """A row drawn twice adds no new n-gram, so counting a resample again would always give too little.

    Each row adds instead what the value owes to it: the n-grams that no other row has, less its share of the total.
    """
    numbers: dict[tuple[str, ...], int] = {}
    occurrences = [
        (row, numbers.setdefault(tuple(words[start : start + size]), len(numbers)))
        for row, words in enumerate(map(str.split, replies))
        for start in range(len(words) - size + 1)
    ]
    rows, ngrams = np.array(occurrences, np.int64).reshape(-1, 2).T
    total = max(len(ngrams), 1)
    value = len(numbers) / total
    owners, kinds = np.unique([rows, ngrams], axis=1)
    unshared = np.bincount(owners[np.bincount(kinds)[kinds] == 1], minlength=len(replies))
    influence = (unshared - value * np.bincount(rows, minlength=len(replies))) / total
    return _Distinct(value, influence)
