"""A persona as its writer keeps it: a text, a file of text, or a character card in JSON or PNG (versions 1 to 3)."""

import json
import re
from pathlib import Path
from typing import Any

from edu_dist.common.errors import UserError
from edu_dist.corpora.containers import picture
from edu_dist.corpora.containers.source import Options, Source
from edu_dist.corpora.fields import placeholders
from edu_dist.corpora.layouts.cards import PROMPT_FIELDS, Card
from edu_dist.text import prose

MAX_PERSONA_CHARS = 20_000
MAX_FILE_BYTES = picture.MAX_BYTES
_CARD_NAME = re.compile(r"\S+\.(txt|json|png)", re.IGNORECASE)
_FILE_NAME = re.compile(r"\S*/\S*|.*\.(txt|md|json|png)", re.IGNORECASE)


def read_persona_text(given: str, encoding: str = "utf-8") -> str:
    """`given` is a file's name, or else the text itself."""
    if _FILE_NAME.fullmatch(given) or _is_file(given):
        where, text = given, _read_file(Source(Path(given).expanduser(), Options(encoding)))
    else:
        where, text = "--persona", given.encode(errors="replace").decode()
    if not prose.words(text):
        raise UserError(f"{where}: the persona is empty.")
    if len(text) > MAX_PERSONA_CHARS:
        raise UserError(f"{where}: the persona has more than {MAX_PERSONA_CHARS:,} characters, the limit.")
    if placeholders.CHARACTER.search(text):
        raise UserError(f"{where}: nothing says who {{{{char}}}} is. Write the name in its place.")
    return placeholders.USER.sub("the user", text).strip()


def names_a_file(given: str) -> bool:
    """For a flag that mostly takes sentences, in which a slash is no sign of a file."""
    return _is_file(given) or bool(_CARD_NAME.fullmatch(given))


def _is_file(name: str) -> bool:
    return len(name.encode(errors="replace")) < 255 and "\0" not in name and Path(name).is_file()


def _read_file(source: Source) -> str:
    if source.path.is_file() and source.path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{source.path} is larger than {MAX_FILE_BYTES >> 20} MiB, the limit for a persona.")
    if picture.recognises(source):
        return _card_text(source, next(picture.rows(source)))
    with source.opened() as stream:
        source.line = 1
        text = source.checked(stream.read(MAX_FILE_BYTES))
    if source.path.suffix.lower() != ".json" and not re.match(r'\s*\{\s*"', text):
        return text
    try:
        return _card_text(source, json.loads(text))
    except json.JSONDecodeError as error:
        raise UserError(f"{source.path}:{error.lineno}: not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise UserError(f"{source.path}: its JSON is nested too deeply.") from None


def _card_text(source: Source, value: Any) -> str:
    source.line = 1
    if isinstance(value, list):
        return "\n".join(source.texts(value, "a persona's sentence"))
    card = Card.of(source, value)
    if not card.fields.keys() & PROMPT_FIELDS.keys():
        raise source.error(f"this is no character card: it has none of {', '.join(PROMPT_FIELDS)}.")
    return card.persona()
