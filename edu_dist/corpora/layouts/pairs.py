"""Rows with one response each: our own, Alpaca, prompt and completion, and PersonaChat as the Hub has it."""

from collections.abc import Iterator
from typing import Any

from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.fields.names import Fields, plain
from edu_dist.corpora.fields.personas import read_personas
from edu_dist.corpora.fields.placeholders import expand_macros
from edu_dist.corpora.fields.replies import build_dialogue
from edu_dist.corpora.fields.turns import Turn, read_text, read_turns, unpacked
from edu_dist.corpora.layouts.convai2 import spoken
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Dialogue, FieldRows, Message


def read(source: Source, rows: FieldRows) -> Iterator[Dialogue]:
    """A row belongs to the dialogue before it if its history continues that one, or if their conversation ids agree."""
    dialogue = Dialogue()
    previous_id = None
    for row in rows:
        fields = Fields(source, row)
        latest = _row_dialogue(fields)
        _, conversation_id = fields.first("conversation_id")
        fields.warn_of_unused()
        if not latest.messages:
            continue
        if _repeats(latest, dialogue):
            dialogue = _continued(dialogue, latest)
        elif conversation_id is not None and conversation_id == previous_id and _is_next(latest, dialogue, fields):
            repeated = _instructions(dialogue)[-1:]
            dialogue.messages += [message for message in latest.messages if message not in repeated]
        else:
            if dialogue.has_replies:
                yield dialogue
            dialogue = latest
        previous_id = conversation_id
    if dialogue.has_replies:
        yield dialogue


def _repeats(latest: Dialogue, dialogue: Dialogue) -> bool:
    known = len(dialogue.messages)
    if len(latest.messages) <= known:
        return False
    return all(
        new == old if SYSTEM in (new.role, old.role) else new.text == old.text
        for new, old in zip(latest.messages, dialogue.messages, strict=False)
    )


def _continued(dialogue: Dialogue, latest: Dialogue) -> Dialogue:
    """The latest row has seen the most of who speaks. The earlier ones say which of its history is learned."""
    known = zip(dialogue.messages, latest.messages, strict=False)
    messages = [old._replace(speaker=new.speaker) for old, new in known]
    return Dialogue(messages + latest.messages[len(messages) :], dialogue.origin or latest.origin)


def _instructions(dialogue: Dialogue) -> list[Message]:
    return [message for message in dialogue.messages if message.role == SYSTEM]


def _is_next(latest: Dialogue, dialogue: Dialogue, fields: Fields) -> bool:
    """A bare query and response, and not another response to the same query."""
    has_history = bool(fields.names["history"]) or "context" in fields.used
    return not has_history and len(latest.turns) == 2 and latest.turns[:1] != dialogue.turns[-2:-1]


def _row_dialogue(fields: Fields) -> Dialogue:
    source = fields.source
    name, history = fields.first("history")
    turns = with_exchange(fields, earlier_turns(source, history, name))
    candidates = tuple(source.texts(fields.first("candidates")[1] or [], "'candidates'"))
    if candidates and "personality" in fields.row and not fields.names["response"]:
        turns[-1].text = candidates[-1]
        for turn in turns:
            turn.text = spoken(turn.text)
    # In our own layout, a persona is taken as it is written.
    own_layout = fields.names["history"] == ("history",) and "response" in fields.row and not fields.names["query"]
    personas = read_personas(fields, split_lines=not own_layout)
    expand_macros(turns, personas)
    dialogue = build_dialogue(source, turns, personas, rejection(fields))
    if not turns[-1].text and not dialogue.has_replies:
        return Dialogue()
    if candidates and dialogue.messages and dialogue.messages[-1].learned:
        dialogue.messages[-1] = dialogue.messages[-1]._replace(candidates=candidates)
    return dialogue


def rejection(fields: Fields) -> str:
    """Why the row's last response is not to be learned, if the row says so."""
    if fields.is_off("label"):
        return "labelled false"
    return "with weight 0" if fields.is_off("weight") else ""


def earlier_turns(source: Source, value: Any, name: str) -> list[Turn]:
    if value is None:
        return []
    value = source.structured(value, name)
    return read_turns(source, value if isinstance(value, list | dict) else [value], name, are_pairs=True)


def with_exchange(fields: Fields, earlier: list[Turn]) -> list[Turn]:
    """The earlier turns, then the row's query and response. Of the earlier ones, only pairs are learned."""
    turns = list(earlier)
    queries: list[str] = []
    for name in fields.filled("query"):
        value = fields.row[name]
        value = fields.source.structured(value, name) if plain(name) == "context" else unpacked(value)
        if _holds_turns(value) and (not turns or plain(name) != "context"):
            fields.take(name)
            turns += earlier_turns(fields.source, value, name)
        elif not _holds_turns(value) and (not queries or plain(name) == "input"):  # Alpaca's input follows on
            queries.append(read_text(fields.source, fields.take(name), repr(name)))
    query = "\n".join(queries)
    # Some files repeat the query as the last of the history.
    repeated = len(turns) % 2 == 1 and turns[-1].text == query
    if (query and not repeated) or (fields.names["query"] and not query and _awaits_query(fields, turns)):
        turns.append(Turn(query, _next_speaker(turns, USER)))
    for turn in turns:
        turn.use = "context" if turn.use == "by speaker" else turn.use
    return turns + _response_turns(fields, turns)


def _holds_turns(value: Any) -> bool:
    """A list does, unless it is one of parts."""
    return isinstance(value, list) and not any(isinstance(item, dict) and "type" in item for item in value)


def _awaits_query(fields: Fields, turns: list[Turn]) -> bool:
    """Whether an empty query field is an empty query, and not just a column that this row does without."""
    said = [turn for turn in turns if turn.speaker != SYSTEM and not turn.is_of_tool]
    if fields.filled("query") or not said:
        return not said
    return said[-1].speaker == ASSISTANT or (not said[-1].speaker and len(said) % 2 == 0)


def _response_turns(fields: Fields, earlier: list[Turn]) -> list[Turn]:
    source = fields.source
    name, value = fields.first("response")
    value = unpacked(value)
    value = [value] if isinstance(value, dict) else value
    speaker = _next_speaker(earlier, ASSISTANT)
    if not _holds_turns(value):
        return [Turn(read_text(source, value, repr(name)), speaker, "response")]
    turns = read_turns(source, value, name) or [Turn("")]
    if len(turns) > 1 and not turns[0].speaker:
        raise source.error(f"{name!r} holds {len(turns)} texts, but a row has one response.")
    for turn in turns:
        is_response = turn.speaker in ("", ASSISTANT)
        turn.use = "response" if is_response else "context"
        turn.speaker = speaker if is_response else turn.speaker
    return turns


def _next_speaker(turns: list[Turn], role: str) -> str:
    """`role` among roles. Among other names, whoever spoke before the last speaker."""
    speakers = [turn.speaker for turn in turns if turn.speaker != SYSTEM]
    if not speakers or USER in speakers or ASSISTANT in speakers:
        return role
    if not speakers[-1]:
        return ""
    return next((speaker for speaker in reversed(speakers) if speaker != speakers[-1]), role)
