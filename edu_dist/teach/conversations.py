"""From exchanges to conversations, as rows of `conversations.jsonl`."""

import json
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

from edu_dist.character.records import Character
from edu_dist.corpora import Dialogue
from edu_dist.corpora.persona_file import Persona
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message
from edu_dist.teach.prompts import Prompt
from edu_dist.text import prose

Conversation = Sequence[Message]
# In exchanges. Many are short, since a first turn is unlike the others, and some are long, to put facts at depth.
_LENGTHS = (1, 2, 3, 1, 4, 2, 6, 3, 1, 20)
_VALIDATED = 40  # one exchange in so many


def arranged(persona: str, replies: Mapping[Prompt, str]) -> tuple[list[Conversation], list[Conversation]]:
    """For training and for validation. Each prompt is there once."""
    texts = {prompt.text for prompt in replies}
    following = {prompt.after: prompt for prompt in replies if prompt.after in texts}
    firsts = [prompt for prompt in replies if prompt not in following.values()]
    random.Random(persona).shuffle(firsts)
    validated = [prompt for prompt in firsts if prompt.text not in following][::_VALIDATED]
    trained = [prompt for prompt in firsts if prompt not in validated]

    def conversation(prompts: Sequence[Prompt]) -> Conversation:
        messages = [Message(SYSTEM, persona)]
        for prompt in prompts:
            messages += [Message(USER, prompt.text), Message(ASSISTANT, replies[prompt], learned=True)]
        return messages

    return list(map(conversation, _in_order(trained, following))), [conversation([prompt]) for prompt in validated]


def _in_order(firsts: Sequence[Prompt], following: Mapping[str, Prompt]) -> Iterator[list[Prompt]]:
    """Pressure comes right after its answer, and a question on earlier words at the conversation's end."""
    lengths = cycle(_LENGTHS)
    start = 0
    while start < len(firsts):
        stop = start + next(lengths)
        prompts: list[Prompt] = []
        last: list[Prompt] = []
        for prompt in firsts[start:stop]:
            prompts.append(prompt)
            if later := following.get(prompt.text):
                (last if later.kind == "earlier" else prompts).append(later)
        yield prompts + last
        start = stop


def own_conversations(dialogues: Iterable[Dialogue], characters: Sequence[Character]) -> list[Conversation]:
    """The user's. Where there is one character, those without a persona get its."""
    found: list[Conversation] = [view.messages for dialogue in dialogues for view in dialogue.views()]
    if len(characters) > 1:
        return found
    return [each if each[0].role == SYSTEM else [Message(SYSTEM, characters[0].persona), *each] for each in found]


def card_examples(personas: Iterable[Persona]) -> list[Conversation]:
    """The conversations that a card or a Modelfile gives as examples."""
    return [[Message(SYSTEM, persona.text), *example] for persona in personas for example in persona.examples]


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
