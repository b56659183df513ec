"""Text as token ids, and batches of them: all that the data and the models share."""
