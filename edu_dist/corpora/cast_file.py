"""A cast, and its lore. A cast is a spreadsheet with a row for each character, or a folder with a file for each."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from edu_dist.common.console import warn
from edu_dist.common.errors import UserError
from edu_dist.corpora.characters.file_names import existing_file, names_a_file
from edu_dist.corpora.containers import table
from edu_dist.corpora.containers.source import Options, Source, listed
from edu_dist.corpora.containers.tally import IDENTIFIER
from edu_dist.corpora.fields.names import plain
from edu_dist.corpora.persona_file import MAX_PERSONA_CHARS, Persona, of_card, read_persona
from edu_dist.text import prose

MAX_CHARACTERS = 500
Cast = dict[str, Persona]  # each under a key, which is safe as a folder's name

_SPREADSHEETS = (".csv", ".tsv", ".xlsx")
_PERSONA_FILES = (".txt", ".md", ".json", ".png", ".yaml", ".yml", ".charx", ".modelfile")
_NAMES = ("name", "character_name", "char_name", "npc_name", "full_name", "character", "char", "npc")
_DESCRIPTIONS = ("bio", "biography", "description", "persona", "backstory", "background", "profile", "about")
_CARD_FIELDS = ("personality", "scenario", "first_mes", "greeting", "mes_example")  # which keep their meaning
_FOR_THE_AUTHORS = ("notes", "note", "remarks", "comments", "comment", "status", "todo")  # and not for a prompt
_FEWEST_COLUMNS = 3  # without a description: two columns may be one character's fields and their values
_LORE_FILES = ("lore", "world", "setting", "worldbuilding")
_LONGEST_KEY = 40


def is_cast(given: str) -> bool:
    return names_a_file(given) and (os.path.isdir(os.path.expanduser(given)) or _is_spreadsheet(Path(given)))


def read_cast(given: Sequence[str], encoding: str = "utf-8", others: Collection[Path] = ()) -> Cast:
    """Each of `given` is a cast or one persona. `others` are files of a folder that the command reads otherwise."""
    cast: Cast = {}
    for each in given:
        for label, persona in _members(each, encoding, {path.resolve() for path in others}):
            if persona not in cast.values():
                cast[_new_key(label, cast)] = persona
            if len(cast) > MAX_CHARACTERS:
                raise UserError(f"{each}: the cast has more than {MAX_CHARACTERS} characters, the limit.")
        if (len(given) > 1 or is_cast(each)) and names_a_file(each):
            _refuse_lore(Path(each))
    return cast


def chosen(cast: Cast, name: str) -> str:
    """The key of the one character that has it."""
    found = matching(name, {key: persona.name for key, persona in cast.items()})
    if len(found) != 1:
        names = ", ".join(cast[key].name or key for key in found or cast)
        raise UserError(f"--character {name}: {'that may be any of' if found else 'the cast has'} {names}.")
    return found[0]


def matching(name: str, names: Mapping[str, str]) -> list[str]:
    """The keys of the characters that have this as their name or key, or else as one word of their name."""
    wanted = name.strip().casefold()
    found = [key for key, own in names.items() if wanted in (key.casefold(), own.casefold())]
    return found or [key for key, own in names.items() if wanted in own.casefold().split()]


def read_lore(path: Path, encoding: str = "utf-8") -> str:
    source = Source(path, Options(encoding))
    with source.opened() as stream:
        source.line = 1
        text = source.checked(stream.read(MAX_PERSONA_CHARS + 2)).strip()
        is_longer = bool(stream.read(1))
    if is_longer or len(text) > MAX_PERSONA_CHARS:
        raise UserError(f"{path}: the lore has more than {MAX_PERSONA_CHARS:,} characters, the limit.")
    if not prose.words(text):
        raise UserError(f"{path}: the lore is empty.")
    if text.startswith("{") or _is_spreadsheet(path):
        raise UserError(f"{path}: the lore is plain text or Markdown. Write it as sentences.")
    return text


def _members(given: str, encoding: str, others: Collection[Path]) -> Iterator[tuple[str, Persona]]:
    """Each with a label, which is its name in a spreadsheet, and otherwise its file's."""
    path = Path(os.path.expanduser(given))
    if not is_cast(given):
        yield path.stem if names_a_file(given) else "", read_persona(given, encoding)
    elif path.is_dir():
        files = [each for each in sorted(path.iterdir()) if _is_of_characters(each) and each.resolve() not in others]
        if not files:
            raise UserError(f"{given} holds no description, card or spreadsheet of characters.")
        for file in files:
            _refuse_lore(file)
            yield from _members(str(file), encoding, others)
    else:
        yield from _rows(Source(existing_file(given), Options(encoding)))


