"""From a model's cached step to whole replies."""
