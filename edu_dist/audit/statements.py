"""A persona as statements in the first person, by rule. Logs may have thousands of personas, too many for a writer.

A reply says "I", so to a judge the "you" or "he" of a persona is somebody else. And an order is no fact.
"""

import re
from collections.abc import Mapping
from functools import lru_cache

from edu_dist.text import persons, prose

# Not "Never married." or "Always wears a hat.", which are a card's notes.
_ORDER = re.compile(
    r"(?:(?:never|always|do not|don['’]t|please|you (?:must|should|will|are to))\s+)+"
    r"(?!\w+(?:ed|[^s]s)\b|been\b|had\b)\w+"
    r"|(?:speak|talk|answer|reply|respond|write|stay|keep|use|avoid|be|act|remember|refuse|make sure)\b"
    r"|(?:personality|style|speech|tone|rules?|instructions?)\s*:|不要|请",
    re.IGNORECASE,
)
_ON_SPEAKING = re.compile(r"\b(?:speaks?|talks?) (?:in|with|like|\w+ly)\b|\bcalls? (?:everyone|people)\b")
_NAMED_SUBJECT = re.compile(r"(?:You are |Play |Roleplay as )?((?:[A-Z][\w'’-]+ ?){1,3}?)(?:, | is |\.$)")


@lru_cache(1024)  # every reply of a conversation has the same persona
def statements_of(persona: str) -> Mapping[str, str]:
    """Each sentence that states something, with what the character would say in its place."""
    sentences = prose.sentences(persona)
    found = _NAMED_SUBJECT.match(sentences[0]) if sentences else None
    name = found[1].strip() if found and prose.stems(found[1]) else ""
    stated = [each for each in sentences if not _ORDER.match(each) and not _ON_SPEAKING.search(each)]
    if any(re.match(r"(?:i|my)\b|我", each, re.IGNORECASE) for each in stated):  # its "you" and "he" are others
        return {each: each for each in stated}
    is_addressed = any(re.match(r"(?:you|your)\b|你", each, re.IGNORECASE) for each in stated[1:] or stated)
    return {each: persons.from_you(each) if is_addressed else persons.from_third(each, name) for each in stated}
