"""Parts of a corpus: the holdout, and the excerpts that workers read."""
