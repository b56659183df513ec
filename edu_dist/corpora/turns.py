"""A conversation's turns, however a file writes them."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from edu_dist.corpora import cells, tools
from edu_dist.corpora.names import ROLES, Fields, filled, places, plain, speaker_named
from edu_dist.corpora.records import ASSISTANT, SYSTEM, TOOL, USER
from edu_dist.corpora.source import Source, listed

END_OF_TURN = re.compile("__eou__", re.IGNORECASE)
# Up to three words and a colon, perhaps in Markdown's bold. The colon of `at 7:30` has no space after it.
_SPEAKER_PREFIX = re.compile(r"[\s*]*((?:[^\W\d]|#)[\w#.'-]*(?: [\w#.'-]+){0,2})\** ?(?::\**(?:\s|$)|：)")
_TEXT_PARTS = ("text", "input_text", "output_text")


@dataclass(slots=True)
class Turn:
    text: str
    speaker: str = ""  # empty where two unnamed speakers take turns
    use: Literal["by speaker", "response", "context"] = "by speaker"
    rejected: str = ""  # why it is not to be learned, where the file says so
    written_speaker: str = ""  # as the file spells it
    name: str = ""  # that a message has beside its role
    tool_fields: dict[str, Any] | None = None

    @property
    def is_of_tool(self) -> bool:
        """A tool's result, or a call with no words beside it."""
        return self.speaker == TOOL or bool(self.tool_fields and not self.text)

    def spoken_by(self, source: Source, value: Any) -> "Turn":
        """Sets the speaker from what the file has in its place."""
        if isinstance(value, int | float):
            # A column with gaps comes back from pandas as floats.
            self.speaker = self.written_speaker = str(value).removesuffix(".0")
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
    if not all(isinstance(entry, list) and len(entry) == 2 and isinstance(entry[0], str) for entry in entries):
        return False
    firsts = [plain(entry[0]) for entry in entries]
    return all(first in ROLES for first in firsts) or (not are_pairs and _are_speakers(firsts))


def _are_speakers(names: list[str]) -> bool:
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
    else:
        turns = read_message(fields)
        if turns[-1].speaker in ROLES and filled(fields.row.get("name")):
            turns[-1].name = source.text(fields.take("name"), "'name'")
    fields.warn_of_unused(f"{name}.")
    return turns


def read_message(fields: Fields) -> list[Turn]:
    """Its turn, after any results of tools that are among its parts."""
    source = fields.source
    turn = Turn("").spoken_by(source, fields.first("speaker")[1])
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
    turn.rejected = "with weight 0" if fields.is_off("weight") else ""
    return results if results and not turn.text and not calls else [*results, turn]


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
            texts.append(source.text(source.field(part, "text", "content", "value"), name))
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


def read_transcript(source: Source, text: str, name: str) -> list[Turn]:
    """Lines such as `User 1: hello`. A line without a name continues the turn before it."""
    if END_OF_TURN.search(text):
        return ended_turns(text)
    turns: list[Turn] = []
    for line in filter(str.strip, text.splitlines()):
        if turn := _prefixed(line):
            turns.append(turn)
        elif turns:
            turns[-1].text = f"{turns[-1].text}\n{line.strip()}".strip()
        else:
            source.skip("above the first turn", noun="line")
    if not turns:
        raise source.error(f"{name!r} must be a list of turns, or lines such as 'Ann: hello'.")
    return turns


def ended_turns(text: str) -> list[Turn]:
    """DailyDialog's, with `__eou__` after each."""
    return padded_turns(END_OF_TURN.split(text))


def padded_turns(texts: list[str]) -> list[Turn]:
    """Empty texts at either end are padding, not turns."""
    spoken = [index for index, text in enumerate(texts) if text.strip()]
    return [Turn(text.strip()) for text in texts[spoken[0] : spoken[-1] + 1]] if spoken else []


def without_prefixes(turns: list[Turn]) -> list[Turn]:
    """Where each text starts with its speaker, as in `A: hello`."""
    named = []
    for turn in turns:
        if turn.speaker or not (found := _prefixed(turn.text)):
            return turns
        named.append(found)
    return named if _are_speakers([turn.speaker for turn in named]) else turns


def _prefixed(line: str) -> Turn | None:
    prefix = _SPEAKER_PREFIX.match(line)
    return Turn(line[prefix.end() :].strip(), speaker_named(prefix[1]), written_speaker=prefix[1]) if prefix else None
