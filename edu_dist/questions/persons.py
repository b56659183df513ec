"""An English sentence in the first person, spelled out, and as the partner would say it."""

import re

AUXILIARIES = ("am", "is", "are", "was", "were", "do", "does", "did", "can", "could", "will", "would", "should")
_ADVERBS = "really also still just always often usually currently recently never sometimes mostly only absolutely now"
ADVERBS = _ADVERBS.split()

# Some corpora have a space where the apostrophe was.
_CONTRACTIONS = {
    r"\bcan(?:[' ]?|no)t\b": "can not",
    r"\bwon[' ]t\b": "will not",
    r"\b(do|does|did|is|are|was|were|have|has|had|could|would|should) ?n[' ]?t\b": r"\1 not",
    r"\b(i)[' ]?m\b": r"\1 am",
    r"\b(you)[' ]re\b": r"\1 are",
    r"\b(i|you)[' ]ve\b": r"\1 have",
    r"\b(i|you|he|she)[' ]ll\b": r"\1 will",
    r"\b(i|you|he|she)[' ]d\b": r"\1 would",
    r"\b(he|she)'s\b": r"\1 is",
}
_TO_SECOND = {"i": "you", "me": "you", "my": "your", "mine": "yours", "myself": "yourself", "am": "are"}
_TO_SECOND |= {"we": "you", "our": "your"}


def spelled_out(text: str) -> str:
    text = text.replace("’", "'")
    for contraction, words in _CONTRACTIONS.items():
        text = re.sub(contraction, words, text, flags=re.IGNORECASE)
    return text


def in_second_person(text: str) -> str:
    text = re.sub(r"\bi was\b", "you were", text, flags=re.IGNORECASE)
    return re.sub(r"[A-Za-z]+", lambda word: _TO_SECOND.get(word[0].lower(), word[0]), text)
