"""Tokenized examples in WebDataset tars: written once, then streamed in an order that is a pure function."""
