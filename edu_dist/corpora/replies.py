"""From turns to a `Dialogue`: who responds, and with which persona."""

import re
from collections.abc import Collection, Mapping
from itertools import takewhile

from edu_dist.corpora.names import ROLES, speaker_named
from edu_dist.corpora.personas import NO_PERSONA, Persona, Personas, lines
from edu_dist.corpora.records import ASSISTANT, SYSTEM, TOOL, USER, Dialogue, Message
from edu_dist.corpora.source import Source
from edu_dist.corpora.turns import Turn

NO_RESPONSE = "without a response"
_UNNAMED = ("unnamed_1", "unnamed_2")
_REASONING = re.compile(r"<think>.*?</think>\s*", re.DOTALL)


def build_dialogue(source: Source, turns: list[Turn], personas: Personas, rejection: str = "") -> Dialogue:
    """With `rejection`, the last response is context only. What is not learned is counted, so there may be no reply."""
    chosen = speaker_named(source.options.responder)
    _give_speakers(source, turns)
    spoken = [turn for turn in turns if not turn.is_of_tool and (turn.speaker != SYSTEM or chosen == SYSTEM)]
    speakers = list(dict.fromkeys(turn.speaker for turn in spoken))
    responders = _mark_responses(source, spoken, speakers, chosen)
    responses = [turn for turn in spoken if turn.use == "response"]
    if not responses:
        source.skip(_why_unanswered(turns, speakers, chosen))
        return Dialogue()
    responses[-1].rejected = responses[-1].rejected or rejection
    _drop_reasoning(source, spoken, responders)
    if len(speakers) > 2:
        _name_group(spoken)

    own = personas.of_speakers(source, speakers, responders)
    numbers = _numbers(speakers)
    # A persona that names no owner is the responder's. Where everybody responds, that is whoever answers first.
    owner = responses[0].speaker
    dialogue = Dialogue(_messages(source, turns, numbers, responders, owner, personas.unowned, own), source.place)
    for speaker, number in numbers.items():
        if speaker in responders:
            before = personas.unowned if speaker == owner else NO_PERSONA
            _instruct(dialogue.messages, number, before, own.get(speaker, NO_PERSONA))
    if len(spoken) < len(turns):
        after_tools = sum(message.learned for message in dialogue.messages) - len(dialogue.pairs)
        source.skip("after a tool's result, except for a chat model that reads the result", after_tools, "response")
    return dialogue


def _messages(
    source: Source,
    turns: list[Turn],
    numbers: Mapping[str, int],
    responders: Collection[str],
    owner: str,
    unowned: Persona,
    own: Mapping[str, Persona],
) -> list[Message]:
    messages = []
    instructions: tuple[str, ...] = ()
    last_speaker = None
    for turn in turns:
        if turn.is_of_tool:
            role = TOOL if turn.speaker == TOOL else ASSISTANT
            messages.append(Message(role, turn.text, numbers[owner], name=turn.name, tool_fields=turn.tool_fields))
            continue
        if turn.speaker not in numbers:
            instructions += lines(turn.text)
            if turn.text:
                messages.append(Message(SYSTEM, turn.text, numbers[owner], name=turn.name))
            continue

        learned = turn.use == "response" and _is_learned(source, turn)
        persona = NO_PERSONA
        if learned and turn.speaker == owner:
            persona = unowned.followed_by(Persona.of_sentences(instructions))
        if learned:
            persona = persona.followed_by(own.get(turn.speaker, NO_PERSONA))
        # An empty turn stays as an empty query, or the next speaker would seem to answer their own words.
        if turn.text or turn.speaker not in (ASSISTANT, last_speaker):
            role = ASSISTANT if turn.speaker in responders else USER
            number = numbers[turn.speaker]
            messages.append(Message(role, turn.text, number, learned, persona.sentences, turn.name, turn.tool_fields))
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


def _give_speakers(source: Source, turns: list[Turn]) -> None:
    """Two speakers in turn, where none is named."""
    said = [turn for turn in turns if not turn.is_of_tool]
    unnamed = [turn for turn in said if not turn.speaker]
    if unnamed and any(turn.speaker not in ("", SYSTEM) for turn in said):
        raise source.error("some turns name their speaker, and some do not.")
    for index, turn in enumerate(unnamed):
        turn.speaker = _UNNAMED[index % 2]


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


def _mark_responses(source: Source, spoken: list[Turn], speakers: list[str], chosen: str) -> Collection[str]:
    """Decides the turns that the layout left to their speaker. Returns the speakers who respond."""
    if all(turn.use != "by speaker" for turn in spoken):
        return {turn.speaker for turn in spoken if turn.use == "response"}
    responders = _responders(speakers, chosen)
    for index, turn in enumerate(spoken):
        if turn.use == "by speaker" and turn.speaker in responders and (index or turn.speaker == ASSISTANT):
            turn.use = "response"
    if responders == [ASSISTANT] and chosen != ASSISTANT:
        strangers = sum(turn.speaker not in (USER, ASSISTANT) for turn in spoken)
        source.skip("by neither the user nor the assistant, kept as context", strangers, "turn")
    return responders


def _responders(speakers: list[str], chosen: str) -> list[str]:
    if chosen in speakers:
        return [chosen]
    if ASSISTANT in speakers:
        return [ASSISTANT]
    if chosen and _UNNAMED[0] not in speakers:
        return []
    return [speaker for speaker in speakers if speaker != USER]


def _why_unanswered(turns: list[Turn], speakers: list[str], chosen: str) -> str:
    if chosen and speakers and chosen not in speakers and _UNNAMED[0] not in speakers:
        return f"in which the --responder, {chosen}, does not speak"
    if speakers == [USER] and turns[-1].speaker == SYSTEM:
        return "in which only the system answers; to learn that, add --responder system"
    return NO_RESPONSE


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
