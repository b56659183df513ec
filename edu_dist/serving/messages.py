"""A request's messages, read as those of a file are, so that a model meets what it was trained on."""

from pathlib import Path
from typing import Any

from edu_dist.common.errors import UserError
from edu_dist.corpora import Source
from edu_dist.corpora.fields.names import Fields
from edu_dist.corpora.fields.turns import read_message
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message
from edu_dist.serving.errors import ApiError, too_long, unsupported

MAX_CHARACTERS = 100_000  # of all messages together
MAX_NAME_CHARACTERS = 100


class _Entry(Source):
    """In the place of a file's line. What a reader would skip and count is refused."""

    @property
    def place(self) -> str:
        return str(self.path)

    def skip(self, cause: str, count: int = 1, noun: str = "row") -> None:
        raise unsupported(f"content {cause}", f"{self.place}.content")


def read_messages(entries: list[Any]) -> list[Message]:
    """Without the assistant's empty ones, as in training."""
    messages = []
    for index, entry in enumerate(entries):
        source = _Entry(Path(f"messages.{index}"))
        try:
            messages += _read(source, entry)
        except UserError as error:
            raise ApiError(400, str(error), source.place) from None
    if sum(len(message.text) for message in messages) > MAX_CHARACTERS:
        raise too_long(f"The messages have more than {MAX_CHARACTERS:,} characters, the limit. Leave out old turns.")
    return [message for message in messages if message.text or message.role != ASSISTANT]


def _read(source: _Entry, entry: Any) -> list[Message]:
    turns = read_message(Fields(source, source.mapping(entry, "a message")))
    for turn in turns:
        if turn.tool_fields:
            raise unsupported("tools", source.place)
        if turn.speaker not in (SYSTEM, USER, ASSISTANT):
            raise source.error("the role must be system, developer, user or assistant.")
        if len(turn.name) > MAX_NAME_CHARACTERS:
            raise source.error(f"a name may have {MAX_NAME_CHARACTERS} characters.")
    return [Message(turn.speaker, turn.text, name=turn.name) for turn in turns]
