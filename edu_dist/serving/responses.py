"""What the server answers, in OpenAI's shapes. A choice also has `replaced` and `contradicts`, which are ours."""

import json
import time
import uuid
from collections.abc import Iterator
from typing import Any

from edu_dist.export.bundle import Bundle
from edu_dist.serving.job import Job, Piece
from edu_dist.serving.requests import ChatRequest

Json = dict[str, Any]
DONE = "data: [DONE]\n\n"


def model_entry(name: str, loaded: Bundle, created: int) -> Json:
    """`decoders` is ours: those that a request may name, the default first."""
    provenance = loaded.provenance
    decoders = sorted(provenance.trained_decoders, key=lambda decoder: decoder != provenance.replier)
    return {"id": name, "object": "model", "created": created, "owned_by": "edu-dist", "decoders": decoders}


def event(content: Json) -> str:
    """A server-sent event."""
    return f"data: {json.dumps(content)}\n\n"


class Completion:
    def __init__(self, request: ChatRequest, job: Job) -> None:
        self._job = job
        self._heading = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": request.model}
        self._streams_usage = bool(request.stream_options and request.stream_options.include_usage)

    def whole(self) -> Json:
        choices = [
            self._ending(index) | {"message": {"role": "assistant", "content": choice.text, "refusal": None}}
            for index, choice in enumerate(self._job.choices)
        ]
        return self._heading | {"object": "chat.completion", "choices": choices, "usage": self._usage()}

    def first_chunks(self) -> Iterator[Json]:
        for index in range(len(self._job.choices)):
            yield self._delta(index, {"role": "assistant", "content": ""})

    def chunk(self, piece: Piece) -> Json:
        return self._delta(piece.choice, piece.delta)

    def last_chunks(self) -> Iterator[Json]:
        for index in range(len(self._job.choices)):
            yield self._chunk([self._ending(index) | {"delta": {}}])
        if self._streams_usage:
            yield self._chunk([]) | {"usage": self._usage()}

    def _delta(self, index: int, delta: Json) -> Json:
        return self._chunk([{"index": index, "delta": delta, "logprobs": None, "finish_reason": None}])

    def _chunk(self, choices: list[Json]) -> Json:
        chunk = self._heading | {"object": "chat.completion.chunk", "choices": choices}
        return chunk | {"usage": None} if self._streams_usage else chunk

    def _ending(self, index: int) -> Json:
        choice = self._job.choices[index]
        return {
            "index": index,
            "logprobs": None,
            "finish_reason": choice.finish_reason,
            "replaced": choice.replaced,
            "contradicts": choice.contradicts,
        }

    def _usage(self) -> Json:
        prompt = self._job.prompt_tokens
        completion = sum(choice.tokens for choice in self._job.choices)
        return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
