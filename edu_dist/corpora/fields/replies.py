"""From turns to a `Dialogue`: each response with its persona."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile

from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.fields.names import ROLES, speaker_named
from edu_dist.corpora.fields.personas import NO_PERSONA, Persona, Personas, lines
from edu_dist.corpora.fields.placeholders import Cast, sole_name
from edu_dist.corpora.fields.responders import (
    NO_RESPONSE,
    give_speakers,
    mark_responses,
    remark_on_everybody,
    why_unanswered,
)
from edu_dist.corpora.fields.turns import Turn
from edu_dist.corpora.records import ASSISTANT, SYSTEM, TOOL, USER, Dialogue, Message

_REASONING = re.compile(r'(?:<think>.*?</think>|<details type="reasoning".*?</details>)\s*', re.DOTALL)


def build_dialogue(
    source: Source, turns: list[Turn], personas: Personas, rejection: str = "", alternatives: Sequence[Turn] = ()
) -> Dialogue:
    """With `rejection`, the last response is context only. What is not learned is counted, so there may be no reply.

    `alternatives` are other texts for the last response. They are cleaned in place as it is, and are not in the result.
    """
    chosen = speaker_named(source.options.responder)
    give_speakers(source, turns)
    spoken = [turn for turn in turns if not turn.is_of_tool and (turn.speaker != SYSTEM or chosen == SYSTEM)]
    speakers = list(dict.fromkeys(turn.speaker for turn in spoken))
    instructions = [turn.text for turn in turns if turn.speaker == SYSTEM and chosen != SYSTEM]
    lone_persona = "\n".join([personas.unowned.text, *instructions]).strip()
    # Beside a persona for each speaker, a system message is a scene, which they all get.
    is_scene = len(personas.owned) > 1 and ASSISTANT not in speakers
    responders = mark_responses(source, spoken, "" if is_scene else lone_persona, personas.character)
    responses = [turn for turn in spoken if turn.use == "response"]
    if not responses:
        source.skip(why_unanswered(source, turns, speakers))
        return Dialogue()
    responses[-1].rejected = responses[-1].rejected or rejection
    has_no_persona = not lone_persona and not personas.owned
    names_speakers = has_no_persona and source.options.names_speakers
    if has_no_persona and not names_speakers:
        remark_on_everybody(source, spoken, responders)
    for turn in alternatives:
        turn.speaker = responses[-1].speaker
    _drop_reasoning(source, [*spoken, *alternatives], responders)
    _fill_placeholders(source, [*turns, *alternatives], personas, responders)
    if len(speakers) > 2 or names_speakers:
        _name_group(spoken)

    own = personas.of_speakers(source, speakers, responders)
    numbers = _numbers(speakers)
    dialogue = Dialogue(_messages(source, turns, numbers, responders, personas.unowned, own), source.place)
    for speaker, number in numbers.items():
        if speaker in responders:
            _instruct(dialogue.messages, number, personas.unowned, own.get(speaker, NO_PERSONA))
    if len(spoken) < len(turns):
        after_tools = sum(message.learned for message in dialogue.messages) - len(dialogue.pairs)
        source.skip("after a tool's result, except for a chat model that reads the result", after_tools, "response")
    return dialogue


def _messages(
    source: Source,
    turns: list[Turn],
    numbers: Mapping[str, int],
    responders: Collection[str],
    unowned: Persona,
    own: Mapping[str, Persona],
) -> list[Message]:
    messages = []
    instructions: tuple[str, ...] = ()
    last_speaker = None
    instructed = [number for speaker, number in numbers.items() if speaker in responders]
    for turn in turns:
        if turn.is_of_tool:
            role = TOOL if turn.speaker == TOOL else ASSISTANT
            messages.append(Message(role, turn.text, instructed[0], name=turn.name, tool_fields=turn.tool_fields))
            continue
        if turn.speaker not in numbers:
            instructions += lines(turn.text)
            if turn.text:
                messages += [Message(SYSTEM, turn.text, number, name=turn.name) for number in instructed]
            continue

        learned = turn.use == "response" and _is_learned(source, turn)
        persona = NO_PERSONA
        if learned:
            persona = unowned.followed_by(Persona.of_sentences(instructions))
            persona = persona.followed_by(own.get(turn.speaker, NO_PERSONA))
        # An empty turn stays as an empty query, or the next speaker would seem to answer their own words.
        if turn.text or turn.speaker not in (ASSISTANT, last_speaker):
            role = ASSISTANT if turn.speaker in responders else USER
            number = numbers[turn.speaker]
            message = Message(role, turn.text, number, learned, persona.sentences, turn.name, turn.tool_fields)
            messages.append(message._replace(lookup=turn.lookup) if turn.lookup else message)
            last_speaker = turn.speaker
    return messages


def _instruct(messages: list[Message], speaker: int, before: Persona, after: Persona) -> None:
    """Puts the personas of a row's fields into the speaker's opening system message, before and after its own text."""
    instructions = [message for message in messages if message.role == SYSTEM and message.speaker == speaker]
    if not instructions:
        persona = before.followed_by(after)
        if persona.text != "\n".join(persona.sentences):  # otherwise the sentences say it all
            messages.insert(0, Message(SYSTEM, persona.text, speaker))
        return

    opening = list(takewhile(lambda message: message.role == SYSTEM, messages))
    opening = [message for message in opening if message.speaker == speaker]
    said = {line for message in opening for line in lines(message.text)}
    texts = before.without(said).text, after.without({*said, *before.sentences}).text
    if opening:
        first = opening[0]
        text = "\n".join(filter(None, [texts[0], first.text, texts[1]]))
        messages[messages.index(first)] = first._replace(text=text)
    elif any(texts):
        messages.insert(0, Message(SYSTEM, "\n".join(filter(None, texts)), speaker))


def _fill_placeholders(source: Source, turns: list[Turn], personas: Personas, responders: Collection[str]) -> None:
    texts = [personas.unowned.text, *(each.text for each in personas.owned.values()), *(turn.text for turn in turns)]
    if not any("{{" in text for text in texts):
        return
    spoken = [turn for turn in turns if turn.speaker != SYSTEM and not turn.is_of_tool]
    character = personas.character or sole_name([turn for turn in spoken if turn.speaker in responders])
    user = personas.user or sole_name([turn for turn in spoken if turn.speaker not in responders])
    cast = Cast(source, character, user)
    personas.rewrite(cast.filled)
    for turn in turns:
        turn.text = cast.filled(turn.text)


def _drop_reasoning(source: Source, spoken: list[Turn], responders: Collection[str]) -> None:
    """It is not what the speaker said, so it is neither learned nor scored."""
    for turn in spoken:
        if turn.speaker in responders and (reasoning := _REASONING.match(turn.text)):
            turn.text = turn.text[reasoning.end() :]
            source.skip("of reasoning", noun="block")


def _name_group(spoken: list[Turn]) -> None:
    """With more than two speakers, a template's two roles cannot tell who says what."""
    for turn in spoken:
        if turn.speaker not in ROLES:
            turn.name = turn.name or turn.written_speaker


def _numbers(speakers: list[str]) -> dict[str, int]:
    """The user is 0 and the assistant 1, whoever opens."""
    roles = [USER, ASSISTANT] if ASSISTANT in speakers else []
    return {speaker: number for number, speaker in enumerate(dict.fromkeys([*roles, *speakers]))}


def _is_learned(source: Source, response: Turn) -> bool:
    if not response.text:
        source.skip(NO_RESPONSE)
    elif response.rejected:
        source.skip(response.rejected, noun="response")
    return bool(response.text and not response.rejected)
