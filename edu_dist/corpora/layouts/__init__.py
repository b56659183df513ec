"""A reader for each layout, and telling which a file has."""
