"""A conversation's turns, however a file writes them."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from edu_dist.corpora.containers import cells
from edu_dist.corpora.containers.source import Source, listed
from edu_dist.corpora.containers.tally import filled
from edu_dist.corpora.fields import tools
from edu_dist.corpora.fields.names import PURPOSES, ROLES, Fields, places, plain, speaker_named
from edu_dist.corpora.records import ASSISTANT, SYSTEM, TOOL, USER

_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")


@dataclass(slots=True)
class Turn:
    text: str
    speaker: str = ""  # empty where two unnamed speakers take turns
    use: Literal["by speaker", "response", "context"] = "by speaker"
    rejected: str = ""  # why it is not to be learned, where the file says so
    written_speaker: str = ""  # as the file spells it
    name: str = ""  # that a message has beside its role
    tool_fields: dict[str, Any] | None = None
    has_speaker_field: bool = False  # though it may be empty
    lookup: str = ""

    @property
    def is_of_tool(self) -> bool:
        """A tool's result, or a call with no words beside it."""
        return self.speaker == TOOL or bool(self.tool_fields and not self.text)

    def spoken_by(self, source: Source, value: Any) -> "Turn":
        """Sets the speaker from what the file has in its place."""
        self.has_speaker_field = True
        if isinstance(value, int | float):  # or a boolean
            # A column with gaps comes back from pandas as floats.
            self.speaker = self.written_speaker = str(value).lower().removesuffix(".0")
        elif value is not None:
            self.written_speaker = source.text(value, "a speaker")
            self.speaker = speaker_named(self.written_speaker)
        return self


def read_turns(source: Source, value: Any, name: str, are_pairs: bool = False) -> list[Turn]:
    """A list of texts, messages or pairs. With `are_pairs`, only a role makes `[a, b]` a speaker and a text."""
    entries = _transposed(source, value, name) if isinstance(value, dict) else value
    if not isinstance(entries, list):
        raise source.error(f"{name!r} must be a list.")
    if _are_speakers_and_texts(entries, are_pairs):
        return [Turn(read_text(source, text, "a turn")).spoken_by(source, speaker) for speaker, text in entries]
    turns = []
    for entry in entries:
        if isinstance(entry, dict):
            turns += _object(source, entry, name)
        elif isinstance(entry, list) and len(entry) == 2:
            turns += _pair(source, entry[0], entry[1])
        else:
            turns.append(Turn(read_text(source, entry, f"a turn of {name!r}")))
    if _ids_name_turns(source, entries, turns):
        for turn in turns:
            turn.speaker = ""
    return turns


def _ids_name_turns(source: Source, entries: list[Any], turns: list[Turn]) -> bool:
    """An `id` is the speaker's, unless each turn has another."""
    speakers = {turn.speaker for turn in turns}
    if len(turns) < 3 or len(speakers) < len(turns) or speakers & ROLES.keys() or not isinstance(entries[0], dict):
        return False
    return Fields(source, source.mapping(entries[0], "a turn")).names["speaker"] == ("id",)


def _transposed(source: Source, columns: dict[str, Any], name: str) -> list[Any]:
    """Data sets store a list of objects as an object of lists."""
    lengths = {len(column) if isinstance(column, list) else None for column in columns.values()}
    if len(lengths) > 1 or None in lengths:
        raise source.error(f"{name!r} must be a list.")
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _are_speakers_and_texts(entries: list[Any], are_pairs: bool) -> bool:
    if not all(isinstance(entry, list) and len(entry) == 2 for entry in entries):
        return False
    if not all(isinstance(entry[0], str) for entry in entries):
        return all(isinstance(entry[0], int) for entry in entries)
    firsts = [plain(entry[0]) for entry in entries]
    return all(first in ROLES for first in firsts) or (not are_pairs and are_speakers(firsts))


