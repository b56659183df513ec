"""The settings with which a run or a sweep resumes: those that it began with, unless the user says otherwise.

So a shipped recipe or a default may change between releases, and no run is disturbed.
"""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel

from edu_dist.config import kinds
from edu_dist.config.loading import Choices, flatten
from edu_dist.config.schema import Config

# Where a record does not name its recipe, these tell another recipe from a changed one.
_MARKS_OF_A_RECIPE = ("model.kind", "model.backbone", "model.decoder_backbone", "model.pretrained")


class Beginning(BaseModel):
    """What a record says of its settings. Earlier releases stored the first field alone."""

    settings: dict[str, Any]
    recipe: str | None = None  # as `Choices` has it
    given: list[str] | None = None  # the keys that the user set

    def stored(self) -> dict[str, Any]:
        """A key that is newer than the record has the default that keeps things as they were."""
        return flatten(Config()) | self.settings

    def differences(self, config: Config, ignored: Collection[str] = ()) -> list[str]:
        before, now = self.stored(), flatten(config)
        keys = [key for key in now if key not in ignored and kinds.takes(config.model.kind, key)]
        return [f"{key} was {before[key]} and is now {now[key]}" for key in keys if before[key] != now[key]]

    def overrides(self, choices: Choices) -> list[str]:
        """What turns the command's settings into the stored ones, wherever the user has had no say, then or now."""
        stored, now, defaults = self.stored(), flatten(choices.unchecked()), flatten(Config())
        chosen = {*choices.given, *(self.given or ())}
        if self.recipe is None and choices.recipe:
            chosen.update(_MARKS_OF_A_RECIPE)
        if self.recipe not in (None, choices.recipe):
            chosen.update(self.settings)

        values = {}
        for key, value in now.items():
            if not kinds.takes(now["model.kind"], key):
                if value == stored[key]:  # an earlier release let it pass
                    values[key] = defaults[key]
            elif key not in chosen:
                values[key] = stored[key]
        return [f"{key}={value}" for key, value in values.items() if value != now[key] and key != "run.dir"]
