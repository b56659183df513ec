"""Our own dialogue lines, as `edu-dist show` prints them: persona, history and response."""

from collections.abc import Iterator
from typing import Any

from edu_dist.corpora.records import Dialogue, Reply
from edu_dist.corpora.source import Source


def recognises(row: dict[str, Any]) -> bool:
    return bool(row.keys() & {"persona", "history", "response"})


def read(source: Source) -> Iterator[Dialogue]:
    """A row whose history continues the row before it belongs to the same dialogue."""
    dialogue = Dialogue()
    for row in source.objects():
        persona = tuple(filter(None, source.texts(source.field(row, "persona"), "'persona'")))
        history = source.texts(source.field(row, "history"), "'history'")
        response = source.text(source.field(row, "response"), "'response'")
        if not response:
            source.skipped["without a response"] += 1
            continue
        if history[: len(dialogue.turns)] != dialogue.turns:
            yield dialogue
            dialogue = Dialogue()
        dialogue.turns = [*history, response]
        dialogue.speakers = [turn % 2 for turn in range(len(dialogue.turns))]
        dialogue.replies.append(Reply(len(history), persona))
    if dialogue.replies:
        yield dialogue
