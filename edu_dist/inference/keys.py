"""Which API key goes to which endpoint. They come from the environment, and are never stored."""

import os
from collections.abc import Mapping
from typing import Literal
from urllib.parse import urlsplit

from edu_dist.common.errors import UserError
from edu_dist.common.network import is_loopback

Role = Literal["subject", "writer", "judge"]
SHARED, OPENAI = "EDU_DIST_API_KEY", "OPENAI_API_KEY"
_OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


def own_variable(role: Role) -> str:
    return f"EDU_DIST_{role.upper()}_API_KEY"


def variable_for(url: str, role: Role) -> str:
    """The one that holds this endpoint's key. A role's own counts even if it is empty, and then no key is sent."""
    if own_variable(role) in os.environ:
        return own_variable(role)
    if _is_openai(url) and (_value(OPENAI) or not _value(SHARED)):
        return OPENAI
    return SHARED


def headers_for(url: str, role: Role) -> dict[str, str]:
    key = _value(variable_for(url, role))
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    if _is_openai(url):
        headers |= {header: value for header, variable in _OPENAI_HEADERS.items() if (value := _value(variable))}
    return headers


def check_one_provider(urls: Mapping[Role, str]) -> None:
    """The shared key is one provider's, so it may not go to two."""
    hosts = {role: urlsplit(url).hostname or "" for role, url in urls.items() if variable_for(url, role) == SHARED}
    remote = {role: host for role, host in hosts.items() if not is_loopback(host)}
    if _value(SHARED) and len(set(remote.values())) > 1:
        raise UserError(
            f"{SHARED} would go to {' and '.join(dict.fromkeys(remote.values()))}. "
            f"Give each its own key, in {' and '.join(map(own_variable, remote))}."
        )


def _is_openai(url: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme == "https" and f".{parts.hostname}".endswith(".api.openai.com")


def _value(variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise UserError(f"{variable} is not printable ASCII.")
    return value
