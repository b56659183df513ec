"""The logs of chat programs, as rows of conversations."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.fields.names import truth
from edu_dist.corpora.records import FieldRows

Row = dict[str, Any]
_PAUSE = timedelta(hours=6)  # after which a messenger's chat is a new conversation


def silly_tavern(source: Source, rows: FieldRows) -> FieldRows:
    """A line about the chat, and then a line for each message."""
    turns: list[Row] = []
    for row in rows:
        if "mes" not in row:
            if not row.keys() & {"chat_metadata", "user_name"}:
                raise source.error("the message has no 'mes'.")
            yield from _tavern_chat(turns)
            turns = []
        elif truth(row.get("is_system")):
            source.skip("hidden from the model", noun="message")
        else:
            text, name = source.text(row["mes"] or "", "'mes'"), source.text(row.get("name") or "", "'name'")
            turns.append({"name": name, "text": text, "is_user": bool(truth(source.field(row, "is_user")))})
    yield from _tavern_chat(turns)


def _tavern_chat(turns: list[Row]) -> FieldRows:
    """In a group, each character is a speaker of its own."""
    if len({turn["name"].lower() for turn in turns if not turn["is_user"]}) > 1:
        turns = [turn if turn["is_user"] else {"speaker": turn["name"], "text": turn["text"]} for turn in turns]
    if turns:
        yield {"turns": turns}


def is_telegram(row: Row) -> bool:
    """One chat, or a whole account's."""
    messages, chats = row.get("messages"), row.get("chats")
    if isinstance(chats, dict):
        return "list" in chats
    first = messages[0] if isinstance(messages, list) and messages else None
    return isinstance(first, dict) and not {"from_id", "actor_id"}.isdisjoint(map(str.lower, first))


def telegram(source: Source, rows: FieldRows) -> FieldRows:
    for row in rows:
        chats = source.items(source.mapping(row["chats"], "'chats'"), "list") if "chats" in row else [row]
        for chat in chats:
            messages = source.items(source.mapping(chat, "a chat"), "messages")
            yield from ({"turns": turns} for turns in _telegram_conversations(source, messages))


def _telegram_conversations(source: Source, messages: list[Any]) -> Iterator[list[Row]]:
    """Messages that one person sends in a row are one turn."""
    turns: list[Row] = []
    last_sent = None
    for message in (source.mapping(each, "a message") for each in messages):
        text = _telegram_text(source, message.get("text"))
        if message.get("type") == "service" or "forwarded_from" in message or not text:
            source.skip("of the service, forwarded, or without text", noun="message")
            continue
        sent = _time(source, message.get("date"))
        if sent and last_sent and sent - last_sent > _PAUSE:
            yield turns
            turns = []
        last_sent = sent
        speaker = message.get("from") or source.field(message, "from_id")  # a deleted account has no name
        if turns and turns[-1]["speaker"] == speaker:
            turns[-1]["text"] += f"\n{text}"
        else:
            turns.append({"speaker": speaker, "text": text})
    if turns:
        yield turns


def _telegram_text(source: Source, value: Any) -> str:
    """Styled text is a list of pieces, whose spaces count."""
    pieces = [
        each.get("text") if isinstance(each, dict) else each
        for each in (value if isinstance(value, list) else [value or ""])
    ]
    if not all(isinstance(piece, str) for piece in pieces):
        raise source.error("a message's 'text' must be text, or a list of pieces of text.")
    return source.text("".join(map(str, pieces)), "'text'")


def _time(source: Source, value: Any) -> datetime | None:
    try:
        return datetime.fromisoformat(value).replace(tzinfo=None) if value else None
    except (TypeError, ValueError):
        raise source.error(f"the date {str(value)[:40]!r} is not as Telegram writes it, 2024-01-31T18:00:00.") from None
