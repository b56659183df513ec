"""Generating replies, and one client interface for any model: in this process, or behind an endpoint."""

from pathlib import Path

from edu_dist.inference.client import Client, Request

__all__ = ["Client", "Request", "is_url", "open_client"]


def is_url(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def open_client(name: str, cache: Path | None = None, concurrency: int = 4, precision: str = "auto") -> Client:
    """Nothing is loaded or sent before the first request that `cache`, a file, does not answer."""
    if is_url(name):
        from edu_dist.inference.endpoint import Endpoint

        return Endpoint(name, cache, concurrency)
    from edu_dist.inference.local import LocalModel

    return LocalModel(name, cache, precision)
