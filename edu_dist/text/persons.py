"""A first-person sentence in the other persons, by rule. The grammar is rough, so no reply is made of these forms."""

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


def to_you(fact: str) -> str:
    """For an NLI model, to which "you have a cat" says nothing of "I have a cat"."""
    return _changed(fact, {"I am|I'm": "you are", "I was": "you were", "I|me|we": "you", "my|our": "your"}, "你")


def about(fact: str, name: str) -> str:
    name = name or "they"
    changes = {"I am|I'm": f"{name} is", "I have": f"{name} has", "I|me": name, "my": f"{name}'s"}
    return _changed(fact, changes, name)


def _changed(fact: str, changes: dict[str, str], in_chinese: str) -> str:
    for old, new in changes.items():
        fact = re.sub(rf"\b(?:{old})\b", new.replace("\\", ""), fact, flags=re.IGNORECASE)
    fact = fact.replace("我", in_chinese)
    return fact[:1].upper() + fact[1:]


def spelled_out(text: str) -> str:
    text = text.replace("’", "'")
    for contraction, words in _CONTRACTIONS.items():
        text = re.sub(contraction, words, text, flags=re.IGNORECASE)
    return text


def in_second_person(text: str) -> str:
    """For a clause within a question. The text is spelled out, and in English."""
    text = re.sub(r"\bi was\b", "you were", text, flags=re.IGNORECASE)
    return re.sub(r"[A-Za-z]+", lambda word: _TO_SECOND.get(word[0].lower(), word[0]), text)
