"""Searching settings with Ray Tune. This package alone imports Ray."""
