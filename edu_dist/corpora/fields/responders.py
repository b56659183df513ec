"""Whose turns are learned. Where a persona's owner would be a guess, the file is refused."""

import re
from collections.abc import Collection, Sequence

from edu_dist.corpora.containers.source import Source, listed
from edu_dist.corpora.fields.names import NARRATOR, ROLES, plain, speaker_named
from edu_dist.corpora.fields.turns import Turn
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER

NO_RESPONSE = "without a response"
_UNNAMED = ("first", "second")  # as `--responder` calls them
# How a persona says whose it is. Merely being named will not do: "You are talking to Pell."
_NAMING = (
    r"\b(?:you are|you['’]re|i am|i['’]m|(?:my|your) name is|call me|name:|character:|(?:act|acting|play|playing|"
    r"role-?play|role-?playing|respond|reply) as|you play|(?:role|part) of)\s+NAME(?![\w'’])|\bNAME['’]s persona\b|"
    r"(?:你是|我是|我叫|你叫|扮演)NAME(?!的)"
)
_FIRST_OR_SECOND_PERSON = re.compile(r"\b(?:you|your|i|my|me)\b|[你我]", re.IGNORECASE)


def give_speakers(source: Source, turns: Sequence[Turn]) -> None:
    """Two in turn, where none is named. `--responder` may also choose one of several names that share a role."""
    said = [turn for turn in turns if not turn.is_of_tool]
    unnamed = [turn for turn in said if not turn.speaker]
    if unnamed and any(turn.speaker not in ("", SYSTEM) for turn in said):
        _give_to_narrator(source, unnamed)
    else:
        for index, turn in enumerate(unnamed):
            turn.speaker = _UNNAMED[index % 2]

    chosen = speaker_named(source.options.responder)
    named = [turn for turn in said if chosen not in ROLES and turn.name and plain(turn.name) == chosen]
    if named and named != [turn for turn in said if turn.speaker == ASSISTANT]:
        for turn in named:
            turn.speaker, turn.written_speaker = chosen, turn.name


def _give_to_narrator(source: Source, turns: Sequence[Turn]) -> None:
    if not all(turn.has_speaker_field for turn in turns):
        raise source.error("some turns name their speaker, and some do not.")
    for turn in turns:
        turn.speaker, turn.written_speaker, turn.use = NARRATOR, "Narrator", "context"
    source.skip("with an empty speaker, kept as a narrator's context", len(turns), "turn")


def mark_responses(source: Source, spoken: Sequence[Turn], lone_persona: str, character: str) -> Collection[str]:
    """Decides the turns that the layout left to their speaker. Returns the speakers who respond.

    `lone_persona` is one that names no owner by its field, and `character` the row's name for the character.
    """
    if all(turn.use != "by speaker" for turn in spoken):
        return {turn.speaker for turn in spoken if turn.use == "response"}
    chosen = speaker_named(source.options.responder)
    responders = _responders(list(dict.fromkeys(turn.speaker for turn in spoken)), chosen)
    if len(responders) > 1:
        characters = [plain(name) for name in (character, source.options.character) if plain(name) in responders]
        responders = characters[:1] or (
            [_owner(source, spoken, responders, lone_persona)] if lone_persona else responders
        )
    for index, turn in enumerate(spoken):
        if turn.use == "by speaker" and turn.speaker in responders and (index or turn.speaker == ASSISTANT):
            turn.use = "response"
    if responders == [ASSISTANT] and chosen != ASSISTANT:
        strangers = sum(turn.speaker not in (USER, ASSISTANT, NARRATOR) for turn in spoken)
        source.skip("by neither the user nor the assistant, kept as context", strangers, "turn")
    return responders


def _responders(speakers: list[str], chosen: str) -> list[str]:
    if chosen in speakers:
        return [chosen]
    if ASSISTANT in speakers:
        return [ASSISTANT]
    if chosen and _UNNAMED[0] not in speakers:
        return []
    return [speaker for speaker in speakers if speaker not in (USER, NARRATOR)]


def _owner(source: Source, spoken: Sequence[Turn], speakers: Sequence[str], persona: str) -> str:
    if [turn.speaker for turn in spoken] == list(_UNNAMED):  # a query and its response
        return _UNNAMED[1]
    names = {turn.speaker: re.escape(turn.written_speaker) for turn in spoken if len(turn.written_speaker) > 1}
    names = {speaker: name for speaker, name in names.items() if speaker in speakers and not name.isdecimal()}
    owners = [each for each, name in names.items() if re.search(_NAMING.replace("NAME", name), persona, re.IGNORECASE)]
    if not owners and not _FIRST_OR_SECOND_PERSON.search(persona):  # it describes somebody
        mentioned = [each for each, name in names.items() if re.search(rf"\b{name}\b", persona, re.IGNORECASE)]
        owners = [each for each in mentioned if re.match(rf"{names[each]}[\s,:]", persona, re.IGNORECASE)]
        owners = owners if len(mentioned) == 1 else []
    if len(owners) != 1:
        raise source.error(
            f"nothing says whose the persona is. The speakers are {_listed(spoken, speakers)}. "
            "Name the one whose turns are to be learned, with --responder NAME."
        )
    return owners[0]


def remark_on_everybody(source: Source, spoken: Sequence[Turn], responders: Collection[str]) -> None:
    """For a conversation that has no persona."""
    if len(responders) > 1 and "everybody" not in source.tally.remarks:
        remark = f"there is no persona, and every speaker is learned, such as {_listed(spoken, responders)}."
        source.remark("everybody", f"{remark} To learn one alone, add --responder NAME.")


def _listed(spoken: Sequence[Turn], speakers: Collection[str]) -> str:
    return listed(dict.fromkeys(turn.written_speaker or turn.speaker for turn in spoken if turn.speaker in speakers))


def why_unanswered(source: Source, turns: Sequence[Turn], speakers: Sequence[str]) -> str:
    chosen = speaker_named(source.options.responder)
    if chosen and speakers and chosen not in speakers and _UNNAMED[0] not in speakers:
        return f"in which the --responder, {chosen}, does not speak"
    if speakers == [USER] and turns[-1].speaker == SYSTEM:
        return "in which only the system answers; to learn that, add --responder system"
    return NO_RESPONSE
