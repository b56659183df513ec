"""The user's own conversations, each under the character whose it is."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from edu_dist.character.records import Character
from edu_dist.common.console import say
from edu_dist.common.errors import UserError
from edu_dist.corpora import Dialogue
from edu_dist.corpora.cast_file import matching
from edu_dist.corpora.containers.source import listed
from edu_dist.corpora.persona_file import Persona
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message
from edu_dist.teach.conversations import Conversation, persona_of
from edu_dist.text import prose

NOBODY = ""  # the key of the conversations that are of no character of the cast


@dataclass
class OwnChats:
    dialogues: Sequence[Dialogue] = ()
    cards: Mapping[str, Persona] = field(default_factory=dict)  # whose example conversations count too

    def by_character(self, cast: Mapping[str, Character]) -> dict[str, list[Conversation]]:
        """Under the characters' keys, and `NOBODY`."""
        found: dict[str, list[Conversation]] = {key: [] for key in (*cast, NOBODY)}
        strangers: dict[str, None] = {}
        speakers = {message.name for each in self.dialogues for message in each.spoken if message.name}
        uses_their_names = any(_keys_of(speaker, cast) for speaker in speakers)
        for dialogue in self.dialogues:
            for key, conversation in _owned(dialogue, cast, uses_their_names):
                if key is None:
                    strangers[_speaker(conversation, dialogue)] = None
                else:
                    found[key].append(conversation)
        if strangers:
            say(f"--chats: these speakers are not of the cast, so their lines are context alone: {listed(strangers)}.")
        for key, card in self.cards.items():
            found[key] += [[Message(SYSTEM, card.text), *example] for example in card.examples]
        return found


def _owned(
    dialogue: Dialogue, cast: Mapping[str, Character], uses_their_names: bool
) -> Iterator[tuple[str | None, Conversation]]:
    """The conversation as each responder sees it, with that responder's key; or with None, if it is not learned."""
    has_one_responder = len({message.speaker for message in dialogue.messages if message.role == ASSISTANT}) == 1
    for view in (each.messages for each in dialogue.views()):
        if persona := persona_of(view):
            yield _key_of_persona(persona, cast), view
            continue
        speaker = _speaker(view, dialogue)
        key = _key_of(speaker, cast, dialogue.origin)
        may_be_anyone = not speaker or (has_one_responder and not uses_their_names)
        if may_be_anyone and len(cast) == 1:
            (key,) = cast
        if key:
            yield key, [Message(SYSTEM, cast[key].persona), *_without_needless_names(view)]
        else:
            yield None if speaker else NOBODY, view


def _speaker(view: Conversation, dialogue: Dialogue) -> str:
    """The responder's name, if the file has one."""
    number = next(message.speaker for message in view if message.learned)
    return next((message.name for message in dialogue.spoken if message.speaker == number), "")


def _keys_of(speaker: str, cast: Mapping[str, Character]) -> list[str]:
    return matching(speaker, {key: each.name for key, each in cast.items()})


def _key_of(speaker: str, cast: Mapping[str, Character], origin: str) -> str | None:
    found = _keys_of(speaker, cast) if speaker else []
    if len(found) > 1:
        names = ", ".join(cast[key].name or key for key in found)
        raise UserError(f"{origin}: the speaker {speaker!r} may be any of {names}. Write the whole name.")
    return found[0] if found else None


def _key_of_persona(persona: str, cast: Mapping[str, Character]) -> str:
    """It is a character's own, or names that character alone."""
    found = [key for key, each in cast.items() if each.persona == persona.strip()]
    words = set(prose.words(persona))
    found = found or [key for key, each in cast.items() if each.name and set(prose.words(each.name)) <= words]
    return found[0] if len(found) == 1 else NOBODY


def _without_needless_names(view: Conversation) -> Conversation:
    """In a real chat, the user has none."""
    is_group = len({message.name for message in view if message.role == USER}) > 1
    return view if is_group else [message._replace(name="") for message in view]
