"""Paired, two-tailed tests of the difference between two systems that were scored on the same rows."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from edu_dist.evaluation.measurement import RESAMPLES, Measurement

# Relative differences below this are rounding.
_ROUNDING = 1e-9
_EXACT_UP_TO = 10  # clusters that differ
_CHOICES_AT_ONCE = 50


def t_test(first: Measurement, second: Measurement) -> float | None:
    """None where the metric has no score for each row, or where the differences have no variance to test by."""
    if first.kind not in ("mean", "perplexity") or len(differences := _differences(first, second)) < 2:
        return None
    if not differences.any():
        return 1.0
    if np.ptp(differences) <= _ROUNDING * np.abs(differences).max():
        return None
    return float(stats.ttest_1samp(differences, 0).pvalue)


def bootstrap_test(first: Measurement, second: Measurement) -> float:
    """A wild bootstrap: how often the clusters' differences, with random signs, add up to as much as they do now.

    If the systems are alike, either could have had the better score on any cluster. For a mean, this is the paired
    permutation test, which keeps its level on any number of them. Drawing with replacement does not.
    """
    differences = _differences(first, second)
    differences = differences[differences != 0]
    threshold = abs(differences.sum()) - _ROUNDING * np.abs(differences).sum()
    sums = np.concatenate([signs @ differences for signs in _signs(len(differences))])
    return float(np.mean(np.abs(sums) >= threshold))


def _differences(first: Measurement, second: Measurement) -> NDArray[np.float64]:
    """Each cluster's part in the difference between the two values. For a mean, that is its rows' part."""
    a = first.linearised()
    b = second.linearised()
    differences = b.influence - a.influence + (b.value - a.value) * (a.weights + b.weights) / 2
    if clusters := first.clusters or second.clusters:  # an evaluation of an earlier release has none
        _, cluster_of_row = np.unique(clusters, return_inverse=True)
        differences = np.bincount(cluster_of_row, differences).astype(np.float64)
    differences[np.abs(differences) <= _ROUNDING * np.abs(differences).max()] = 0
    return differences


def _signs(count: int) -> Iterator[NDArray[np.float64]]:
    """Blocks of `(choices, count)` signs: every choice where they are few, and else random ones."""
    if count <= _EXACT_UP_TO:
        yield np.array(list(product([1.0, -1.0], repeat=count)))
        return
    yield np.ones((1, count))  # the observed choice counts too, so that p is never 0
    draw = np.random.RandomState(0)
    for _ in range(RESAMPLES // _CHOICES_AT_ONCE):
        yield draw.choice([1.0, -1.0], (_CHOICES_AT_ONCE, count))
