"""Metrics, comparisons and rating sheets."""
