"""A client behind OpenAI's chat interface: llama.cpp, vLLM, Ollama, `edu-dist serve`, or a hosted service."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import openai

from edu_dist.common.errors import UserError, first_line
from edu_dist.common.network import is_loopback
from edu_dist.inference.client import TEMPERATURE, Client, Request
from edu_dist.tokens.control import REASONING, without_reasoning

KEY_VARIABLES = ("EDU_DIST_API_KEY", "OPENAI_API_KEY")  # the first that is set counts
RETRIES = 4
SECONDS_FOR_A_REPLY = 600
# Servers differ in what they take, and say so with a 400. The first form that one accepts is kept.
_FORMS = ("with reasoning off", "plain", "for a reasoning model")


class Endpoint(Client):
    def __init__(self, name: str, cache: Path | None, concurrency: int) -> None:
        """`name` is `URL` or `URL#MODEL`."""
        self._url, _, self._named_model = name.partition("#")
        try:
            parts = urlsplit(self._url)
            self._host, _ = parts.hostname or "", parts.port
        except ValueError as error:
            raise UserError(f"the endpoint's URL is not valid: {first_line(error)}.") from None
        if parts.username or parts.password or parts.query:
            raise UserError(f"an endpoint's URL is stored, so it may hold no login or query. Set {KEY_VARIABLES[0]}.")
        super().__init__(name, cache)
        self._key = next(filter(None, (os.environ.get(variable, "").strip() for variable in KEY_VARIABLES)), "")
        if not (self._key.isascii() and self._key.isprintable()):
            raise UserError(f"the key in {' or '.join(KEY_VARIABLES)} is not printable ASCII.")
        self._concurrency = concurrency
        self._form = 0

    def _check(self) -> None:
        with self._explaining_errors():
            if self._model == self._named_model:
                with suppress(openai.NotFoundError):  # a server need not list its models
                    self._client.models.list()

    def identity(self) -> str:
        return self.name

    def _ask(self, requests: Sequence[Request]) -> Iterator[dict[int, str]]:
        with self._explaining_errors():
            model = self._model
            pool = ThreadPoolExecutor(self._concurrency)
            try:
                futures = {pool.submit(self._reply, model, each): index for index, each in enumerate(requests)}
                failure = None
                for future in as_completed(futures):  # those under way at a failure are still kept
                    if future.cancelled():
                        continue
                    if error := future.exception():
                        failure = failure or error
                        for each in futures:
                            each.cancel()
                    else:
                        yield {futures[future]: future.result()}
                if failure:
                    raise failure
            finally:
                pool.shutdown(wait=False, cancel_futures=True)

    @cached_property
    def _client(self) -> openai.OpenAI:
        # A proxy of the environment's would take a request for this machine elsewhere, and so could a redirect.
        http = openai.DefaultHttpxClient(trust_env=not is_loopback(self._host), follow_redirects=False)
        timeout = openai.Timeout(SECONDS_FOR_A_REPLY, connect=10)
        key = self._key or "none"
        return openai.OpenAI(base_url=self._url, api_key=key, max_retries=RETRIES, timeout=timeout, http_client=http)

    @cached_property
    def _model(self) -> str:
        if self._named_model:
            return self._named_model
        names = [str(model.id) for model in self._client.models.list()]
        if len(names) != 1:
            served = ", ".join(names[:20]) or "no model"
            raise UserError(f"{self._url} serves {served}. Name one, as in {self._url}#MODEL.")
        return names[0]

    def _reply(self, model: str, request: Request) -> str:
        messages: Any = [{"role": message.role, "content": message.text} for message in request.messages]
        refusals = []
        for form in range(self._form, len(_FORMS)):
            try:
                answer = self._client.chat.completions.create(model=model, messages=messages, **_options(request, form))
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                refusals.append(error)
                continue
            self._form = max(self._form, form)
            return self._text(answer.choices[0])
        raise refusals[-2:][0]  # the plain form's, which is about the request, and not about an option

    def _text(self, choice: Any) -> str:
        said = choice.message.content or getattr(choice.message, "refusal", None) or ""
        text = said.encode(errors="replace").decode()
        for markers in REASONING.items():
            text = without_reasoning(text, markers)
        if not text.strip() and choice.finish_reason == "length":
            raise UserError(
                f"{self.name} used up its tokens before it began to reply, as a model that reasons does. "
                "Turn reasoning off in the server, or allow more tokens."
            )
        return str(text.strip())

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except openai.APIConnectionError as error:
            cause = first_line(error.__cause__ or error)
            raise self._error(f"does not answer, after {RETRIES + 1} tries ({cause}). Is the server running?") from None
        except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
            advice = f"Set {' or '.join(KEY_VARIABLES)} to a key that it takes."
            raise self._error(f"refuses the request, with status {error.status_code}. {advice}") from None
        except openai.APIStatusError as error:
            hint = " Its URL usually ends in /v1, and #MODEL must be one that it serves." * (error.status_code == 404)
            raise self._error(f"answers with status {error.status_code}: {self._hidden(error.message)}{hint}") from None
        except UserError:
            raise
        except (openai.OpenAIError, AttributeError, IndexError, TypeError, ValueError):  # the client checks no answer
            raise self._error(
                "answers, but not as OpenAI's chat interface does. Its URL usually ends in /v1."
            ) from None

    def _hidden(self, message: str) -> str:
        """A server may repeat the key."""
        return " ".join((message.replace(self._key, "…") if self._key else message).split())[:300]

    def _error(self, message: str) -> UserError:
        return UserError(f"{self._url} {message}")


def _options(request: Request, form: int) -> dict[str, Any]:
    if _FORMS[form] == "for a reasoning model":
        return {"max_completion_tokens": request.max_tokens}
    options: dict[str, Any] = {"max_tokens": request.max_tokens, "temperature": 0}
    if request.seed is not None:
        options |= {"temperature": TEMPERATURE, "seed": request.seed}
    if _FORMS[form] == "with reasoning off":
        options["extra_body"] = {"chat_template_kwargs": {"enable_thinking": False}}
    return options
