"""Character cards, of versions 1 to 3: a persona, greetings, and examples of conversation."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.fields.personas import Persona, Personas
from edu_dist.corpora.fields.placeholders import CHARACTER
from edu_dist.corpora.fields.replies import build_dialogue
from edu_dist.corpora.fields.turns import Turn
from edu_dist.corpora.records import ASSISTANT, USER, Dialogue, FieldRows

# The fields that the specification puts in the prompt, in their order there, each with its label.
PROMPT_FIELDS = {
    "system_prompt": "",
    "description": "",
    "personality": "Personality: ",
    "scenario": "Scenario: ",
    "post_history_instructions": "",
}
# Those that would reach a prompt, and are not read. The others, such as the creator's notes, never do.
_UNUSED = ("character_book", "group_only_greetings")
_TEXT_GENERATION_WEBUI = {
    "char_name": "name",
    "char_persona": "description",
    "world_scenario": "scenario",
    "char_greeting": "first_mes",
    "example_dialogue": "mes_example",
}
_START = re.compile(r"<start>", re.IGNORECASE)
_OLD_PLACEHOLDERS = re.compile(r"<(user)>|<bot>|<char>", re.IGNORECASE)


def recognises(names: Collection[str]) -> bool:
    return any(name in names for name in ("first_mes", "mes_example", "char_greeting")) or {"spec", "data"} <= {*names}


@dataclass
class Card:
    source: Source
    fields: dict[str, Any]

    @classmethod
    def of(cls, source: Source, value: Any) -> "Card":
        row = source.mapping(value, "a character card")
        data = source.structured(row.get("data"), "data")
        row = source.mapping(data, "'data'") if isinstance(data, dict) else row
        return cls(
            source, {ours: row[theirs] for theirs, ours in _TEXT_GENERATION_WEBUI.items() if theirs in row} | row
        )

    @property
    def name(self) -> str:
        return self.text("nickname") or self.text("name")

    def text(self, field: str) -> str:
        return _modern(self.source.text(self.fields.get(field) or "", repr(field)))

    def persona(self) -> str:
        """`{{user}}` is still in it, and so is `{{char}}` if the card has no name."""
        texts = {field: self.text(field).replace("{{original}}", "").strip() for field in PROMPT_FIELDS}
        parts = [PROMPT_FIELDS[field] + text for field, text in texts.items() if text]
        if not self.name or not parts:
            return "\n".join(parts)
        return CHARACTER.sub(lambda _: self.name, "\n".join([f"You are {self.name}.", *parts]))

    def conversations(self) -> Iterator[list[Turn]]:
        others = self.source.texts(self.fields.get("alternate_greetings") or [], "'alternate_greetings'")
        for greeting in filter(None, [self.text("first_mes"), *map(_modern, others)]):
            yield [Turn(greeting, ASSISTANT)]
        for example in filter(str.strip, _START.split(self.text("mes_example"))):
            yield self._turns(example)

    def _turns(self, example: str) -> list[Turn]:
        """Only the two speakers' marks begin a turn, so a reply keeps its paragraphs and its other colons."""
        own = "|".join(map(re.escape, filter(None, ["{{char}}", self.name, self.text("name")])))
        mark = rf"^[ \t]*(?:({own})|\{{\{{(?:user|random_user_\d+)\}}\}}|you|user) ?[:：]"
        above, *parts = re.split(mark, example, flags=re.IGNORECASE | re.MULTILINE)
        self.source.skip("above the first turn", len(above.strip().splitlines()), "line")
        return [
            Turn(text.strip(), ASSISTANT if is_own else USER)
            for is_own, text in zip(parts[::2], parts[1::2], strict=True)
        ]


def read(source: Source, rows: FieldRows) -> Iterator[Dialogue]:
    for row in rows:
        card = Card.of(source, row)
        source.check_unused({name: card.fields.get(name) for name in _UNUSED}, used=())
        conversations = list(card.conversations())
        if not conversations:
            source.skip("with no greeting and no example; `edu-dist teach` needs neither", noun="card")
        for turns in conversations:
            dialogue = build_dialogue(source, turns, Personas(Persona.of_text(card.persona()), character=card.name))
            if dialogue.has_replies:
                yield dialogue


def _modern(text: str) -> str:
    return _OLD_PLACEHOLDERS.sub(lambda found: "{{user}}" if found[1] else "{{char}}", text.replace("\r\n", "\n"))
