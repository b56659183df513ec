"""A character card's fields, of versions 1 to 3 or of text-generation-webui, and the prompt that they make."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from edu_dist.corpora.characters.additions import Additions, Note
from edu_dist.corpora.characters.lorebook import DEFAULT_DEPTH, Lorebook, count, read_lorebook, role_of
from edu_dist.corpora.characters.own_text import own_text, own_text_of_card
from edu_dist.corpora.containers.source import Source, listed
from edu_dist.corpora.containers.tally import IDENTIFIER, filled
from edu_dist.corpora.fields import macros
from edu_dist.corpora.fields.placeholders import CHARACTER
from edu_dist.corpora.fields.turns import Turn
from edu_dist.corpora.records import ASSISTANT, USER

_PERSONA_FIELDS = ("system_prompt", "description", "personality", "scenario", "character_book")
_OTHER_FIELDS = (
    *("name", "nickname", "alternate_greetings", "post_history_instructions", "extensions"),
    *("creator", "creator_notes", "character_version", "tags", "avatar"),
)
_TEXT_GENERATION_WEBUI = {
    "char_name": "name",
    "char_persona": "description",
    "context": "description",
    "world_scenario": "scenario",
    "char_greeting": "first_mes",
    "greeting": "first_mes",
    "example_dialogue": "mes_example",
}
_START = re.compile(r"<start>", re.IGNORECASE)


def is_card(names: Collection[str]) -> bool:
    """By fields that nothing else has."""
    marks = ({"first_mes"}, {"mes_example"}, {"char_greeting"}, {"spec", "data"}, {"name", "context", "greeting"})
    return any(mark <= {*names} for mark in marks)


@dataclass
class Card:
    """Its texts have their macros filled in, except `{{user}}`, and `{{char}}` if the card has no name."""

    source: Source
    fields: dict[str, Any]

    @classmethod
    def of(cls, source: Source, value: Any) -> "Card":
        row = source.mapping(value, "a character card")
        data = source.structured(row.get("data"), "data")
        row = source.mapping(data, "'data'") if isinstance(data, dict) else row
        renamed = {ours: row[theirs] for theirs, ours in _TEXT_GENERATION_WEBUI.items() if filled(row.get(theirs))}
        return cls(
            source, renamed | {name: value for name, value in row.items() if filled(value) or name not in renamed}
        )

    @classmethod
    def checked(cls, source: Source, value: Any) -> "Card":
        """For a file that may be anything. A `description` alone makes no card: many files have one."""
        card = cls.of(source, value)
        if not card.fields.keys() & set(_PERSONA_FIELDS):
            raise source.error(f"this is no character card: it has none of {', '.join(_PERSONA_FIELDS)}.")
        known = {*_PERSONA_FIELDS, *_OTHER_FIELDS, *_TEXT_GENERATION_WEBUI, *_TEXT_GENERATION_WEBUI.values()}
        unknown = [name for name in card.fields if name not in known and not IDENTIFIER.search(name)]
        if unknown and not is_card(source.mapping(value, "a character card")):
            raise source.error(
                f"this is no character card, and {listed(unknown)} would not be read. "
                "Put all that describes the character in 'description', or in a file of plain text."
            )
        return card

    @cached_property
    def name(self) -> str:
        return self._written("nickname") or self._written("name")

    def persona(self) -> str:
        """The system message: the fields in the specification's order, among the lorebook's constant entries."""
        parts = [self._text("system_prompt"), *self._description(), self._labelled("scenario"), *self._book.after]
        return self._introduced(parts)

    def own_text(self) -> str:
        # Constant entries stand apart, so that dialogue at the description's end does not run on into them.
        description = "\n\n".join([*self._description(), *self._book.after])
        own = own_text_of_card(self.name, description, self._labelled("scenario"))
        return self._introduced([own_text(self._text("system_prompt")), re.sub(r"\n{2,}", "\n", own)])

    def additions(self) -> Additions:
        return Additions(
            lore=tuple(self._book.lore),
            token_budget=self._book.token_budget,
            recursive=self._book.recursive,
            depth_prompt=self._depth_prompt(),
            post_history=self._text("post_history_instructions"),
        )

    def greetings(self) -> list[str]:
        others = self.source.texts(self.fields.get("alternate_greetings") or [], "'alternate_greetings'")
        return list(filter(None, [self._text("first_mes"), *map(self._expanded, others)]))

    def examples(self) -> Iterator[list[Turn]]:
        for example in filter(str.strip, _START.split(self._text("mes_example"))):
            yield self._turns(example)

    @cached_property
    def _book(self) -> Lorebook:
        return read_lorebook(self.source, self.fields.get("character_book"), self._expanded)

    def _description(self) -> list[str]:
        return [*self._book.before, self._text("description"), self._labelled("personality")]

    def _introduced(self, parts: list[str]) -> str:
        text = "\n".join(filter(None, parts))
        return f"You are {self.name}.\n{text}" if self.name and text else text

    def _depth_prompt(self) -> Note | None:
        """SillyTavern calls it the character's note."""
        extensions = self.source.structured(self.fields.get("extensions") or {}, "extensions")
        value = self.source.mapping(extensions, "'extensions'").get("depth_prompt") or {}
        note = self.source.mapping({"prompt": value} if isinstance(value, str) else value, "'depth_prompt'")
        text = self._expanded(self.source.text(note.get("prompt") or "", "'depth_prompt'"))
        if not text:
            return None
        depth = count(self.source, note.get("depth"), "depth")
        return Note(text=text, depth=DEFAULT_DEPTH if depth is None else depth, role=role_of(note.get("role")))

    def _turns(self, example: str) -> list[Turn]:
        """Only the two speakers' marks begin a turn, so a reply keeps its paragraphs and its other colons."""
        own = "|".join(map(re.escape, filter(None, ["{{char}}", self.name, self._written("name")])))
        mark = rf"^[ \t]*(?:({own})|\{{\{{(?:user|random_user_\d+)\}}\}}|you|user) ?[:：]"
        above, *parts = re.split(mark, example, flags=re.IGNORECASE | re.MULTILINE)
        self.source.skip("above the first turn", len(above.strip().splitlines()), "line")
        return [
            Turn(text.strip(), ASSISTANT if is_own else USER)
            for is_own, text in zip(parts[::2], parts[1::2], strict=True)
        ]

    def _labelled(self, field: str) -> str:
        text = self._text(field)
        return text and f"{field.capitalize()}: {text}"

    def _text(self, field: str) -> str:
        return self._expanded(self._written(field))

    def _written(self, field: str) -> str:
        return self.source.text(self.fields.get(field) or "", repr(field))

    def _expanded(self, text: str) -> str:
        text = macros.expanded(macros.with_modern_placeholders(text.replace("\r\n", "\n"))).strip()
        return CHARACTER.sub(lambda _: self.name, text) if self.name else text
