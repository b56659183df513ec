"""Words, sentences and persons in plain text."""
