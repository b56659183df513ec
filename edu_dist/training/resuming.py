"""From a command to the settings of its run, which may have begun already."""

from collections.abc import Sequence
from pathlib import Path

from edu_dist.config import Config
from edu_dist.config.loading import Choices
from edu_dist.training.record import begun


def settings_for(recipe: str, overrides: Sequence[str]) -> tuple[Config, Choices]:
    choices = Choices.read(recipe, overrides)
    earlier = begun(Path(str(choices.unchecked().run.dir)))
    return choices.config(earlier.overrides(choices) if earlier else ()), choices