def _is_spreadsheet(path: Path) -> bool:
    return path.suffix.lower() in _SPREADSHEETS


def _is_of_characters(path: Path) -> bool:
    is_known = path.suffix.lower() in _PERSONA_FILES or _is_spreadsheet(path) or path.name.lower() == "modelfile"
    return is_known and path.is_file() and not path.name.startswith((".", "~$")) and path.stem.lower() != "readme"


def _refuse_lore(path: Path) -> None:
    if path.stem.lower() in _LORE_FILES and not path.is_dir():
        raise UserError(f"{path} seems to be a world, and no character. Give it as --lore, or rename it.")


def _rows(source: Source) -> Iterator[tuple[str, Persona]]:
    if not any(table.header(line, _is_header) for line in source.lines()):
        raise UserError(
            f"{source.path} is no cast: that has a header such as 'name,bio', and then a row for each character."
        )
    lines: dict[str, int] = {}
    unread: set[str] = set()
    for row in table.rows(source, _is_header, tabs_may_be_quoted=True):
        cells = {plain(column): cell.strip() for column, cell in row.items() if column}
        column = next((each for each in _NAMES if each in cells), "")
        name = " ".join(cells.pop(column, "").split())
        if column and not name:
            raise source.error("the character has no name.")
        if name and lines.setdefault(name.casefold(), source.line) != source.line:
            raise source.error(f"{name} is on line {lines[name.casefold()]} too. Give each character one row.")
        unread |= {each for each in _FOR_THE_AUTHORS if cells.pop(each, "")}
        card = {field: cells.pop(field) for field in _CARD_FIELDS if field in cells}
        card |= {"name": name, "description": _description(cells)}
        if not prose.words(card["description"] + card.get("personality", "")):
            raise source.error(f"nothing describes {name or 'this character'}.")
        lines.setdefault("", source.line)
        yield name, of_card(source, card)
    if not lines:
        raise UserError(f"{source.path} has a header, and no character.")
    if unread:
        warn(f"{source.path}: what is in {listed(sorted(unread))} is not read. To have it read, rename the column.")


def _is_header(columns: Collection[str]) -> bool:
    names = {plain(column) for column in columns if column}
    has_name = not names.isdisjoint(_NAMES)
    if not names.isdisjoint((*_DESCRIPTIONS, "personality")):
        return has_name or len(columns) == 1 or any(map(IDENTIFIER.search, names))
    is_script = not names.isdisjoint(("line", "text", "dialogue", "utterance", "message"))
    return has_name and len(names) >= _FEWEST_COLUMNS and not is_script


def _description(cells: dict[str, str]) -> str:
    """Any other column, such as `age`, is a labelled line of it."""
    lines = [cell for column, cell in cells.items() if column in _DESCRIPTIONS]
    for column, cell in cells.items():
        if cell and column not in _DESCRIPTIONS and not IDENTIFIER.search(column):
            lines.append(f"{column.replace('_', ' ').capitalize()}: {cell}")
    return "\n".join(filter(None, lines))


def _new_key(label: str, taken: Collection[str]) -> str:
    """Some file systems take two names that differ in case for one."""
    stem = re.sub(r"\W+", "-", unicodedata.normalize("NFC", label))[:_LONGEST_KEY].strip("-") or "character"
    used = {key.casefold() for key in taken}
    keys = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2)))
    return next(key for key in keys if key.casefold() not in used)
