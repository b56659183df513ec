"""Published layouts that become one of our own once their rows are rewritten."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.fields.names import plain
from edu_dist.corpora.layouts import conversations, logs, open_webui, turn_rows
from edu_dist.corpora.records import Dialogue, FieldRows
from edu_dist.text.chinese import join_words

Row = dict[str, Any]
_DULEMON_TAG = re.compile(r"^[BU]\d+ ?[:：] *|\t.*", re.DOTALL)


class Layout(NamedTuple):
    marks: str  # the fields that it is known by
    rewrite: Callable[[Source, FieldRows], FieldRows]
    reader: Callable[[Source, FieldRows], Iterator[Dialogue]] = conversations.read

    def read(self, source: Source, rows: FieldRows) -> Iterator[Dialogue]:
        return self.reader(source, self.rewrite(source, rows))


def _each(rewrite: Callable[[Source, Row], Row]) -> Callable[[Source, FieldRows], FieldRows]:
    return lambda source, rows: (rewrite(source, {plain(name): row[name] for name in row}) for row in rows)


def _pippa(source: Source, row: Row) -> Row:
    """The greeting is also the conversation's first turn."""
    kept = {name: value for name, value in row.items() if name not in ("bot_description", "bot_greeting", "categories")}
    return kept | {"system": row.get("bot_description")}


def _dulemon(source: Source, row: Row) -> Row:
    """A persona's sentences are numbered, and a turn ends with the numbers of those that it uses."""

    def cleaned(field: str) -> list[str]:
        return [join_words(_DULEMON_TAG.sub("", text)) for text in source.texts(source.field(row, field), repr(field))]

    return {"bot_persona": cleaned("bot_persona"), "conversation": cleaned("conversation")}


def _empathetic_dialogues(source: Source, row: Row) -> Row:
    text = source.text(source.field(row, "utterance"), "'utterance'").replace("_comma_", ",").replace("_pipe_", "|")
    return {name: row.get(name) for name in ("conv_id", "utterance_idx", "speaker_idx")} | {"utterance": text}


def _blended_skill_talk(source: Source, row: Row) -> Row:
    """The two opening turns were taken from other corpora, and were not said in these personas."""
    seeds = [row.get("free_turker_utterance"), row.get("guided_turker_utterance")]
    turns = [{"speaker": speaker, "text": text, "train": False} for speaker, text in enumerate(seeds)]
    for entry in source.items(row, "dialog"):
        if not isinstance(entry, list) or len(entry) != 2:
            raise source.error("each turn of 'dialog' must be a speaker and a text.")
        turns.append({"speaker": entry[0], "text": entry[1]})
    return {"personas": source.field(row, "personas"), "turns": turns}


def _blended_skill_talk_on_the_hub(source: Source, row: Row) -> Row:
    """It has the persona of the guided speaker alone."""
    seeds = source.items(row, "previous_utterance")
    said = chain.from_iterable(zip_longest(source.items(row, "free_messages"), source.items(row, "guided_messages")))
    turns = [
        {"role": "assistant" if place % 2 else "user", "text": text, "train": place >= len(seeds)}
        for place, text in enumerate([*seeds, *said])
    ]
    return {"persona": source.field(row, "personas"), "turns": turns}


_LAYOUTS = [
    Layout("bot_description conversation", _each(_pippa)),
    Layout("bot_persona user_said_persona conversation", _each(_dulemon)),
    Layout("conv_id utterance_idx utterance prompt", _each(_empathetic_dialogues), turn_rows.read),
    Layout("free_turker_utterance dialog", _each(_blended_skill_talk)),
    Layout("free_messages guided_messages", _each(_blended_skill_talk_on_the_hub)),
    Layout("user_name character_name create_date", logs.silly_tavern),
    Layout("chat_metadata", logs.silly_tavern),
    Layout("mes is_user", logs.silly_tavern),
]


def reader_for(row: Row) -> Callable[[Source, FieldRows], Iterator[Dialogue]] | None:
    if logs.is_telegram(row):
        return Layout("", logs.telegram).read
    if open_webui.recognises(row):
        return Layout("", open_webui.conversations).read
    names = set(map(plain, row))
    return next((layout.read for layout in _LAYOUTS if names >= set(layout.marks.split())), None)
