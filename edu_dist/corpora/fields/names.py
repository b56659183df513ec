"""The names that dialogue files give their fields and speakers."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.containers.tally import filled
from edu_dist.corpora.records import ASSISTANT, SYSTEM, TOOL, USER

# What a field is for, and its spellings. Where a row has several, the first that is filled in counts.
FIELDS = {
    "turns": "messages conversations conversation dialogue dialog turns utterances best_generated_conversation",
    "speaker": "role from speaker speakers speaker_id speaker_idx agent_id author sender id",
    "text": "content value text utterance message parts",
    "persona": "persona personas personality your_persona",
    "system": "system system_prompt system_message",
    "history": "history",
    "query": "query prompt instruction question input context user human",
    "response": "response completion output answer reply assistant bot target",
    "chosen": "chosen chosen_response response_chosen chosen_messages",
    "rejected": "rejected rejected_response response_rejected rejected_messages",
    "candidates": "candidates",
    "conversation_id": "conversation_id conv_id dialogue_id dialog_id session_id chat_id thread_id",
    "order": "turn turn_id turn_idx turn_index turn_number utterance_id utterance_idx",
    "weight": "weight",
    "label": "label kto_tag",
    "learned": "loss train training trainable loss_weight loss_mask",
    "masked": "masked",
    "is_user": "is_user is_human",
    "is_bot": "is_bot is_assistant",
    "character_name": "character_name char_name bot_name",
    "user_name": "user_name",
}
PURPOSES = {name: purpose for purpose, names in FIELDS.items() for name in names.split()}
# A script's columns. These words have other uses, so they count only in a table that cannot be read without them.
_OF_A_SCRIPT = {"conversation_id": "scene scene_id", "speaker": "character npc", "text": "line"}

_ROLES = {
    USER: "user usr human prompter {{user}}",
    ASSISTANT: "assistant gpt chatgpt bot chatbot model ai {{char}}",
    SYSTEM: "system developer",
    TOOL: "tool tool_call tool_result tool_response function function_call function_response observation ipython",
}
ROLES = {name: role for role, names in _ROLES.items() for name in names.split()}
NARRATOR = "(narrator)"  # who says a turn whose speaker was left empty, among turns that have one

_TRUTHS = dict.fromkeys(["true", "yes", "1", "1.0"], True) | dict.fromkeys(["false", "no", "0", "0.0"], False)
_GAPS = re.compile(r"[\s_-]+")
_PLACE = re.compile(r"(?:.*\D)?(\d{1,3})#?|(?:.*_)?([a-z])")


@lru_cache(1024)
def plain(name: str) -> str:
    """`User 1` and `user-1` are both `user_1`."""
    return _GAPS.sub("_", name.lower()).strip("_")


def speaker_named(name: str) -> str:
    """A role under its usual name, and any other name as `plain` writes it."""
    return ROLES.get(plain(name), plain(name))


def places(speakers: Iterable[str]) -> dict[str, int]:
    """For names such as `speaker_2` or `b`, their places, counted from 0. Empty unless each has its own."""
    found = {}
    for speaker in speakers:
        if not (match := _PLACE.fullmatch(speaker)):
            return {}
        found[speaker] = int(match[1]) if match[1] else ord(match[2]) - ord("a") + 1
    if len(set(found.values())) < len(found):
        return {}
    first = 0 if 0 in found.values() else 1
    return {speaker: number - first for speaker, number in found.items()}


def truth(value: Any) -> bool | None:
    """In any container's spelling. None if it is neither true nor false."""
    return _TRUTHS.get(str(value).strip().lower())


def by_purpose(source: Source, names: Iterable[str]) -> Mapping[str, tuple[str, ...]]:
    return _by_purpose(tuple(names), source.options.fields)


@lru_cache(256)
def _by_purpose(names: tuple[str, ...], given: tuple[tuple[str, str], ...]) -> dict[str, tuple[str, ...]]:
    """`--columns` is meant for the files that have those columns; others in the same command keep their usual ones."""
    spelled = {plain(name): name for name in names}
    chosen = [(purpose, spelled[plain(name)]) for purpose, name in given if plain(name) in spelled]
    taken = {name for _, name in chosen}
    found = {}
    for purpose, spellings in FIELDS.items():
        usual = [spelled[each] for each in spellings.split() if each in spelled and spelled[each] not in taken]
        found[purpose] = tuple([name for wanted, name in chosen if wanted == purpose] or usual)
    return _as_script(found, {spelling: name for spelling, name in spelled.items() if name not in taken}) or found


def _as_script(found: dict[str, tuple[str, ...]], spelled: Mapping[str, str]) -> dict[str, tuple[str, ...]] | None:
    has_id = found["conversation_id"] or "id" in found["speaker"][1:]
    if found["response"] or found["turns"] or (found["text"] and has_id):
        return None
    columns = {}
    for purpose, spellings in _OF_A_SCRIPT.items():
        usual = tuple(name for name in found[purpose] if name != "id")
        columns[purpose] = usual or tuple(spelled[each] for each in spellings.split() if each in spelled)
    return found | columns if all(columns.values()) else None


class Fields:
    """A row or a turn, read by purpose. It remembers which of its fields were taken."""

    def __init__(self, source: Source, row: dict[str, Any]) -> None:
        self.source = source
        self.row = row
        self.names = by_purpose(source, row)
        self.used: set[str] = set()

    def filled(self, purpose: str) -> list[str]:
        return [name for name in self.names[purpose] if filled(self.row[name])]

    def take(self, name: str) -> Any:
        self.used.add(name)
        return self.row[name]

    def first(self, purpose: str) -> tuple[str, Any]:
        """The name and value of the field for this purpose. The value is None if none is filled in."""
        names = self.filled(purpose)
        return (names[0], self.take(names[0])) if names else (purpose, None)

    def flag(self, purpose: str) -> bool | None:
        """Takes the fields that say true or false. One that says anything else, such as a weight of 0.5, is unused."""
        said = {name: truth(self.row[name]) for name in self.names[purpose]}
        self.used.update(name for name, value in said.items() if value is not None)
        return False if False in said.values() else True if True in said.values() else None

    def is_off(self, purpose: str) -> bool:
        return self.flag(purpose) is False

    def text(self, purpose: str) -> str:
        name, value = self.first(purpose)
        return "" if value is None else self.source.text(value, repr(name))

    def warn_of_unused(self, prefix: str = "", is_turn: bool = False) -> None:
        self.source.check_unused(self.row, self.used, prefix, is_turn)
