"""Distributed training for persona-consistent dialogue models.

The public Python interface is `load` and the `reply` and `score` methods of what it returns. All else is internal.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"
__all__ = ["load"]


def __getattr__(name: str) -> Any:
    # Lazy, so that the command line answers without importing torch.
    if name == "load":
        return import_module("edu_dist.api").load
    raise AttributeError(f"module 'edu_dist' has no attribute {name!r}")
