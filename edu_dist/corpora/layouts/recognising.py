"""Telling a file's layout from its content."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from typing import Any

from edu_dist.common.errors import UserError
from edu_dist.corpora.characters.card import Card, is_card
from edu_dist.corpora.containers import arrow, charx, jsontext, picture, table, yamltext
from edu_dist.corpora.containers.cells import Cell
from edu_dist.corpora.containers.source import Source, listed
from edu_dist.corpora.containers.tally import holds_text
from edu_dist.corpora.fields.names import by_purpose
from edu_dist.corpora.layouts import (
    cards,
    convai2,
    conversations,
    dialogue_nli,
    nli,
    pairs,
    personaldialog,
    preferences,
    published,
    script,
    turn_rows,
)
from edu_dist.corpora.records import Dialogue, FieldRows, Inference

Records = Iterator[Dialogue | Inference]
FieldReader = Callable[[Source, FieldRows], Records]
DialogueReader = Callable[[Source, FieldRows], Iterator[Dialogue]]
# A table's header may stand below a title and notes.
_LINES_TO_RECOGNISE = 20
# The first rows may lack their response.
_ROWS_TO_RECOGNISE = 100
_TURNS_AS_TEXT = re.compile(r"^\s*[\[{]|:\s|：|__eou__")
_ADVICE = (
    "Say what they hold with --columns: query=NAME,response=NAME, or turns=NAME, or "
    "conversation_id=NAME,speaker=NAME,text=NAME; for NLI rows, P,H,L. See docs/data.md."
)
_CONVERT = "Convert it to one of the layouts of docs/data.md, such as a table with one turn to a row."
_WHATSAPP = re.compile(r"\W{0,2}\d{1,4}[./-]\d{1,2}[./-]\d{1,4},? \d{1,2}[:.]\d\d[\d:\sAPMapm.]{0,9}(?:\] | - )")
_TEXT_LAYOUTS: list[tuple[Callable[[str], bool], Callable[[Source], Records]]] = [
    (dialogue_nli.is_dnli, dialogue_nli.read_dnli),
    (conversations.is_dailydialog, conversations.read_dailydialog),
    (conversations.is_lccc, conversations.read_lccc),
    (convai2.recognises, convai2.read),
]


def recognise(source: Source) -> Callable[[Source], Records]:
    if arrow.recognises(source):
        return partial(_read_fields, arrow.rows)
    for container in (picture, charx, yamltext):
        if container.recognises(source):
            return partial(_read_card, container.rows)
    if jsontext.is_document(source):
        return partial(_read_fields, jsontext.document_rows)
    top: list[tuple[int, str]] = []
    for line in islice(source.filled_lines(), _LINES_TO_RECOGNISE):
        if (
            top
            and line.lstrip('"').startswith(("[", "{'", '{""'))
            and _table_reader(source, *top[-1], fewest_columns=1)
        ):
            break  # a list below the header of a single column
        top.append((source.line, line))
        if dialogue_nli.is_kvpi(line):
            return dialogue_nli.read_kvpi
        if line.lstrip().startswith(("{", '["')) and not line.lstrip().startswith("{{"):  # as in `{{user}}: hello`
            return _read_json_lines
        if _WHATSAPP.match(line):
            raise source.error(f"WhatsApp's export is not read: its lines have a time, a name and a text. {_CONVERT}")
        for recognises, reader in _TEXT_LAYOUTS:
            if recognises(line):
                return reader
        if reader_of_table := _table_reader(source, source.line, line, fewest_columns=2):
            return reader_of_table
    if script.recognises([line for _, line in top]):
        return script.read
    # Only now, since a title such as "Conversations" looks like the header of a single column.
    for number, line in reversed(top):
        if reader_of_table := _table_reader(source, number, line, fewest_columns=1):
            return reader_of_table
    raise _unknown_text(source, top)


def reader_of_single_lines(source: Source) -> DialogueReader | None:
    """The file's reader, if each line is JSON that it can read without the others."""
    if recognise(source) is not _read_json_lines:
        return None
    reader = _choose_reader(source, field_rows(source, jsontext.line_rows(source)))
    return next((each for each in (personaldialog.read, conversations.read) if each is reader), None)


def field_rows(source: Source, values: Iterable[Any]) -> FieldRows:
    # LCCC's rows are bare lists of turns.
    return (source.mapping({"dialog": value} if isinstance(value, list) else value, "a row") for value in values)


