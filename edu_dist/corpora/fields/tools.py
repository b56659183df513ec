"""Calls of tools and their results, as OpenAI and Anthropic write them, in the form that chat templates take."""

import json
from contextlib import suppress
from typing import Any

from edu_dist.corpora.containers.source import Source

CALL_FIELDS = ("tool_calls", "function_call")


def is_tool_part(part: Any) -> bool:
    kind = str(part.get("type")).lower() if isinstance(part, dict) else ""
    return "tool" in kind or "function" in kind


def is_result(part: dict[str, Any]) -> bool:
    return any(word in str(part["type"]).lower() for word in ("result", "output", "response"))


def read_calls(source: Source, value: Any, name: str) -> list[dict[str, Any]]:
    value = source.structured(value, name)
    return [_call(source, each) for each in (value if isinstance(value, list) else [value])]


def _call(source: Source, value: Any) -> dict[str, Any]:
    written = source.mapping(value, "a tool call")
    function = source.mapping(written.get("function") or written, "a tool call's function")
    arguments = function.get("arguments") or function.get("input") or {}
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    call = {"type": "function", "function": {"name": function.get("name") or "", "arguments": arguments}}
    call |= {"id": written["id"]} if written.get("id") else {}
    return dict(json.loads(_as_json(source, call, "a tool call")))


def result_fields(source: Source, written: dict[str, Any]) -> dict[str, Any]:
    call_id = written.get("tool_call_id") or written.get("tool_use_id") or written.get("call_id") or ""
    return {"tool_call_id": source.text(str(call_id), "a tool call's id")}


def result_text(source: Source, value: Any) -> str:
    """A result may be text, a list of text parts, or any other JSON."""
    if isinstance(value, list) and all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in value):
        value = "\n".join(part["text"] for part in value)
    if value is None or isinstance(value, str):
        return source.text(value or "", "a tool's result")
    return _as_json(source, value, "a tool's result")


def _as_json(source: Source, value: Any, name: str) -> str:
    """Checked as any other text is. A Parquet file may hold values that JSON lacks, such as dates."""
    return source.text(json.dumps(value, ensure_ascii=False, default=str, skipkeys=True), name)
