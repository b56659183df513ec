"""A row's personas, and whose each is."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.containers.tally import IDENTIFIER, filled
from edu_dist.corpora.fields.names import NARRATOR, Fields, places, plain, speaker_named
from edu_dist.corpora.records import ASSISTANT

# `user 1 personas`, `persona_b`, `bot_persona`: the rest of the name says whose it is.
_OWNED = re.compile(r"(.+?)_?persona(?:s|lity)?|persona(?:s|lity)?(?:_|(?=\d))(.+)")


@dataclass(frozen=True)
class Persona:
    sentences: tuple[str, ...] = ()  # as the papers' models and referees read it
    text: str = ""  # as it was written, for a chat model

    @classmethod
    def of_text(cls, text: str) -> "Persona":
        return cls(lines(text), text)

    @classmethod
    def of_sentences(cls, sentences: Iterable[str]) -> "Persona":
        kept = tuple(filter(None, sentences))
        return cls(kept, "\n".join(kept))

    def __bool__(self) -> bool:
        return bool(self.sentences)

    def without(self, known: Collection[str]) -> "Persona":
        """Files often give the same sentences twice, as a field and as a system message."""
        new = [sentence for sentence in self.sentences if sentence not in known]
        return self if len(new) == len(self.sentences) else Persona.of_sentences(new)

    def followed_by(self, other: "Persona") -> "Persona":
        if not (self and other):
            return self or other
        other = other.without(self.sentences)
        return Persona(self.sentences + other.sentences, f"{self.text}\n{other.text}".rstrip())


NO_PERSONA = Persona()


@dataclass
class Personas:
    unowned: Persona = NO_PERSONA  # the responder's
    owned: dict[str, Persona] = field(default_factory=dict)  # under a speaker's name, or a number or letter
    field_names: dict[str, str] = field(default_factory=dict)  # where each of `owned` was written
    # The names that the row has for them.
    character: str = ""
    user: str = ""

    def rewrite(self, change: Callable[[str], str]) -> None:
        def rewritten(persona: Persona) -> Persona:
            return Persona(tuple(filter(None, map(change, persona.sentences))), change(persona.text))

        self.unowned = rewritten(self.unowned)
        self.owned = {owner: rewritten(each) for owner, each in self.owned.items()}

    def add_unowned(self, persona: Persona) -> None:
        self.unowned = self.unowned.followed_by(persona)

    def add(self, owner: str, persona: Persona, field_name: str) -> None:
        self.owned[owner] = self.owned.get(owner, NO_PERSONA).followed_by(persona)
        self.field_names[owner] = field_name

    def of_speakers(self, source: Source, speakers: Sequence[str], responders: Collection[str]) -> dict[str, Persona]:
        """`speakers` are in order of first speaking. A field that gives no responder a persona is warned of."""
        if not self.owned:
            return {}
        speakers = [speaker for speaker in speakers if speaker != NARRATOR]
        owners = {speaker: owner for speaker, owner in self._owners(speakers).items() if speaker in responders}
        if ASSISTANT in self.owned and len(responders) == 1 and not owners:  # under another name, or none
            owners = dict.fromkeys(responders, ASSISTANT)
        used = {self.field_names[owner] for owner in owners.values()}
        source.note_unused(name for owner, name in self.field_names.items() if name not in used and self.owned[owner])
        return {speaker: self.owned[owner] for speaker, owner in owners.items()}

    def _owners(self, speakers: Sequence[str]) -> dict[str, str]:
        by_name = {speaker: speaker for speaker in speakers if speaker in self.owned}
        owner_places = places(owner for owner in self.owned if places([owner]))
        if owner_places.keys() <= by_name.keys():
            return by_name
        numbered = {place: owner for owner, place in owner_places.items()}
        speaker_places = places(speakers) or {speaker: place for place, speaker in enumerate(speakers)}
        return {speaker: numbered[place] for speaker, place in speaker_places.items() if place in numbered}


def read_personas(fields: Fields, split_lines: bool = True) -> Personas:
    source = fields.source
    personas = Personas(character=fields.text("character_name"), user=fields.text("user_name"))
    for name in fields.filled("system"):
        personas.add_unowned(read_persona(source, _parts_as_texts(fields.take(name)), name))
    for name in fields.filled("persona"):
        value = source.structured(fields.take(name), name)
        if isinstance(value, dict):
            for owner, each in value.items():
                personas.add(speaker_named(str(owner)), read_persona(source, each, name), name)
        elif isinstance(value, list) and any(isinstance(each, list) for each in value):
            for number, each in enumerate(value, 1):
                personas.add(f"place_{number}", read_persona(source, each, name), name)
        else:
            listed = value if split_lines or isinstance(value, list) else [value]
            personas.add_unowned(read_persona(source, listed, name))
    for name, value in fields.row.items():
        owner = None if name in fields.used or name in fields.names["persona"] else _owner(name)
        if owner and _is_one_persona(source.list_in(value) or value):
            personas.add(owner, read_persona(source, fields.take(name), name), name)
    return personas


def read_persona(source: Source, value: Any, name: str) -> Persona:
    """A list of sentences, or a text with one on each line."""
    if not filled(value):
        return NO_PERSONA
    value = source.structured(value, name)
    if isinstance(value, list):
        return Persona.of_sentences(source.texts(value, repr(name)))
    return Persona.of_text(source.text(value, repr(name)))


def lines(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.splitlines())))


def _parts_as_texts(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in value):
        return "\n".join(part["text"] for part in value)
    return value


def _is_one_persona(value: Any) -> bool:
    return all(isinstance(item, str) for item in (value if isinstance(value, list) else [value]))


def _owner(field_name: str) -> str | None:
    if "persona" not in field_name or IDENTIFIER.search(field_name):
        return None
    match = _OWNED.fullmatch(plain(field_name))
    return speaker_named(match[1] or match[2]) if match else None
