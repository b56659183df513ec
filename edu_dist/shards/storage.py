"""The bytes of a shard folder, local or remote."""

import os
import time
from collections.abc import Callable
from typing import Any, TypeVar

import fsspec
from fsspec.implementations.local import LocalFileSystem

from edu_dist.common.errors import UserError, first_line

ATTEMPTS = 6
FIRST_WAIT_SECONDS = 0.25  # doubles after each failure
SILENCE_SECONDS = 30
# Without credentials, the clients would ask their cloud's metadata address for some, on any machine.
_NO_METADATA = ("AWS_EC2_METADATA_DISABLED", "NO_GCE_CHECK")
T = TypeVar("T")


class MissingFileError(UserError):
    pass


class Storage:
    """Reads through fsspec. Remote failures are retried a bounded number of times."""

    def __init__(self, location: str) -> None:
        self.location = location.rstrip("/")
        options: dict[str, Any] = {}
        if "://" in location:
            for variable in _NO_METADATA:
                os.environ.setdefault(variable, "true")
        self._http = location.startswith(("http://", "https://"))
        if self._http:
            from aiohttp import ClientTimeout

            timeout = ClientTimeout(connect=SILENCE_SECONDS, sock_read=SILENCE_SECONDS)
            options["client_kwargs"] = {"timeout": timeout, "trust_env": True}  # or aiohttp ignores HTTPS_PROXY
        elif location.startswith(("gs://", "gcs://")):
            options["session_kwargs"] = {"trust_env": True}
        try:
            if "://" in location:
                self._fs, self._root = fsspec.core.url_to_fs(self.location, **options)
            else:  # a plain path, whatever characters it has
                self._fs = LocalFileSystem()
                self._root = self.location
        except (ValueError, ImportError) as error:
            raise UserError(f"cannot open {location}: {first_line(error)}") from None
        self.remote = not isinstance(self._fs, LocalFileSystem)

    def path(self, name: str) -> str:
        return f"{self.location}/{name}"

    def size(self, name: str) -> int | None:
        """None if a server does not say."""
        return self._attempt(name, self._fs.size)

    def read(self, name: str, start: int | None = None, end: int | None = None) -> bytes:
        data: bytes = self._attempt(name, lambda path: self._fs.cat_file(path, start=start, end=end))
        if start is not None and end is not None and len(data) > end - start:
            return data[start:end]  # a simple server ignores the range and sends the whole file
        return data

    def _attempt(self, name: str, action: Callable[[str], T]) -> T:
        attempts = ATTEMPTS if self.remote else 1
        for attempt in range(attempts):
            if attempt:
                time.sleep(FIRST_WAIT_SECONDS * 2 ** (attempt - 1))
            try:
                return action(f"{self._root}/{name}")
            except Exception as error:  # each fsspec backend has errors of its own
                # fsspec's HTTP size request reports any failure as FileNotFoundError, with the real one as its cause.
                failure = (error.__cause__ or error) if self._http else error
                if isinstance(failure, FileNotFoundError | NotADirectoryError) or getattr(failure, "status", 0) == 404:
                    raise MissingFileError(f"{self.path(name)} is missing.") from None
        tries = f" after {attempts} attempts" if attempts > 1 else ""
        has_no_credentials = type(failure).__name__ == "NoCredentialsError"
        hint = ". To take those of an EC2 machine's role, set AWS_EC2_METADATA_DISABLED=false." * has_no_credentials
        raise UserError(f"cannot read {self.path(name)}{tries}: {first_line(failure)}{hint}")
