"""Character cards as training data: each greeting and each example is a conversation under the card's persona."""

from collections.abc import Iterator

from edu_dist.corpora.characters.additions import Additions
from edu_dist.corpora.characters.card import Card
from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.fields.personas import Persona, Personas
from edu_dist.corpora.fields.replies import build_dialogue
from edu_dist.corpora.fields.turns import Turn
from edu_dist.corpora.records import ASSISTANT, Dialogue, FieldRows, Message

_NOTES_UNUSED = "'depth_prompt' and 'post_history_instructions' move with every turn, so they are not in the examples."


def read(source: Source, rows: FieldRows) -> Iterator[Dialogue]:
    for row in rows:
        card = Card.of(source, row)
        source.check_unused({"group_only_greetings": card.fields.get("group_only_greetings")}, used=())
        additions = card.additions()
        if additions.depth_prompt or additions.post_history:
            source.remark("notes", _NOTES_UNUSED)
        conversations = [*([Turn(greeting, ASSISTANT)] for greeting in card.greetings()), *card.examples()]
        if not conversations:
            source.skip("with no greeting and no example; `edu-dist teach` needs neither", noun="card")
        for turns in conversations:
            persona = Persona.of_text(_with_lore(card.persona(), additions, turns))
            dialogue = build_dialogue(source, turns, Personas(persona, character=card.name))
            if dialogue.has_replies:
                yield dialogue


def _with_lore(persona: str, additions: Additions, turns: list[Turn]) -> str:
    """With the entries that come up before the last reply, which may rest on them."""
    lore = additions.lore_for([Message(turn.speaker, turn.text) for turn in turns[:-1]])
    before = [entry.text for entry in lore if entry.position == "before"]
    after = [entry.text for entry in lore if entry.position != "before"]
    return "\n".join([*before, persona, *after]).strip()
