"""ConvAI2 and PersonaChat: ParlAI's text layout, with or without candidates, and TransferTransfo's JSON."""

import re
from collections.abc import Iterator

from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.records import ASSISTANT, USER, Dialogue, FieldRows, Message

_NUMBERED = re.compile(r"\s*(\d{1,9}) (.*)", re.DOTALL)
_PERSONA = re.compile(r"\s*(your|partner['’]s) persona:(.*)", re.IGNORECASE)
# Stands for the query when the responder opens the conversation. It is a marker, not something that was said.
_SILENCE = "__silence__"


def recognises(line: str) -> bool:
    numbered = _NUMBERED.match(line)
    return bool(numbered and (_PERSONA.match(numbered[2]) or "\t" in numbered[2]))


def read(source: Source) -> Iterator[Dialogue]:
    dialogue = Dialogue()
    persona = list[str]()
    previous = 0
    for line in source.filled_lines():
        numbered = _NUMBERED.match(line)
        if not numbered:
            raise source.error("a ConvAI2 line starts with its number and a space.")
        number = int(numbered[1])
        rest = numbered[2]
        if number <= previous:
            yield from _finish(source, dialogue)
            dialogue = Dialogue()
            persona = []
        previous = number
        dialogue.origin = dialogue.origin or source.place

        if sentence := _PERSONA.match(rest):
            if sentence[1].lower() == "your" and sentence[2].strip():
                persona.append(sentence[2].strip())
            continue
        query, response, _, candidates, *_ = (*(part.strip() for part in rest.split("\t")), "", "", "")
        if not response:
            raise source.error("expected a persona sentence, or a query and a response with a tab between them.")
        offered = tuple(map(str.strip, candidates.split("|"))) if candidates else ()
        dialogue.messages.append(Message(USER, spoken(query), speaker=0))
        dialogue.messages.append(_response(response, 1, tuple(persona), offered))
    yield from _finish(source, dialogue)


def read_json(source: Source, rows: FieldRows) -> Iterator[Dialogue]:
    """Each utterance repeats its history, and its last candidate is the response."""
    for row in rows:
        source.check_unused(row, ("personality", "utterances"))
        persona = tuple(filter(None, source.texts(source.field(row, "personality"), "'personality'")))
        dialogue = Dialogue()
        for entry in source.items(row, "utterances"):
            utterance = source.mapping(entry, "an utterance")
            history = list(map(spoken, source.texts(source.field(utterance, "history"), "'history'")))
            if not (candidates := tuple(source.texts(source.field(utterance, "candidates"), "'candidates'"))):
                raise source.error("an utterance has no candidates, so it has no response.")
            if history[: len(dialogue.messages)] != dialogue.turns:
                yield dialogue
                dialogue = Dialogue()
            for turn in range(len(dialogue.messages), len(history)):
                dialogue.messages.append(Message(USER, history[turn], speaker=turn % 2))
            dialogue.messages.append(_response(candidates[-1], len(history) % 2, persona, candidates))
        yield from _finish(source, dialogue)


def _response(text: str, speaker: int, persona: tuple[str, ...], candidates: tuple[str, ...]) -> Message:
    return Message(ASSISTANT, text, speaker, learned=True, persona=persona, candidates=candidates)


def spoken(turn: str) -> str:
    return "" if turn.lower().replace(" ", "") == _SILENCE else turn


def _finish(source: Source, dialogue: Dialogue) -> Iterator[Dialogue]:
    if dialogue.has_replies:
        yield dialogue
    else:
        source.skip("with a persona but no turns")
