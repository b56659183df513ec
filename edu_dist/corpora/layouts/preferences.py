"""Rows with a chosen and a rejected response. The chosen one is learned."""

import re
from collections.abc import Iterator, Sequence

from edu_dist.corpora.containers.cells import Cell
from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.fields.names import Fields
from edu_dist.corpora.fields.personas import read_personas
from edu_dist.corpora.fields.replies import build_dialogue
from edu_dist.corpora.fields.transcripts import read_transcript
from edu_dist.corpora.fields.turns import Turn, read_text, read_turns, unpacked
from edu_dist.corpora.layouts import conversations, pairs
from edu_dist.corpora.records import ASSISTANT, USER, Dialogue, FieldRows

_TRANSCRIPT = re.compile(r"\s*(?:human|user):", re.IGNORECASE)


def read(source: Source, rows: FieldRows) -> Iterator[Dialogue]:
    seen: set[int] = set()
    for row in rows:
        fields = Fields(source, row)
        personas = read_personas(fields)
        turns = _turns(fields)
        _reject_repeats(turns, hash(personas.unowned), seen)
        dialogue = build_dialogue(source, turns, personas)
        source.skip("that the file rejects", len(fields.filled("rejected")), "response")
        fields.warn_of_unused()
        if dialogue.has_replies:
            yield dialogue


def _turns(fields: Fields) -> list[Turn]:
    """`chosen` may be the response alone, or the whole conversation, which other fields then repeat."""
    name, value = fields.first("chosen")
    chosen = _chosen(fields, name, unpacked(value))
    earlier = conversations.row_turns(fields)
    if any(turn.speaker == USER for turn in chosen):
        said = [turn.text for turn in chosen]
        fields.used.update(each for each in fields.filled("query") if _is_among(fields.row[each], said))
        opening = [turn for turn in earlier if turn.speaker not in (USER, ASSISTANT) and turn.text not in said]
        return opening + chosen
    if earlier and earlier[-1].speaker == USER:
        return earlier + chosen
    if earlier and earlier[-1].speaker == ASSISTANT and not fields.filled("query"):  # it ends in one of the two
        return earlier[:-1] + chosen
    fields.names = {**fields.names, "response": ()}
    history_name, history = fields.first("history")
    earlier = earlier or pairs.earlier_turns(fields.source, history, history_name)
    *turns, response = pairs.with_exchange(fields, earlier)
    for turn in chosen:
        turn.speaker, turn.use = response.speaker if turn.speaker == ASSISTANT else turn.speaker, "response"
    return turns + chosen


def _chosen(fields: Fields, name: str, value: object) -> list[Turn]:
    source = fields.source
    if isinstance(value, str) and _TRANSCRIPT.match(value):
        return read_transcript(source, source.text(value, repr(name)), name)
    if isinstance(value, Cell) and value.lstrip().startswith("{"):
        value = source.structured(value, name)
    if isinstance(value, list | dict):
        turns = read_turns(source, [value] if isinstance(value, dict) else value, name)
        if all(turn.speaker for turn in turns):
            return turns
    return [Turn(read_text(source, value, repr(name)), ASSISTANT)]


def _is_among(query: object, texts: Sequence[str]) -> bool:
    return not isinstance(query, str) or query.strip() in texts


def _reject_repeats(turns: Sequence[Turn], context: int, seen: set[int]) -> None:
    """A file may set one chosen response against several rejected ones, or go on from it in the next row."""
    for turn in turns:
        context = hash((context, turn.text))
        if turn.speaker == ASSISTANT and turn.use != "context":
            if context in seen:
                turn.rejected = turn.rejected or "that an earlier row has"
            seen.add(context)
