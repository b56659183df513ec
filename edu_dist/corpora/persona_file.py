"""A persona as its writer keeps it: a text, a file of text, a character card or a Modelfile."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from edu_dist.common.errors import UserError
from edu_dist.corpora.characters import modelfile
from edu_dist.corpora.characters.additions import Additions
from edu_dist.corpora.characters.card import Card
from edu_dist.corpora.characters.file_names import existing_file, names_a_file
from edu_dist.corpora.characters.own_text import own_text
from edu_dist.corpora.containers import charx, picture, yamltext
from edu_dist.corpora.containers.source import Options, Source
from edu_dist.corpora.examples import Example
from edu_dist.corpora.fields import macros, placeholders
from edu_dist.corpora.fields.turns import Turn
from edu_dist.corpora.records import ASSISTANT, Message
from edu_dist.text import prose

__all__ = ["Additions", "Persona", "names_a_file", "of_card", "read_persona", "read_persona_text", "with_additions"]

MAX_PERSONA_CHARS = 20_000
MAX_FILE_BYTES = picture.MAX_BYTES
_JSON = re.compile(r'\s*(?:\[\s*)*(?:\{\s*["}]|\[\s*(?:"[^"\n]*"\s*[,\]]|[\d\s.,]*\]\s*$))')


@dataclass(frozen=True)
class Persona:
    text: str  # the system message, with a lorebook's constant entries
    own_text: str  # only what is said of the character, to draw facts from
    name: str = ""  # where the file has a field for it
    greeting: str = ""
    examples: tuple[tuple[Message, ...], ...] = ()  # conversations, with no system message
    additions: Additions = field(default_factory=Additions)
    other_greetings: tuple[str, ...] = ()


def read_persona(given: str, encoding: str = "utf-8") -> Persona:
    """`given` is a file's name, or else the text itself."""
    if names_a_file(given):
        where, persona = given, _of_file(Source(existing_file(given), Options(encoding)))
    else:
        where, persona = "--persona", _of_text(given.encode(errors="replace").decode())
    if not prose.words(persona.text):
        raise UserError(f"{where}: the persona is empty.")
    if placeholders.CHARACTER.search(repr(persona)):
        raise UserError(f"{where}: nothing says who {{{{char}}}} is. Write the name in its place.")
    return persona


def read_persona_text(given: str, encoding: str = "utf-8") -> str:
    return read_persona(given, encoding).text


def with_additions(example: Example, additions: Additions) -> Example:
    """For a chat model. The example's `persona` stays as it is, so a judge takes no instruction for a fact."""
    if not additions:
        return example
    *prompt, response = example.conversation()
    return example._replace(messages=[*additions.applied(prompt), response])


def _of_file(source: Source) -> Persona:
    if charx.recognises(source):
        return of_card(source, next(charx.rows(source)))
    if source.path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{source.path} is larger than {MAX_FILE_BYTES >> 20} MiB, the limit for a persona.")
    for container in (picture, yamltext):
        if container.recognises(source):
            return of_card(source, next(container.rows(source)))

    with source.opened() as stream:
        source.line = 1
        text = source.checked(stream.read(MAX_FILE_BYTES))
    if source.path.suffix.lower() in (".json", ".jsonl") or _JSON.match(text[:4096]):
        return _of_json(source, text)
    if modelfile.recognises(source, text):
        system, turns = modelfile.read(source, text)
        return _of_text(system, str(source.path), [turns])
    return _of_text(text, str(source.path))


def _of_json(source: Source, text: str) -> Persona:
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            raise UserError(f"{source.path} is no character card: it holds several JSON values.") from None
        raise UserError(f"{source.path}:{error.lineno}: not valid JSON: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise UserError(f"{source.path}: its JSON is nested too deeply, or a number is too long.") from None
    if isinstance(value, dict):
        return of_card(source, value)
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise source.error("this JSON is no character card, and no list of sentences.")
    return _of_text("\n".join(source.texts(value, "a persona's sentence")), str(source.path))


def _of_text(text: str, where: str = "--persona", examples: Iterable[Sequence[Turn]] = ()) -> Persona:
    _check_length(text, where)
    text = macros.expanded(text).strip()
    return Persona(_described(text), _described(own_text(text)), examples=_conversations(examples))


def of_card(source: Source, value: Any) -> Persona:
    card = Card.checked(source, value)
    text = card.persona()
    _check_length(text, str(source.path))
    greeting, *other_greetings = map(_spoken, card.greetings() or [""])
    return Persona(
        text=_described(text),
        own_text=_described(card.own_text()),
        name=card.name,
        greeting=greeting,
        examples=_conversations(card.examples()),
        additions=card.additions().rewritten(_described),
        other_greetings=tuple(other_greetings),
    )


def _check_length(text: str, where: str) -> None:
    if len(text) > MAX_PERSONA_CHARS:
        raise UserError(f"{where}: the persona has more than {MAX_PERSONA_CHARS:,} characters, the limit.")


def _conversations(examples: Iterable[Sequence[Turn]]) -> tuple[tuple[Message, ...], ...]:
    """Those in which the character speaks."""
    conversations = (tuple(_message(turn) for turn in turns if turn.text) for turns in examples)
    return tuple(messages for messages in conversations if any(message.learned for message in messages))


def _message(turn: Turn) -> Message:
    is_own = turn.speaker == ASSISTANT
    return Message(turn.speaker, _spoken(turn.text), speaker=int(is_own), learned=is_own)


def _described(text: str) -> str:
    return placeholders.USER.sub("the user", text)


def _spoken(text: str) -> str:
    """Nobody says "Morning, the user"."""
    return placeholders.USER.sub(placeholders.UNNAMED_USER, text)
