"""From lessons to conversations, and from those to the rows of a file."""

import json
import random
from collections.abc import Iterable, Sequence
from itertools import chain, cycle
from pathlib import Path
from typing import Any

from edu_dist.corpora import Dialogue, Source, read_all
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message
from edu_dist.teach.replies import Lesson

Conversation = Sequence[Message]
# In exchanges. Many are short, since a first turn is unlike the others, and some are long, to put facts at depth.
_LENGTHS = (1, 3, 2, 7, 4, 6)


def held_back(lessons: Sequence[Lesson], persona: str) -> tuple[list[Lesson], list[Conversation]]:
    """Those for training, and a conversation for validation: one of the lessons that can best be spared."""
    validated = [lesson for lesson in lessons if lesson.turn.kind == "invitation" and not lesson.rejected][1:2]
    trained = [lesson for lesson in lessons if lesson not in validated]
    return trained, [_conversation(lesson, persona) for lesson in validated]


def arranged(lessons: Sequence[Lesson], persona: str) -> list[Conversation]:
    """Each is there once. One that has a rejected reply stands alone, since no turn before such a reply is learned."""
    found = [_conversation(lesson, persona) for lesson in lessons if lesson.rejected]
    exchanges = [_exchange(lesson) for lesson in lessons if not lesson.rejected]
    return found + _shuffled(exchanges, persona, seed=persona)


def rearranged(given: Sequence[Conversation], seed: int) -> list[Conversation]:
    """The same exchanges, in other conversations. A model that rereads one order learns that, and not the answers."""
    found = []
    exchanges: dict[str, list[Conversation]] = {}
    for each in given:
        queries, replies = each[1::2], each[2::2]
        is_plain = all(turn.role == USER for turn in queries) and all(turn.learned for turn in replies)
        if persona_of(each) and is_plain and not each[-1].rejected:
            exchanges.setdefault(persona_of(each), []).extend(zip(queries, replies, strict=True))
        else:
            found.append(each)
    for persona, own in exchanges.items():
        found += _shuffled(own, persona, seed)
    return found


def _shuffled(exchanges: Sequence[Conversation], persona: str, seed: int | str) -> list[Conversation]:
    waiting = random.Random(seed).sample(exchanges, len(exchanges))
    found: list[Conversation] = []
    lengths = cycle(_LENGTHS)
    while waiting:
        length = next(lengths)
        found.append([Message(SYSTEM, persona), *chain.from_iterable(waiting[:length])])
        del waiting[:length]
    return found


def _conversation(lesson: Lesson, persona: str) -> Conversation:
    return [Message(SYSTEM, persona), *_exchange(lesson)]


def _exchange(lesson: Lesson) -> Conversation:
    reply = Message(ASSISTANT, lesson.reply, learned=True, rejected=lesson.rejected, lookup=lesson.lookup)
    return [Message(USER, lesson.turn.text), reply]


def count_exchanges(conversations: Iterable[Conversation]) -> int:
    """Those whose reply is learned."""
    return sum(message.learned for message in chain.from_iterable(conversations))


def persona_of(conversation: Conversation) -> str:
    return conversation[0].text if conversation[0].role == SYSTEM else ""


def read(path: Path) -> list[Conversation]:
    """People may have emptied or removed the file."""
    if not path.exists() or not path.read_bytes().strip():
        return []
    return [view.messages for dialogue in read_all([Source(path)], Dialogue) for view in dialogue.views()]


def to_lines(conversations: Iterable[Conversation]) -> str:
    """Those with a rejected reply come first, since a file's first row decides how it is read."""
    rows = map(_row, sorted(conversations, key=lambda each: not each[-1].rejected))
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _row(conversation: Conversation) -> dict[str, Any]:
    row = {"messages": list(map(_stored, conversation))}
    return row | {"rejected": conversation[-1].rejected} if conversation[-1].rejected else row


def _stored(message: Message) -> dict[str, Any]:
    stored = {"role": message.role, "content": message.text, **(message.tool_fields or {})}
    if message.name:
        stored["name"] = message.name
    if message.lookup:
        stored["lookup"] = message.lookup
    if message.role == ASSISTANT and not message.learned:
        stored["weight"] = 0
    return stored
