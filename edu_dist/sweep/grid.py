"""From `--grid` options to validated points."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

from edu_dist.common.errors import UserError
from edu_dist.config import Config, flatten, load_config
from edu_dist.config.loading import Choices
from edu_dist.config.schema import Train

_RATE_FACTORS = (1 / 4, 1 / 2, 1, 2, 4)
MAX_POINTS = 1000


class Base(NamedTuple):
    """What all trials have in common."""

    recipe: str
    settings: Sequence[str]

    def arguments(self, overrides: dict[str, Any]) -> list[str]:
        return [*self.settings, *(f"{key}={value}" for key, value in overrides.items())]

    def config(self, overrides: dict[str, Any]) -> Config:
        return load_config(self.recipe, self.arguments(overrides))

    def unchecked(self, overrides: dict[str, Any]) -> Config:
        """A sweep that has begun may go on with keys that a new one is refused."""
        return Choices.read(self.recipe, self.arguments(overrides)).unchecked()


def _around(train: Train) -> dict[str, list[str]]:
    """The default grid, which is centred on the recipe."""
    return {
        "train.batch_size": [str(train.batch_size), str(2 * train.batch_size)],
        "train.lr": [f"{train.lr * factor:.6g}" for factor in _RATE_FACTORS],
    }


def points(base: Base, options: Sequence[str]) -> list[dict[str, Any]]:
    """Each point's overrides, with the values as the schema reads them."""
    fixed = {setting.partition("=")[0].strip().lower() for setting in base.settings}
    axes: dict[str, list[str]] = {}
    for option in options:
        key, _, listed = option.partition("=")
        key = key.strip().lower()
        values = list(filter(None, map(str.strip, listed.split(","))))
        if not values:
            raise UserError(f"--grid {option}: write key=a,b, as in --grid train.lr=1e-4,3e-4.")
        if key in axes or key in fixed:
            raise UserError(f"--grid {option}: {key} is set twice.")
        axes[key] = values
    if "run.dir" in {*fixed, *axes}:
        raise UserError("a sweep chooses each trial's run.dir. Use --out.")
    for key in ("valid.metric", "valid.probes"):
        if key in axes:
            raise UserError(f"trials are compared by {key}, so all must have the same. Give it once, outside --grid.")
    axes = axes or {key: values for key, values in _around(base.unchecked({}).train).items() if key not in fixed}
    if (count := math.prod(map(len, axes.values()))) > MAX_POINTS:
        raise UserError(f"the grid has {count:,} points, and the limit is {MAX_POINTS:,}.")
    read = (flatten(base.unchecked(dict(zip(axes, values, strict=True)))) for values in product(*axes.values()))
    return [{key: settings[key] for key in axes} for settings in read]
