"""Rows with a chosen and a rejected response. The chosen one is learned, and keeps the rejected one beside it."""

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
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Dialogue, FieldRows

_TRANSCRIPT = re.compile(r"\s*(?:human|user):", re.IGNORECASE)
_REPEAT = "that an earlier row has"
_UNCHOSEN = "with no chosen response to learn"
_REJECTED = "rejected response"


def read(source: Source, rows: FieldRows) -> Iterator[Dialogue]:
    """A dialogue for each rejected response, or for a row that has none."""
    seen: set[int] = set()
    for row in rows:
        fields = Fields(source, row)
        personas = read_personas(fields)
        chosen = _said(fields, *fields.first("chosen" if fields.names["chosen"] else "response"))
        turns = _turns(fields, chosen)
        rejected = _rejected(fields, chosen, turns)
        _reject_repeats(turns, hash(personas.unowned), seen)
        is_repeat = bool(rejected and turns) and turns[-1].rejected == _REPEAT
        if is_repeat:  # it is still compared with this row's rejected response, so it needs its persona
            turns[-1].rejected = ""
        # Beside `chosen`, a label only says which of two responses that was.
        rejection = "" if fields.names["chosen"] else pairs.rejection(fields)
        dialogue = build_dialogue(source, turns, personas, rejection, alternatives=rejected)
        fields.warn_of_unused()
        if turns and not turns[-1].text:  # an empty response is in no message, so the last one is an earlier turn
            source.skip(_UNCHOSEN, len(rejected), _REJECTED)
            rejected, is_repeat = [], False
        yield from _with_rejected(source, dialogue, [turn.text for turn in rejected], is_repeat)


def _with_rejected(source: Source, dialogue: Dialogue, rejected: list[str], is_repeat: bool) -> Iterator[Dialogue]:
    if not dialogue.messages or not dialogue.messages[-1].learned:
        source.skip(_UNCHOSEN, len(rejected), _REJECTED)
        if dialogue.has_replies:
            yield dialogue
        return
    *earlier, last = dialogue.messages
    usable = [text for text in rejected if text and text != last.text]
    source.skip("with no text, or with the same as the chosen", len(rejected) - len(usable), _REJECTED)
    source.skip(_REPEAT, int(is_repeat and not usable), "response")
    last = last._replace(learned=not is_repeat)
    for text in usable or [""]:
        pair = Dialogue([*earlier, last._replace(rejected=text)], dialogue.origin)
        if pair.has_replies:
            yield pair
        *earlier, last = (message._replace(learned=False) for message in pair.messages)


def _rejected(fields: Fields, chosen: list[Turn], turns: list[Turn]) -> list[Turn]:
    """The responses that the row sets against the last of its turns."""
    name, value = fields.first("rejected")
    if value is None:
        return []
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return [Turn(fields.source.text(each, repr(name)), ASSISTANT) for each in value]
    *earlier, reply = _said(fields, name, value) or [Turn("", ASSISTANT)]
    if reply.speaker == USER or reply.is_of_tool or not _has_same_prompt(earlier, chosen, turns):
        fields.source.skip("with another prompt than the chosen, or with no reply", noun=_REJECTED)
        return []
    return [reply]


def _has_same_prompt(before_rejected: list[Turn], chosen: list[Turn], turns: list[Turn]) -> bool:
    if not before_rejected:  # it would stand against the first of several chosen replies, and not the last
        return len(chosen) <= 1 or chosen[0].speaker != ASSISTANT
    own, prompt = ([turn.text for turn in each if turn.speaker != SYSTEM] for each in (before_rejected, turns[:-1]))
    return own == prompt[len(prompt) - len(own) :]


def _turns(fields: Fields, chosen: list[Turn]) -> list[Turn]:
    """`chosen` may be the response alone, or the whole conversation, which other fields then repeat."""
    earlier = conversations.row_turns(fields)
    if not fields.names["chosen"] and not fields.names["response"]:  # the last turn is the chosen one
        return earlier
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


def _said(fields: Fields, name: str, value: object) -> list[Turn]:
    """The turns in a chosen or a rejected field."""
    source = fields.source
    value = unpacked(value)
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
                turn.rejected = turn.rejected or _REPEAT
            seen.add(context)
