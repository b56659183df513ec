"""Open WebUI's chats, as rows of conversations: its export of many, or one chat by itself."""

import re
from typing import Any

from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.fields.names import PURPOSES, plain, truth
from edu_dist.corpora.fields.turns import read_text
from edu_dist.corpora.records import ASSISTANT, FieldRows

Row = dict[str, Any]
# What the program folds away above or within a reply. One that was stopped has no closing tag.
_FOLDED = re.compile(
    r'<details\s+type="(reasoning|tool_calls|code_interpreter)".*?(?:</details>\s*|\Z)', re.DOTALL | re.IGNORECASE
)
_MESSAGE_FIELDS = ("role", "content", "name", "weight", "train", "tool_calls", "tool_call_id")
_KEPT_PURPOSES = ("system", "persona", "character_name", "user_name")


def recognises(row: Row) -> bool:
    inner = row.get("chat")
    chat = {str(name).lower(): value for name, value in inner.items()} if isinstance(inner, dict) else row
    history, messages = chat.get("history"), chat.get("messages")
    if isinstance(history, dict):
        return {"messages", "currentid"} <= set(map(str.lower, history))
    if not isinstance(messages, list):
        return False
    first = messages[0] if messages and isinstance(messages[0], dict) else {}
    return chat is not row or {"parentid", "role", "content"} <= set(map(str.lower, first))


def conversations(source: Source, rows: FieldRows) -> FieldRows:
    for row in rows:
        chat = source.mapping(row.get("chat", row), "'chat'")
        settings = source.mapping(chat.get("params") or {}, "'params'")
        kept = {name: value for name, value in chat.items() if PURPOSES.get(plain(name)) in _KEPT_PURPOSES}
        system = {"system": settings["system"]} if settings.get("system") else {}
        yield kept | system | {"messages": [_turn(source, message) for message in _shown_branch(source, chat)]}


def _shown_branch(source: Source, chat: Row) -> list[Row]:
    """Each edit or regeneration starts a branch. `history` holds them all, and `messages` the one that was shown."""
    history = source.mapping(chat.get("history") or {}, "'history'")
    tree, last = history.get("messages"), history.get("currentid")
    if not isinstance(tree, dict) or not isinstance(last, str) or last not in tree:
        if tree and not chat.get("messages"):
            raise source.error("the chat's 'currentId' names none of its messages.")
        listed = source.items(chat, "messages") if chat.get("messages") else []
        return [source.mapping(message, "a message") for message in listed]

    branch: dict[str, Row] = {}
    while isinstance(last, str) and last in tree:
        if last in branch:
            raise source.error(f"the message {last[:40]!r} is its own ancestor.")
        branch[last] = source.mapping(tree[last], "a message")
        last = branch[last].get("parentid")
    source.skip("on a branch that was edited or regenerated away", len(tree) - len(branch), "message")
    return list(reversed(branch.values()))


def _turn(source: Source, message: Row) -> Row:
    """Without the program's own fields, of which there are dozens."""
    turn = {name: value for name, value in message.items() if name in _MESSAGE_FIELDS}
    if str(source.field(message, "role")).strip().lower() != ASSISTANT:
        return turn
    text = read_text(source, message.get("content"), "'content'")
    folded = [kind.lower() for kind in _FOLDED.findall(text)]
    source.skip("of reasoning", folded.count("reasoning"), "block")
    rating = source.mapping(message.get("annotation") or {}, "'annotation'").get("rating")
    has_failed = message.get("error") or truth(message.get("done")) is False
    used_tool = any(kind != "reasoning" for kind in folded)  # learned without the result, it teaches to invent
    is_learned = not (has_failed or used_tool or rating == -1)
    return turn | {"content": _FOLDED.sub("", text), "trainable": is_learned}
