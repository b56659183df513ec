"""One chat completion from a server. Servers differ in the fields that they take, and in the shape of their answers."""

import re
import threading
from functools import cached_property
from typing import Any, NamedTuple

from edu_dist.common.console import say, warn
from edu_dist.corpora.records import USER, Message
from edu_dist.inference import usage
from edu_dist.inference.client import TEMPERATURE, Request
from edu_dist.inference.connection import NOT_OPENAIS_INTERFACE, Connection, StatusError
from edu_dist.tokens.control import REASONING, without_reasoning

GREETING = Request([Message(USER, "Hello.")], max_tokens=16)  # which no server has cause to refuse
# llama.cpp and vLLM read the first, and Ollama and hosted services the second.
_REASONING_OFF = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none"}
# An error may repeat the whole request, so those that it names go one at a time, and the most harmless first.
_OPTIONAL_FIELDS = (*_REASONING_OFF, "max_tokens", "seed", "temperature")
_BAD_REQUEST = (400, 422)


class Completion(NamedTuple):
    text: str  # without reasoning
    is_cut: bool
    is_filtered: bool
    has_reasoned: bool
    # These are 0 if the server does not say.
    prompt_tokens: int
    reply_tokens: int  # with its reasoning


class Completions:
    def __init__(self, connection: Connection, named_model: str) -> None:
        self._connection = connection
        self._named_model = named_model
        self._refused_fields: set[str] = set()
        self._has_told_of_reasoning = False
        self._lock = threading.Lock()

    @cached_property
    def model(self) -> str:
        if self._named_model:
            return self._named_model
        url = self._connection.url
        try:
            names = [str(model["id"]) for model in self._connection.send("models")["data"]]
        except (KeyError, TypeError):
            raise self._connection.error(NOT_OPENAIS_INTERFACE) from None
        except StatusError as error:
            if error.status not in (401, 403):
                raise
            advice = f"Some services list them for no such key: name one, as in {url}#MODEL. If that fails too"
            raise self._connection.error(f"does not list its models. {advice}, the key is at fault. {error}") from None
        if len(names) != 1:
            raise self._connection.error(f"serves {', '.join(names[:20]) or 'no model'}. Name one, as in {url}#MODEL.")
        return names[0]

    def create(self, request: Request) -> Completion:
        """A field is left out from now on only if an error names it, and the request then succeeds."""
        left_out = set(self._refused_fields)
        while True:
            body = self._body(request, left_out)
            try:
                answer = self._connection.send("chat/completions", body)
            except StatusError as error:
                if error.status not in _BAD_REQUEST:
                    raise
                named = [
                    field for field in _OPTIONAL_FIELDS if field in body and re.search(rf"\b{field}\b", error.said)
                ]
                if named:
                    left_out.add(named[0])
                    continue
                answer = self._with_reasoning_left_on(body, error)
            self._remember(left_out)
            completion = self._read(answer)
            self._record(request, completion)
            return completion

    def _record(self, request: Request, completion: Completion) -> None:
        """A server need not count tokens."""
        read = completion.prompt_tokens or usage.rough_tokens(*(message.text for message in request.messages))
        written = completion.reply_tokens or usage.rough_tokens(completion.text)
        usage.record(f"{self._connection.url}#{self.model}", usage.Usage(1, read, written))

    def _body(self, request: Request, left_out: set[str]) -> dict[str, Any]:
        messages = [{"role": message.role, "content": message.text} for message in request.messages]
        body = {"model": self.model, "messages": messages, "max_tokens": request.max_tokens, **_REASONING_OFF}
        body |= {"temperature": 0} if request.seed is None else {"temperature": TEMPERATURE, "seed": request.seed}
        if "max_tokens" in left_out:
            body["max_completion_tokens"] = request.max_tokens
        return {field: value for field, value in body.items() if field not in left_out}

    def _with_reasoning_left_on(self, body: dict[str, Any], error: StatusError) -> dict[str, Any]:
        """For one request alone. A model that must reason says so in words of its own, which name no field."""
        if body.keys().isdisjoint(_REASONING_OFF):
            raise error
        plain = {field: value for field, value in body.items() if field not in _REASONING_OFF}
        answer = self._connection.send("chat/completions", plain)
        if not self._has_told_of_reasoning:
            self._has_told_of_reasoning = True
            say(f"{error} It took that request when it was not asked to turn reasoning off.")
        return answer

    def _remember(self, left_out: set[str]) -> None:
        with self._lock:
            new = [field for field in _OPTIONAL_FIELDS if field in left_out - self._refused_fields]
            self._refused_fields = self._refused_fields | left_out
        name = f"{self._connection.url}#{self.model}"
        if new:
            instead = " It gets max_completion_tokens." if "max_tokens" in new else ""
            say(f"{name} refuses these fields, which are left out from now on: {', '.join(new)}.{instead}")
        if "temperature" in new:
            warn(f"{name} takes no temperature, so its replies are not greedy, and differ from run to run.")

    def _read(self, answer: dict[str, Any]) -> Completion:
        try:
            choice = answer["choices"][0]
            ending = str(choice.get("finish_reason")).lower()
            is_filtered = ending.startswith("content_filter")
            message = (choice.get("message") or {}) if is_filtered or ending == "length" else choice["message"]
            counts = answer.get("usage") or {}
            text, has_reasoned = _text_of(message)
            has_reasoned |= bool((counts.get("completion_tokens_details") or {}).get("reasoning_tokens"))
            read, written = (int(counts.get(name) or 0) for name in ("prompt_tokens", "completion_tokens"))
            return Completion(text, ending == "length", is_filtered, has_reasoned, read, written)
        except (AttributeError, IndexError, KeyError, TypeError, ValueError):
            raise self._connection.error(NOT_OPENAIS_INTERFACE) from None


def _text_of(message: dict[str, Any]) -> tuple[str, bool]:
    """And whether reasoning came with it: in a field of its own, as a part of the content, or between markers."""
    content = message.get("content") or message.get("refusal") or ""
    has_reasoned = any(str(message.get(field) or "").strip() for field in ("reasoning", "reasoning_content"))
    if isinstance(content, list):
        has_reasoned |= any(part["type"] in ("thinking", "reasoning") for part in content)
        content = "".join(part["text"] for part in content if part["type"] == "text")
    text = content.encode(errors="replace").decode()
    for opens, closes in REASONING.items():
        text = re.sub(rf"{re.escape(opens)}\s*{re.escape(closes)}", "", text)  # as when reasoning is off
        visible = without_reasoning(text, (opens, closes))
        has_reasoned |= visible != text
        text = visible
    return text.strip(), has_reasoned
