"""Whole conversations: a row with a list of turns, or a line of DailyDialog or LCCC."""

from collections.abc import Collection, Iterator

from edu_dist.corpora.containers.source import Source, listed
from edu_dist.corpora.containers.table import unquoted
from edu_dist.corpora.fields.names import Fields
from edu_dist.corpora.fields.personas import Personas, read_personas
from edu_dist.corpora.fields.placeholders import expand_macros
from edu_dist.corpora.fields.replies import build_dialogue
from edu_dist.corpora.fields.transcripts import (
    END_OF_TURN,
    ended_turns,
    padded_turns,
    read_transcript,
    without_prefixes,
)
from edu_dist.corpora.fields.turns import Turn, read_turns
from edu_dist.corpora.layouts import pairs
from edu_dist.corpora.records import ASSISTANT, Dialogue, FieldRows
from edu_dist.text.chinese import is_spaced_by_character, join_characters, join_words

_SEGMENTED_FIELDS = ("dialog", "dialogue")  # where the published corpora keep Chinese with spaces between its words


def read(source: Source, rows: FieldRows) -> Iterator[Dialogue]:
    for row in rows:
        fields = Fields(source, row)
        if not fields.names["turns"]:
            raise source.error(f"the row has no turns, as the first row has. Its fields are {listed(row)}.")
        personas = read_personas(fields)
        turns = row_turns(fields, personas.owned)
        if _response_stands_apart(fields, turns):
            turns = pairs.with_exchange(fields, turns)
        if fields.is_off("weight"):
            for turn in turns:
                turn.rejected = "with weight 0"
        expand_macros(turns, personas)
        dialogue = build_dialogue(source, turns, personas, pairs.rejection(fields))
        fields.warn_of_unused()
        if dialogue.has_replies:
            yield dialogue


def row_turns(fields: Fields, speakers: Collection[str] = ()) -> list[Turn]:
    source = fields.source
    name, value = fields.first("turns")
    if value is None:
        return []
    value = source.structured(value, name)
    if isinstance(value, str):
        return read_transcript(source, source.text(value, repr(name)), name, speakers)
    turns = read_turns(source, value, name)
    if not any(turn.speaker for turn in turns):
        _name_speakers(fields, turns)
        turns = without_prefixes(turns)
    if not any(turn.speaker == ASSISTANT for turn in turns):
        _join_chinese(turns, by_word=name in _SEGMENTED_FIELDS)
    return turns


def _name_speakers(fields: Fields, turns: list[Turn]) -> None:
    """From a list that stands beside the turns."""
    for name in fields.filled("speaker"):
        if speakers := fields.source.list_in(fields.row[name]):
            if len(speakers) != len(turns):
                raise fields.source.error(f"{len(turns)} turns, but {len(speakers)} speakers in {name!r}.")
            fields.take(name)
            for turn, speaker in zip(turns, speakers, strict=True):
                turn.spoken_by(fields.source, speaker)
            return


def _response_stands_apart(fields: Fields, turns: list[Turn]) -> bool:
    """Whether the turns are only the history of a response in another field."""
    responses = [fields.row[name] for name in fields.filled("response")]
    if not responses or not turns:
        return bool(responses)
    return turns[-1].text != responses[0] and (turns[-1].speaker != ASSISTANT or "query" in fields.filled("query"))


def _join_chinese(turns: list[Turn], by_word: bool) -> None:
    by_character = is_spaced_by_character("\t".join(turn.text for turn in turns))
    if by_character or by_word:
        for turn in turns:
            turn.text = join_characters(turn.text) if by_character else join_words(turn.text)


def is_dailydialog(line: str) -> bool:
    return bool(END_OF_TURN.search(line))


def read_dailydialog(source: Source) -> Iterator[Dialogue]:
    for line in source.filled_lines():
        if not is_dailydialog(line):
            raise source.error("expected __eou__ after each turn.")
        yield from _in_turn(source, ended_turns(line))


def is_lccc(line: str) -> bool:
    return "\t" in line.strip() and is_spaced_by_character(line)


def read_lccc(source: Source) -> Iterator[Dialogue]:
    for line in source.filled_lines():
        yield from _in_turn(source, padded_turns(list(map(join_characters, unquoted(line).split("\t")))))


def _in_turn(source: Source, turns: list[Turn]) -> Iterator[Dialogue]:
    dialogue = build_dialogue(source, turns, Personas())
    if dialogue.has_replies:
        yield dialogue
