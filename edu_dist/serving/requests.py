"""A request for a chat completion, as OpenAI's schema has it, with this server's limits."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from edu_dist.config.search import SEEDS
from edu_dist.corpora.examples import Example
from edu_dist.corpora.records import SYSTEM, Message

MAX_BODY_BYTES = 1 << 20
MAX_MESSAGES = 1000
MAX_CHARACTERS = 100_000  # of all messages together
MAX_NAME_CHARACTERS = 100
MAX_CHOICES = 16
MAX_TOKENS = 8192

# What these models cannot do, each with the values that ask for nothing.
_NOT_SUPPORTED: dict[str, list[Any]] = {
    **{name: [[]] for name in ("tools", "functions")},
    **{name: ["none", "auto"] for name in ("tool_choice", "function_call")},
    **{name: [0] for name in ("frequency_penalty", "presence_penalty", "logprobs", "top_logprobs", "store")},
    **{name: [] for name in ("audio", "prediction", "reasoning_effort", "verbosity", "web_search_options")},
    "logit_bias": [{}],
    "modalities": [["text"]],
    "response_format": [{"type": "text"}],
}
# These change no reply.
_IGNORED = {"user", "metadata", "service_tier", "parallel_tool_calls", "safety_identifier"}
_IGNORED |= {"prompt_cache_key", "prompt_cache_retention"}
_PERSONA_ROLES = ("system", "developer")


class ApiError(Exception):
    def __init__(self, status: int, message: str, param: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        kind = {429: "rate_limit_error", 500: "server_error"}.get(status, "invalid_request_error")
        self.body = {"error": {"message": message, "type": kind, "param": param, "code": code}}


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class _Part(_Strict):
    type: Literal["text"]
    text: str


class _Message(_Strict):
    role: Literal["system", "developer", "user", "assistant"]
    content: list[_Part]
    name: Annotated[str, Field(max_length=MAX_NAME_CHARACTERS)] | None = None

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content)


class _StreamOptions(_Strict):
    include_usage: bool | None = False


Length = Annotated[int, Field(ge=1, le=MAX_TOKENS)]


class ChatRequest(_Strict):
    model_config = ConfigDict(extra="forbid")

    model: str
    messages: Annotated[list[_Message], Field(min_length=1, max_length=MAX_MESSAGES)]
    stream: bool = False
    stream_options: _StreamOptions | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] = 1.0
    top_p: Annotated[float, Field(ge=0, le=1)] = 1.0
    max_tokens: Length | None = None
    max_completion_tokens: Length | None = None
    stop: Annotated[list[Annotated[str, Field(min_length=1, max_length=1000)]], Field(max_length=4)] = []
    n: Annotated[int, Field(ge=1, le=MAX_CHOICES)] = 1
    seed: int | None = None
    decoder: Literal["D", "U"] | None = None  # ours, and not OpenAI's

    @classmethod
    def parse(cls, body: bytes) -> "ChatRequest":
        try:
            fields = json.loads(body)
            json.dumps(fields, ensure_ascii=False).encode()  # half a surrogate pair is valid JSON, and no text
        except (ValueError, RecursionError):
            raise ApiError(400, "The body is not valid JSON in UTF-8.") from None
        if not isinstance(fields, dict):
            raise ApiError(400, "The body must be a JSON object.")
        try:
            request = cls.model_validate(_plain(fields))
        except ValidationError as error:
            problem = error.errors()[0]
            param = ".".join(map(str, problem["loc"]))
            raise ApiError(400, f"{param}: {problem['msg']}.", param) from None
        if request.stream_options and not request.stream:
            raise ApiError(400, "stream_options is allowed only when stream is true.", "stream_options")
        if sum(len(message.text) for message in request.messages) > MAX_CHARACTERS:
            message = f"The messages have more than {MAX_CHARACTERS:,} characters, the limit. Leave out old turns."
            raise ApiError(400, message, "messages", "context_length_exceeded")
        return request

    def example(self) -> Example:
        roles = (SYSTEM if each.role in _PERSONA_ROLES else each.role for each in self.messages)
        said = zip(roles, self.messages, strict=True)
        return Example.of_prompt([Message(role, each.text, name=each.name or "") for role, each in said])

    def options(self, longest_reply: int) -> dict[str, Any]:
        """As `reply` takes them."""
        options: dict[str, Any] = {"num_return_sequences": self.n}
        if self.temperature > 0 and self.top_p > 0:
            options |= {"temperature": self.temperature, "top_p": self.top_p, "seed": None}
        if self.seed is not None:
            options["seed"] = self.seed % SEEDS
        if length := self.max_completion_tokens or self.max_tokens:
            options["max_new_tokens"] = min(length, longest_reply)
        return options


def _plain(fields: dict[str, Any]) -> dict[str, Any]:
    """Without nulls and what is ignored, and with a list wherever the schema allows a text or a list."""
    fields = {name: value for name, value in fields.items() if value is not None and name not in _IGNORED}
    for name, harmless in _NOT_SUPPORTED.items():
        if name in fields and fields.pop(name) not in harmless:
            raise _unsupported(name, name)
    if isinstance(fields.get("stop"), str):
        fields["stop"] = [fields["stop"]]
    for index, message in enumerate(fields["messages"] if isinstance(fields.get("messages"), list) else []):
        if not isinstance(message, dict):
            continue
        if message.get("role") in ("tool", "function") or message.get("tool_calls") or message.get("function_call"):
            raise _unsupported("tools", f"messages.{index}")
        content = message.get("content")
        if isinstance(content, str):
            message["content"] = [{"type": "text", "text": content}]
        elif isinstance(content, list) and any(
            isinstance(part, dict) and part.get("type") != "text" for part in content
        ):
            raise _unsupported("content other than text", f"messages.{index}.content")
    return fields


def _unsupported(what: str, param: str) -> ApiError:
    return ApiError(400, f"This server does not support {what}.", param, "unsupported_parameter")
