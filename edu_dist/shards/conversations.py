"""A dialogue as a line of a block's `conversations.jsonl`. docs/formats.md describes it."""

import os
from typing import Any

from pydantic_core import from_json, to_json

from edu_dist.corpora.records import Dialogue, Message

MEMBER = "conversations.jsonl"
_RARE_FIELDS = ("name", "tool_fields", "candidates", "negatives", "rejected", "repeated", "lookup")


def to_line(dialogue: Dialogue, with_candidates: bool = False) -> bytes:
    """Each persona stands once. Of the origin, the folder is left out: shards are shared, and may be made anywhere."""
    personas: dict[tuple[str, ...], int] = {}
    rows: list[tuple[Any, ...]] = []
    for message in dialogue.messages:
        role, text, speaker, learned, persona, name, tool_fields, candidates, negatives, rejected, lookup = message
        row = role, text, speaker, personas.setdefault(persona, len(personas)) if learned or rejected else None
        repeated = bool(rejected) and not learned
        rare = name, tool_fields, candidates if with_candidates else (), negatives, rejected, repeated, lookup
        if any(rare):
            rows.append((*row, {field: value for field, value in zip(_RARE_FIELDS, rare, strict=True) if value}))
        else:
            rows.append(row)
    return to_json({"origin": os.path.basename(dialogue.origin), "personas": list(personas), "messages": rows})


def from_line(line: bytes) -> Dialogue:
    stored = from_json(line)
    personas = list(map(tuple, stored["personas"]))
    messages = []
    for role, text, speaker, persona, *rare in stored["messages"]:
        message = Message(role, text, speaker, persona is not None, () if persona is None else personas[persona])
        for fields in rare:
            if fields.pop("repeated", False):
                message = message._replace(learned=False)
            texts = {name: tuple(fields.get(name, ())) for name in ("candidates", "negatives")}
            message = message._replace(**fields | texts)
        messages.append(message)
    return Dialogue(messages, stored["origin"])
