"""A metric over several seeds, with an interval that covers both the seeds and the choice of test rows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import stats

from edu_dist.evaluation.report import Report


class Estimate(NamedTuple):
    value: float
    margin: float  # half of a 95% interval
    seeds: int


def estimate(
    metric: str, reports: Mapping[int, Report], against: Mapping[int, Report] | None = None
) -> Estimate | None:
    """The mean over seeds. With `against`, that of the differences, paired by seed and by row."""
    sides = [(1, reports)] if against is None else [(1, reports), (-1, against)]
    seeds = [seed for seed in reports if all(seed in side and metric in side[seed].metrics for _, side in sides)]
    if len({side[seed].fingerprints[metric] for seed in seeds for _, side in sides}) != 1:
        return None
    values = [sum(sign * side[seed].metrics[metric].value for sign, side in sides) for seed in seeds]
    resampled = [sum(sign * side[seed].metrics[metric].resampled for sign, side in sides) for seed in seeds]
    from_rows = stats.norm.ppf(0.975) * np.array(resampled).mean(0).std()
    from_seeds = stats.t.ppf(0.975, len(seeds) - 1) * stats.sem(values) if len(seeds) > 1 else 0.0
    return Estimate(float(np.mean(values)), float(np.hypot(from_rows, from_seeds)), len(seeds))
