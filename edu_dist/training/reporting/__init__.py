"""What a run shows and records: progress, logs, traces, the model card and the dry run."""
