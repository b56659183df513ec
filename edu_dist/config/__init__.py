"""Settings: one schema, filled from a recipe and `key=value` overrides."""

from edu_dist.config.loading import dump, flatten, load_config, recipe_names
from edu_dist.config.schema import Config
from edu_dist.config.zero import zero_settings

__all__ = ["Config", "dump", "flatten", "load_config", "recipe_names", "zero_settings"]