def are_speakers(names: list[str]) -> bool:
    """Names that are roles, are numbered, or keep coming back."""
    distinct = set(names)
    if distinct <= ROLES.keys():
        return True
    short = all(len(name) <= 30 for name in distinct)
    return short and ((len(distinct) == 2 and bool(places(distinct))) or 1 < len(distinct) <= (len(names) + 1) // 2)


def _pair(source: Source, query: Any, response: Any) -> list[Turn]:
    return [
        Turn(read_text(source, query, "a query"), USER),
        Turn(read_text(source, response, "a response"), ASSISTANT, "response"),
    ]


def _object(source: Source, entry: dict[str, Any], name: str) -> list[Turn]:
    fields = Fields(source, source.mapping(entry, "a turn"))
    if fields.names["query"] and fields.names["response"] and not fields.names["text"]:
        turns = [Turn(read_text(source, fields.take(key), repr(key)), SYSTEM) for key in fields.filled("system")]
        turns += _pair(source, fields.first("query")[1], fields.first("response")[1])
        turns[-1].rejected = _rejection(fields)
    else:
        turns = read_message(fields)
    fields.warn_of_unused(f"{name}.", is_turn=True)
    return turns


def read_message(fields: Fields) -> list[Turn]:
    """Its turn, after any results of tools that are among its parts."""
    source = fields.source
    turn = _spoken(fields)
    name, value = fields.first("text")
    if turn.speaker == TOOL:
        fields.used.update(fields.row)
        turn.text = tools.result_text(source, value)
        turn.tool_fields = tools.result_fields(source, fields.row)
        return [turn]

    results, calls = _tool_parts(source, unpacked(value))
    for field_name in tools.CALL_FIELDS:
        if filled(fields.row.get(field_name)):
            calls += tools.read_calls(source, fields.take(field_name), field_name)
    if not calls and not fields.names["text"] and turn.speaker != ASSISTANT:
        raise source.error(f"a turn has no text, only {listed(fields.row)}. Name it with --columns text=NAME.")
    turn.text = read_text(source, value, repr(name))
    turn.tool_fields = {"tool_calls": calls} if calls else None
    turn.rejected = _rejection(fields)
    if "lookup" in fields.row:
        turn.lookup = read_text(source, fields.take("lookup"), "'lookup'")
    return results if results and not turn.text and not calls else [*results, turn]


def _spoken(fields: Fields) -> Turn:
    """A turn with its speaker, and no text yet."""
    source = fields.source
    field_name, value = fields.first("speaker")
    if (purpose := PURPOSES.get(plain(field_name))) in ("is_user", "is_bot"):  # `--columns` has called it the speaker
        fields.names, value = {**fields.names, str(purpose): (field_name,)}, None
    turn = Turn("").spoken_by(source, value)
    turn.has_speaker_field = bool(fields.names["speaker"])
    is_user, is_bot = fields.flag("is_user"), fields.flag("is_bot")
    if (is_user, is_bot) != (None, None) and turn.speaker not in ROLES:
        turn.name = "" if field_name == "id" else turn.written_speaker
        turn.speaker = USER if is_user or is_bot is False else ASSISTANT
    if filled(fields.row.get("name")) and (turn.speaker in ROLES or not turn.speaker):
        name = source.text(fields.take("name"), "'name'")
        return replace(turn, name=name) if turn.speaker else turn.spoken_by(source, name)
    return turn


def _rejection(fields: Fields) -> str:
    """Why the turn is not to be learned, if it says so."""
    has_no_weight, is_off, is_masked = fields.is_off("weight"), fields.is_off("learned"), fields.flag("masked")
    return "with weight 0" if has_no_weight else "marked as not to be learned" if is_off or is_masked else ""


def _tool_parts(source: Source, content: Any) -> tuple[list[Turn], list[dict[str, Any]]]:
    """The results and the calls among a message's parts."""
    results, calls = [], []
    for part in filter(tools.is_tool_part, content if isinstance(content, list) else ()):
        if tools.is_result(part):
            text = tools.result_text(source, part.get("content", part.get("output")))
            results.append(Turn(text, TOOL, tool_fields=tools.result_fields(source, part)))
        else:
            calls += tools.read_calls(source, part, "a part")
    return results, calls


def read_text(source: Source, value: Any, name: str) -> str:
    """A text, or the texts of a list of parts."""
    value = unpacked(value)
    if not isinstance(value, list):
        return "" if value is None or value != value else source.text(value, name)  # pandas writes a gap as NaN
    texts = []
    for part in value:
        if not isinstance(part, dict):
            texts.append(source.text(part, name))
            continue
        part = source.mapping(part, "a part")
        if str(part.get("type") or "text").lower() in _TEXT_PARTS:
            texts.append(source.text(source.field(part, "text", "content", "value", "refusal"), name))
        elif not tools.is_tool_part(part):
            source.skip("other than text", noun="part")
    return "\n".join(filter(None, texts))


def unpacked(value: Any) -> Any:
    """A table's cell as a list, if it holds messages, parts or a single text. Other brackets may be what was said."""
    if not isinstance(value, cells.Cell) or not cells.looks_structured(value):
        return value
    items = cells.parsed(value)
    if not isinstance(items, list):
        return value
    single = len(items) == 1 and isinstance(items[0], str)
    objects = all(isinstance(item, dict) and item.keys() & {"role", "from", "type"} for item in items)
    return items if single or objects else value
