"""Who may call the server."""

import secrets
from urllib.parse import urlsplit

from fastapi import Request

from edu_dist.common.network import is_loopback
from edu_dist.serving.errors import ApiError


def check_access(request: Request, api_key: str | None) -> None:
    """A browser names the calling page in `Origin`. Other clients send none."""
    host = request.headers.get("host", "")
    origin = request.headers.get("origin")
    if origin is not None and origin.partition("://")[2] != host:
        raise ApiError(403, "A page from another site may not call this server.")
    if api_key is None:
        # Another site can point its own name at 127.0.0.1, and its page then has our origin. It still has its name.
        if not is_loopback(_name_in(host)):
            raise ApiError(403, "Without an API key, this server answers only under localhost or a loopback address.")
        return
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secrets.compare_digest(given.encode(), api_key.encode()):
        raise ApiError(401, "The API key is missing or wrong.", code="invalid_api_key")


def _name_in(host_header: str) -> str:
    try:
        return urlsplit(f"//{host_header}").hostname or ""
    except ValueError:
        return ""
