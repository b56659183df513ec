"""Generating replies, and one client interface for any model: in this process, or behind an endpoint."""

from pathlib import Path

from edu_dist.inference.client import Client, Reply, Request
from edu_dist.inference.keys import Role

__all__ = ["Client", "Reply", "Request", "is_url", "open_client"]


def is_url(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def open_client(
    name: str, cache: Path | None = None, concurrency: int = 4, precision: str = "auto", role: Role = "subject"
) -> Client:
    """Nothing is loaded or sent yet. `cache` is a file, and `role` chooses an endpoint's key."""
    if is_url(name):
        from edu_dist.inference.endpoint import Endpoint

        return Endpoint(name, cache, concurrency, role)
    from edu_dist.inference.local import LocalModel

    return LocalModel(name, cache, precision)
