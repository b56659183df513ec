"""ConvAI2 and PersonaChat in ParlAI's text layout, with or without candidates."""

import re
from collections.abc import Iterator

from edu_dist.corpora.records import Dialogue, Reply
from edu_dist.corpora.source import Source

_NUMBERED = re.compile(r"\s*(\d{1,9}) (.*)", re.DOTALL)
_PERSONA = re.compile(r"\s*(your|partner['’]s) persona:(.*)", re.IGNORECASE)
# Stands for the query when the responder opens the conversation. It is a marker, not something that was said.
_SILENCE = "__silence__"


def recognises(line: str) -> bool:
    numbered = _NUMBERED.match(line)
    return bool(numbered and (_PERSONA.match(numbered[2]) or "\t" in numbered[2]))


def read(source: Source) -> Iterator[Dialogue]:
    dialogue, persona, previous = Dialogue(), list[str](), 0
    for line in source.lines():
        if not line.strip():
            continue
        numbered = _NUMBERED.match(line)
        if not numbered:
            raise source.error("a ConvAI2 line starts with its number and a space.")
        number, rest = int(numbered[1]), numbered[2]
        if number <= previous:
            yield from _finish(source, dialogue)
            dialogue, persona = Dialogue(), []
        previous = number

        if sentence := _PERSONA.match(rest):
            if sentence[1].lower() == "your" and sentence[2].strip():
                persona.append(sentence[2].strip())
            continue
        query, response, *_ = (*(part.strip() for part in rest.split("\t")), "")
        if not response:
            raise source.error("expected a persona sentence, or a query and a response with a tab between them.")
        dialogue.turns += ["" if query.lower() == _SILENCE else query, response]
        dialogue.speakers += [0, 1]
        dialogue.replies.append(Reply(len(dialogue.turns) - 1, tuple(persona)))
    yield from _finish(source, dialogue)


def _finish(source: Source, dialogue: Dialogue) -> Iterator[Dialogue]:
    if dialogue.replies:
        yield dialogue
    else:
        source.skipped["with a persona but no turns"] += 1
