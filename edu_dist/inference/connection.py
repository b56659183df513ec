"""HTTP requests to an endpoint, tried again while their failure may pass.

It uses a plain HTTP client. OpenAI's own reads credentials from the environment for any host, and LiteLLM's tables of
providers go by a provider's name, where we have only a URL; it also downloads a price list when it is imported.
"""

import threading
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import httpx2

from edu_dist.common.console import say
from edu_dist.common.errors import UserError, first_line
from edu_dist.common.network import is_loopback
from edu_dist.inference import keys
from edu_dist.inference.keys import Role

SECONDS_FOR_A_REPLY = 600
# Seconds before each further try, unless the server names them. A rate limit is mostly counted by the minute.
WAITS: tuple[float, ...] = (0.5, 1, 2, 4)
RATE_LIMIT_WAITS: tuple[float, ...] = (1, 2, 4, 8, 15, 30, 60, 60, 60, 60)
_LONGEST_WAIT = 120
_RATE_LIMIT, _BAD_GATEWAY = 429, 502
NOT_OPENAIS_INTERFACE = "answers, but not as OpenAI's chat interface does. Its URL usually ends in /v1."


class StatusError(UserError):
    def __init__(self, message: str, status: int, said: str) -> None:
        """`said` is the server's whole account of the error."""
        super().__init__(message)
        self.status = status
        self.said = said


class Connection:
    def __init__(self, url: str, role: Role) -> None:
        try:
            parts = urlsplit(url)
            self._host, _ = parts.hostname or "", parts.port
        except ValueError as error:
            raise UserError(f"the endpoint's URL is not valid: {first_line(error)}.") from None
        if parts.username or parts.password or parts.query:
            raise UserError(f"an endpoint's URL is stored, so it may hold no login or query. Set {keys.SHARED}.")
        self.url = url
        self.stopping = threading.Event()  # ends every wait for another try
        self._role: Role = role
        self._headers = keys.headers_for(url, role)
        self._has_told_of_rate_limit = False

    def send(self, route: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        """A POST, or without a body a GET."""
        waits, rate_limit_waits = iter(WAITS), iter(RATE_LIMIT_WAITS)
        while True:
            try:
                response = self._client.request("POST" if body else "GET", f"{self.url.rstrip('/')}/{route}", json=body)
            except httpx2.ReadTimeout:
                raise self.error(f"gave no reply in {SECONDS_FOR_A_REPLY} seconds.") from None
            except (httpx2.RequestError, httpx2.InvalidURL) as error:
                failure = self.error(f"does not answer ({first_line(error)}). Is the server running?")
                self._wait_or_raise(failure, waits)
                continue
            try:
                return self._content(response)
            except StatusError as failure:
                if failure.status == _RATE_LIMIT and "insufficient_quota" not in failure.said:
                    self._tell_of_rate_limit()
                    self._wait_or_raise(failure, rate_limit_waits, _asked_wait(response))
                elif failure.status >= 500 or failure.status in (408, 409):
                    self._wait_or_raise(failure, waits, _asked_wait(response))
                else:
                    raise

    def error(self, message: str) -> UserError:
        return UserError(f"{self.url} {message}")

    def close(self) -> None:
        if client := self.__dict__.pop("_client", None):
            client.close()

    @cached_property
    def _client(self) -> httpx2.Client:
        # A proxy of the environment's would take a request for this machine elsewhere, and so could a redirect.
        return httpx2.Client(
            headers=self._headers,
            timeout=httpx2.Timeout(SECONDS_FOR_A_REPLY, connect=10),
            limits=httpx2.Limits(max_connections=None),
            trust_env=not is_loopback(self._host),
            follow_redirects=False,
        )

    def _content(self, response: httpx2.Response) -> dict[str, Any]:
        """Routers report their provider's failure inside an answer with status 200."""
        if not response.is_success:
            raise self._status_error(response.status_code, response.text)
        try:
            content = dict(response.json())
            choice = dict((content.get("choices") or [{}])[0])
        except (TypeError, ValueError, KeyError):
            raise self.error(NOT_OPENAIS_INTERFACE) from None
        error = content.get("error") or choice.get("error")
        if error or choice.get("finish_reason") == "error":
            code = str(error.get("code")) if isinstance(error, dict) else ""
            is_status = code.isdecimal() and 400 <= int(code) < 600
            raise self._status_error(int(code) if is_status else _BAD_GATEWAY, str(error or "the reply failed"))
        return content

    def _status_error(self, status: int, said: str) -> StatusError:
        if key := self._headers.get("Authorization", "").removeprefix("Bearer "):
            said = said.replace(key, "…")  # a server may repeat it
        message = f"{self.url} answers with status {status}: {' '.join(said.split())[:300]}"
        if status in (401, 403):
            variables = dict.fromkeys([keys.variable_for(self.url, self._role), keys.own_variable(self._role)])
            message += f" Set {' or '.join(variables)} to a key that it takes."
        if status == 404:
            message += " Its URL usually ends in /v1, and #MODEL must be one that it serves."
        return StatusError(message, status, said)

    def _wait_or_raise(self, failure: UserError, waits: Iterator[float], asked: float | None = None) -> None:
        seconds = next(waits, None)
        if seconds is None or self.stopping.wait(seconds if asked is None else asked):
            raise failure from None

    def _tell_of_rate_limit(self) -> None:
        if not self._has_told_of_rate_limit:
            self._has_told_of_rate_limit = True
            say(f"{self.url} limits the rate of requests, so they wait. A lower --concurrency may help.")


def _asked_wait(response: httpx2.Response) -> float | None:
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        value = response.headers.get(header, "")
        if value.replace(".", "", 1).isdecimal():
            return min(float(value) * unit, _LONGEST_WAIT)
    return None
