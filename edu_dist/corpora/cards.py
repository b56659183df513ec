"""A persona as its writer keeps it: a text, a file of text, or a character card in JSON or PNG (versions 1 to 3)."""

import base64
import json
import re
from pathlib import Path
from typing import Any

from edu_dist.common.errors import UserError, first_line
from edu_dist.corpora import prose
from edu_dist.corpora.source import Options, Source

MAX_PERSONA_CHARS = 20_000
MAX_FILE_BYTES = 32 << 20  # a card's picture takes most of it
# The fields that a card's specification puts in the prompt, in their order there.
_PROMPT_FIELDS = ("system_prompt", "description", "personality", "scenario")
_CHARACTER = re.compile(r"\{\{char\}\}|<bot>|<char>", re.IGNORECASE)
_USER = re.compile(r"\{\{user\}\}|<user>", re.IGNORECASE)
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
    if _CHARACTER.search(text):
        raise UserError(f"{where}: nothing says who {{{{char}}}} is. Write the name in its place.")
    return _USER.sub("the user", text).strip()


def _is_file(name: str) -> bool:
    return len(name.encode(errors="replace")) < 255 and "\0" not in name and Path(name).is_file()


def _read_file(source: Source) -> str:
    if source.path.is_file() and source.path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{source.path} is larger than {MAX_FILE_BYTES >> 20} MiB, the limit for a persona.")
    suffix = source.path.suffix.lower()
    if suffix == ".png":
        return _card_text(source, _embedded_card(source.path))
    with source.opened() as stream:
        text = source.checked(stream.read(MAX_FILE_BYTES))
    if suffix != ".json" and not re.match(r'\s*\{\s*"', text):
        return text
    try:
        return _card_text(source, json.loads(text))
    except json.JSONDecodeError as error:
        raise UserError(f"{source.path}:{error.lineno}: not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise UserError(f"{source.path}: its JSON is nested too deeply.") from None


def _embedded_card(path: Path) -> Any:
    from PIL import Image

    try:
        with Image.open(path, formats=["PNG"]) as picture:
            chunks = {name.lower(): text for name, text in picture.text.items()}  # type: ignore[attr-defined]
        return json.loads(base64.b64decode(chunks.get("ccv3") or chunks["chara"]))
    except KeyError:
        raise UserError(f"{path} is a picture with no character card in it.") from None
    except (OSError, ValueError, SyntaxError, RecursionError, Image.DecompressionBombError) as error:
        raise UserError(f"{path} is no character card: {first_line(error)}.") from None


def _card_text(source: Source, value: Any) -> str:
    source.line = 1
    if isinstance(value, list):
        return "\n".join(source.texts(value, "a persona's sentence"))
    card = source.mapping(value, "a character card")
    card = source.mapping(card["data"], "'data'") if isinstance(card.get("data"), dict) else card
    if not card.keys() & set(_PROMPT_FIELDS):
        raise source.error(f"this is no character card: it has none of {', '.join(_PROMPT_FIELDS)}.")
    texts = {field: source.text(card.get(field) or "", repr(field)) for field in _PROMPT_FIELDS}
    texts["system_prompt"] = texts["system_prompt"].replace("{{original}}", "").strip()
    labels = {"personality": "Personality: ", "scenario": "Scenario: "}
    parts = [labels.get(field, "") + text for field, text in texts.items() if text]
    name = source.text(card.get("nickname") or card.get("name") or "", "'name'")
    if not name or not parts:
        return "\n".join(parts)
    return _CHARACTER.sub(lambda _: name, "\n".join([f"You are {name}.", *parts]))
