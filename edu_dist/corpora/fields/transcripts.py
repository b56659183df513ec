"""Turns that are written as text: lines such as `Ann: hello`, or DailyDialog's `__eou__`."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.fields.names import ROLES, places, speaker_named
from edu_dist.corpora.fields.turns import Turn, are_speakers
from edu_dist.corpora.records import ASSISTANT, USER

END_OF_TURN = re.compile("__eou__", re.IGNORECASE)
# Up to three words and a colon, perhaps in Markdown's bold.
_PREFIX = re.compile(r"[\s*]*((?:[^\W\d]|[#{])[\w#.'{}-]*(?: [\w#.'-]+){0,2})\** ?(:\**|：)")
# Words that head a line of a reply, and name nobody.
_HEADING = re.compile(
    r"(?:first|second|third|fourth|fifth|last|final)(?:ly)?|next|then|also|p\.?s\.?|(?:step|option|tip|note|example|"
    r"warning|summary|ingredient|pro|con|edit|update|reason|result|total|day)s?(?:_\w{1,3})?|https?"
)


def read_transcript(source: Source, text: str, name: str, known: Collection[str] = ()) -> list[Turn]:
    """A line without a speaker continues the turn before it. `known` are speakers that the row names elsewhere."""
    if END_OF_TURN.search(text):
        return ended_turns(text)
    lines = list(filter(str.strip, text.splitlines()))
    found = _prefixed(lines)
    speakers = _speakers([turn.speaker for turn in found if turn], {*known, speaker_named(source.options.responder)})
    turns: list[Turn] = []
    for line, turn in zip(lines, found, strict=True):
        if turn and turn.speaker in speakers:
            turns.append(turn)
        elif turns:
            turns[-1].text = f"{turns[-1].text}\n{line.strip()}".strip()
            if turn:
                remark = f"'{turn.written_speaker}:' and the like are read as text of the turn before, not as speakers."
                source.remark("headings", f"{remark} To settle who speaks, write the turns as a list.")
        else:
            source.skip("above the first turn", noun="line")
    if not turns:
        raise source.error(f"{name!r} must be a list of turns, or lines such as 'Ann: hello'.")
    return turns


def line_speakers(lines: Sequence[str]) -> list[str]:
    """Whom each line begins with, or else the empty text."""
    return [turn.speaker if turn and not _HEADING.fullmatch(turn.speaker) else "" for turn in _prefixed(lines)]


def _speakers(prefixes: Sequence[str], known: Collection[str]) -> set[str]:
    """Roles, the first two names, and any other that is numbered like those, or speaks more than once."""
    speakers = {name for name in prefixes if name in ROLES or name in known or name == "narrator"}
    if {USER, ASSISTANT} <= speakers:
        return speakers
    counts = Counter(name for name in prefixes if not _HEADING.fullmatch(name))
    first_two = [name for name in counts if ROLES.get(name, USER) in (USER, ASSISTANT)][:2]
    others = (name for name, count in counts.items() if count > 1 or places([*first_two, name]))
    return speakers | {*first_two, *others}


def ended_turns(text: str) -> list[Turn]:
    """DailyDialog's, with `__eou__` after each."""
    return padded_turns(END_OF_TURN.split(text))


def padded_turns(texts: list[str]) -> list[Turn]:
    """Empty texts at either end are padding, not turns."""
    spoken = [index for index, text in enumerate(texts) if text.strip()]
    return [Turn(text.strip()) for text in texts[spoken[0] : spoken[-1] + 1]] if spoken else []


def without_prefixes(turns: list[Turn]) -> list[Turn]:
    """Where each text starts with its speaker, as in `A: hello`."""
    if not turns or any(turn.speaker for turn in turns) or not _PREFIX.match(turns[0].text):
        return turns
    named = [turn for turn in _prefixed([turn.text for turn in turns]) if turn]
    if len(named) < len(turns) or not are_speakers([turn.speaker for turn in named]):
        return turns
    for turn, original in zip(named, turns, strict=True):
        turn.rejected = original.rejected
    return named


def _prefixed(lines: Sequence[str]) -> list[Turn | None]:
    """The colon of `at 7:30` has no space after it. Only a role, or a name that has one elsewhere, may do without."""
    matches = [_PREFIX.match(line) for line in lines]
    spaced = (each for each in matches if each and (each[2] == "：" or not each.string[each.end() :][:1].strip()))
    names = {*ROLES, *(speaker_named(each[1]) for each in spaced)}
    return [
        Turn(each.string[each.end() :].strip(), speaker_named(each[1]), written_speaker=each[1])
        if each and speaker_named(each[1]) in names
        else None
        for each in matches
    ]
