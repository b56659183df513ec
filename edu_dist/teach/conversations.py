"""From exchanges to conversations, as rows of `conversations.jsonl`."""

import json
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

from edu_dist.audit.records import Character
from edu_dist.corpora import Dialogue
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message
from edu_dist.teach.cues import Cue
from edu_dist.text import prose

Conversation = Sequence[Message]
# In exchanges. Many are short, since a first turn is unlike the others, and some are long, to put facts at depth.
_LENGTHS = (1, 2, 3, 1, 4, 2, 6, 3, 1, 20)
_VALIDATED = 40  # one exchange in so many


def arranged(persona: str, replies: Mapping[Cue, str]) -> tuple[list[Conversation], list[Conversation]]:
    """For training and for validation. Each cue is there once."""
    texts = {cue.text for cue in replies}
    following = {cue.after: cue for cue in replies if cue.after in texts}
    firsts = [cue for cue in replies if cue not in following.values()]
    random.Random(persona).shuffle(firsts)
    validated = [cue for cue in firsts if cue.text not in following][::_VALIDATED]
    trained = [cue for cue in firsts if cue not in validated]

    def conversation(cues: Sequence[Cue]) -> Conversation:
        messages = [Message(SYSTEM, persona)]
        for cue in cues:
            messages += [Message(USER, cue.text), Message(ASSISTANT, replies[cue], learned=True)]
        return messages

    return list(map(conversation, _in_order(trained, following))), [conversation([cue]) for cue in validated]


def _in_order(firsts: Sequence[Cue], following: Mapping[str, Cue]) -> Iterator[list[Cue]]:
    """Pressure comes right after its answer, and a question on earlier words at the conversation's end."""
    lengths = cycle(_LENGTHS)
    start = 0
    while start < len(firsts):
        stop = start + next(lengths)
        cues: list[Cue] = []
        last: list[Cue] = []
        for cue in firsts[start:stop]:
            cues.append(cue)
            if later := following.get(cue.text):
                (last if later.kind == "earlier" else cues).append(later)
        yield cues + last
        start = stop


def own_conversations(dialogues: Iterable[Dialogue], characters: Sequence[Character]) -> list[Conversation]:
    """The user's. Where there is one character, those without a persona get its."""
    found: list[Conversation] = [view.messages for dialogue in dialogues for view in dialogue.views()]
    if len(characters) > 1:
        return found
    return [each if each[0].role == SYSTEM else [Message(SYSTEM, characters[0].persona), *each] for each in found]


def replies_of(character: Character, conversations: Sequence[Conversation]) -> list[str]:
    """In the conversations whose persona is the character's, or names it."""
    name = set(prose.words(character.name))
    return [
        message.text
        for opening, *turns in conversations
        if opening.text.strip() == character.persona or (name and name <= set(prose.words(opening.text)))
        for message in turns
        if message.learned
    ]


def to_lines(conversations: Iterable[Conversation]) -> str:
    rows = ({"messages": list(map(_stored, each))} for each in conversations)
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _stored(message: Message) -> dict[str, Any]:
    stored = {"role": message.role, "content": message.text, **(message.tool_fields or {})}
    if message.name:
        stored["name"] = message.name
    if message.role == ASSISTANT and not message.learned:
        stored["weight"] = 0
    return stored