def _reader_for(source: Source, row: Mapping[str, Any]) -> FieldReader | None:
    """The reader for rows like this one, whatever file holds them."""
    names = row.keys()
    has = by_purpose(source, names)
    named_as_dialogue = any(
        purpose in ("turns", "response") and name in names for purpose, name in source.options.fields
    )
    if nli.recognises(source, names) and not named_as_dialogue:
        return nli.read
    if not named_as_dialogue and (reader := published.reader_for(dict(row))):
        return reader
    if is_card(names) and not has["turns"]:
        return cards.read
    has_rejected = any(holds_text(row[name]) for name in has["rejected"]) and (has["response"] or has["turns"])
    if (has["chosen"] or has_rejected) and not named_as_dialogue:
        return preferences.read
    if "is_contradiction" in names:
        return dialogue_nli.read_decode
    if "utterances" in names and "personality" in names:
        return convai2.read_json
    if "dialog" in names and ("golden_response" in names or ("uid" in names and "profile" in names)):
        return personaldialog.read
    if any(_holds_turns(row[name]) for name in has["turns"]):
        return conversations.read
    if has["response"] and (has["query"] or has["history"]):
        return pairs.read
    if "personality" in names and has["history"] and has["candidates"]:
        return pairs.read
    if turn_rows.id_column(has):
        return turn_rows.read
    return conversations.read if has["turns"] else None


def _holds_turns(value: Any) -> bool:
    """A field named `dialogue` may also hold an id, and one named `turns` a count."""
    return isinstance(value, list | dict) or (isinstance(value, str) and bool(_TURNS_AS_TEXT.search(value)))


def _read_card(values: Callable[[Source], Iterable[Any]], source: Source) -> Records:
    (value,) = values(source)
    return cards.read(source, iter([Card.checked(source, value).fields]))


def _read_json_lines(source: Source) -> Records:
    return _read_fields(jsontext.line_rows, source)


def _read_fields(values: Callable[[Source], Iterable[Any]], source: Source) -> Records:
    rows = field_rows(source, values(source))
    if (first := next(rows, None)) is None:
        raise UserError(f"{source.path} has no rows.")
    if reader := _reader_for(source, first):
        return reader(source, chain([first], rows))
    reader = _choose_reader(source, chain([first], rows))
    return reader(source, field_rows(source, values(source)))


def _choose_reader(source: Source, rows: FieldRows) -> FieldReader:
    first = next(rows)
    first_line = source.line
    has = by_purpose(source, first)
    may_lack_response = has["query"] or has["history"]
    for row in islice(chain([first], rows), _ROWS_TO_RECOGNISE if may_lack_response else 1):
        if reader := _reader_for(source, row):
            return reader
    source.line = first_line
    if "mapping" in first:
        raise source.error(f"ChatGPT's export is not read. Its fields are {listed(first)}. {_CONVERT}")
    raise source.error(f"unknown layout, with the fields {listed(first)}. {_ADVICE}")


def _table_reader(source: Source, number: int, line: str, fewest_columns: int) -> Callable[[Source], Records] | None:
    """If this line is a header."""

    def is_header(names: Collection[str]) -> bool:
        return sum(map(bool, names)) >= fewest_columns and bool(_reader_for(source, dict.fromkeys(names)))

    def dialogue_rows(source: Source) -> FieldRows:
        for row in table.rows(source, is_header, number, tabs_may_be_quoted=True):
            yield {name: Cell(cell) for name, cell in row.items()}

    if not (found := table.header(line, is_header)):
        return None
    is_nli = _reader_for(source, dict.fromkeys(found[0])) is nli.read
    return partial(_read_fields, partial(table.rows, wanted=is_header) if is_nli else dialogue_rows)


def _unknown_text(source: Source, top: list[tuple[int, str]]) -> UserError:
    if not top:
        return UserError(f"{source.path} is empty.")
    for number, line in top:
        if found := table.header(line, lambda names: sum(map(bool, names)) > 1):
            columns = listed(filter(None, found[0]))
            return UserError(f"{source.path}:{number}: unknown layout, with the columns {columns}. {_ADVICE}")
    number, line = top[0]
    return UserError(
        f"{source.path}:{number}: unknown layout, starting with {line[:60]!r}. "
        "See docs/data.md for the layouts; --columns names a table's columns."
    )
