"""One interface for any model that speaks, here or behind an endpoint: as the subject, the writer or the judge."""

from pathlib import Path

from edu_dist.speaking.speaker import Request, Speaker

__all__ = ["Request", "Speaker", "is_url", "open_speaker"]


def is_url(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def open_speaker(name: str, cache: Path | None = None, concurrency: int = 4, precision: str = "auto") -> Speaker:
    """Nothing is loaded or sent before the first request that `cache`, a file, does not answer."""
    if is_url(name):
        from edu_dist.speaking.endpoint import Endpoint

        return Endpoint(name, cache, concurrency)
    from edu_dist.speaking.local import LocalModel

    return LocalModel(name, cache, precision)
