"""From descriptions to a model that keeps its characters: `edu-dist write` and `edu-dist teach`."""
