"""Tables with one turn to a row, grouped by a conversation id."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.fields.names import Fields
from edu_dist.corpora.fields.personas import Persona, Personas, read_persona, read_personas
from edu_dist.corpora.fields.replies import build_dialogue
from edu_dist.corpora.fields.turns import Turn, read_message
from edu_dist.corpora.records import SYSTEM, Dialogue, FieldRows

_REMEMBERED_IDS = 100_000  # to notice a conversation whose rows lie apart, in flat memory


class _Row(NamedTuple):
    order: float | None
    turn: Turn
    persona: Persona


def id_column(names: Mapping[str, tuple[str, ...]]) -> str | None:
    """Beside a column of texts, `conversation` and `dialog` are ids. So is `id`, if the speaker has another column."""
    bare = ("id",) if "id" in names["speaker"][1:] else ()
    return next(iter((*names["conversation_id"], *names["turns"], *bare)), None) if names["text"] else None


def read(source: Source, rows: FieldRows) -> Iterator[Dialogue]:
    seen: OrderedDict[str, None] = OrderedDict()
    current = None
    origin = ""
    group: list[_Row] = []
    personas = Personas()
    for row in rows:
        fields = Fields(source, row)
        conversation = _conversation_id(fields)
        if conversation != current:
            if current is not None:
                yield from _dialogue(source, group, personas, origin)
            if conversation in seen:
                raise source.error(
                    f"conversation {conversation[:40]!r} goes on after another one. Sort the rows by it."
                )
            seen[conversation] = None
            if len(seen) > _REMEMBERED_IDS:
                seen.popitem(last=False)
            current = conversation
            origin = source.place
            group = []
            personas = Personas()
        group += _rows(fields, personas)
        fields.warn_of_unused(is_turn=True)
    yield from _dialogue(source, group, personas, origin)


def _conversation_id(fields: Fields) -> str:
    name = id_column(fields.names) or next(iter(fields.names["conversation_id"]), None)
    value = fields.take(name) if name else None
    if value is None or not str(value).strip():
        raise fields.source.error("the row has no conversation id.")
    # A bare `id` numbers the rows or the conversations, unless it is the only column left for the speaker.
    if len(fields.names["speaker"]) > 1 or str(fields.row.get("id")).strip().isdecimal():
        fields.names = {**fields.names, "speaker": tuple(each for each in fields.names["speaker"] if each != "id")}
    return str(value).strip()


def _rows(fields: Fields, personas: Personas) -> list[_Row]:
    """The row's turn. Personas that are not simply its speaker's are added to the conversation's."""
    name, value = fields.first("persona")
    persona = read_persona(fields.source, value, name)
    fields.names = {**fields.names, "persona": ()}
    others = read_personas(fields)
    personas.add_unowned(others.unowned)
    personas.character, personas.user = personas.character or others.character, personas.user or others.user
    for owner, each in others.owned.items():
        personas.add(owner, each, others.field_names[owner])
    return [_Row(_order(fields), turn, persona) for turn in read_message(fields)]


def _order(fields: Fields) -> float | None:
    try:
        return float(fields.take(fields.filled("order")[0]))
    except (IndexError, OverflowError, TypeError, ValueError):
        return None


def _dialogue(source: Source, group: list[_Row], personas: Personas, origin: str) -> Iterator[Dialogue]:
    if all(row.order is not None for row in group):
        group.sort(key=lambda row: row.order or 0)
    spoken = [row for row in group if row.turn.speaker != SYSTEM and not row.turn.is_of_tool]
    spoken = [row for row in spoken if row.turn.speaker] or spoken  # a narrator has no persona
    if len({row.persona for row in spoken}) <= 1:  # on every row, so it is the conversation's
        for row in group:
            personas.add_unowned(row.persona)
    else:
        for index, row in enumerate(spoken):
            personas.add(row.turn.speaker or f"place_{index % 2 + 1}", row.persona, "persona")
    dialogue = build_dialogue(source, [row.turn for row in group], personas)
    dialogue.origin = origin
    if dialogue.has_replies:
        yield dialogue
