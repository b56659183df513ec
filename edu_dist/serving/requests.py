"""A request for a chat completion, as OpenAI's schema has it, with this server's limits."""

import json
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from edu_dist.config.search import SEEDS
from edu_dist.corpora.examples import Example
from edu_dist.corpora.persona_file import Additions
from edu_dist.serving.errors import ApiError, unsupported
from edu_dist.serving.messages import read_messages

MAX_BODY_BYTES = 1 << 20
MAX_MESSAGES = 1000
MAX_CHOICES = 16
MAX_TOKENS = 8192

# What these models cannot do, each with the values that ask for nothing.
_NOT_SUPPORTED: dict[str, list[Any]] = {
    **{name: ["none", "auto"] for name in ("tool_choice", "function_call")},
    **{name: [0] for name in ("logprobs", "top_logprobs")},
    **{name: [] for name in ("audio", "moderation", "web_search_options")},
    "logit_bias": [{}],
    "modalities": [["text"]],
    "response_format": [{"type": "text"}],
}
# These change no reply here. A model that may call tools may also do without.
_IGNORED = {"tools", "functions", "parallel_tool_calls", "prediction", "reasoning_effort", "verbosity"}
_IGNORED |= {"user", "metadata", "store", "service_tier", "safety_identifier"}
_IGNORED |= {"prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"}


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class _StreamOptions(_Strict):
    include_usage: bool | None = False


Length = Annotated[int, Field(ge=1, le=MAX_TOKENS)]
Penalty = Annotated[float, Field(ge=-2, le=2)]


class ChatRequest(_Strict):
    model_config = ConfigDict(extra="forbid")

    model: str
    messages: Annotated[list[Any], Field(min_length=1, max_length=MAX_MESSAGES)]
    stream: bool = False
    stream_options: _StreamOptions | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] = 1.0
    top_p: Annotated[float, Field(ge=0, le=1)] = 1.0
    frequency_penalty: Penalty = 0.0
    presence_penalty: Penalty = 0.0
    max_tokens: Length | None = None
    max_completion_tokens: Length | None = None
    stop: Annotated[list[Annotated[str, Field(min_length=1, max_length=1000)]], Field(max_length=4)] = []
    n: Annotated[int, Field(ge=1, le=MAX_CHOICES)] = 1
    seed: int | None = None
    # As vLLM and llama.cpp have them.
    top_k: Annotated[int, Field(ge=-1)] = 0
    min_p: Annotated[float, Field(ge=0, le=1)] = 0.0
    repetition_penalty: float | None = Field(
        None, gt=0, validation_alias=AliasChoices("repetition_penalty", "repeat_penalty")
    )
    # Ours.
    decoder: Literal["D", "U"] | None = None
    stream_draft: bool = False
    additions: Additions = Additions()  # of a card, as `POST /v1/persona` gives them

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
            return cls.model_validate(_plain(fields))
        except ValidationError as error:
            problem = error.errors()[0]
            param = ".".join(map(str, problem["loc"]))
            raise ApiError(400, f"{param}: {problem['msg']}.", param) from None

    @property
    def length(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens

    def example(self) -> Example:
        return Example.of_prompt(read_messages(self.messages))

    def options(self, longest_reply: int) -> dict[str, Any]:
        """As `reply` takes them."""
        options: dict[str, Any] = {"num_return_sequences": self.n}
        options |= {"frequency_penalty": self.frequency_penalty, "presence_penalty": self.presence_penalty}
        if self.repetition_penalty:
            options["repetition_penalty"] = self.repetition_penalty
        if self.temperature > 0 and self.top_p > 0:
            options |= {"temperature": self.temperature, "top_p": self.top_p, "seed": None}
            options |= {"top_k": max(self.top_k, 0), "min_p": self.min_p}
        if self.seed is not None:
            options["seed"] = self.seed % SEEDS
        if self.length:
            options["max_new_tokens"] = min(self.length, longest_reply)
        return options


def _plain(fields: dict[str, Any]) -> dict[str, Any]:
    """Without nulls and what is ignored, and with a list where the schema allows a text or a list."""
    fields = {name: value for name, value in fields.items() if value is not None and name not in _IGNORED}
    match fields.get("tool_choice"):
        case {"allowed_tools": {"mode": "auto"}}:
            del fields["tool_choice"]
    for name, harmless in _NOT_SUPPORTED.items():
        if name in fields and fields.pop(name) not in harmless:
            raise unsupported("tools, and this request requires a call" if "auto" in harmless else name, name)
    if "repetition_penalty" in fields:
        fields.pop("repeat_penalty", None)
    if isinstance(fields.get("stop"), str):
        fields["stop"] = [fields["stop"]]
    return fields
