"""A sentence in another person, by rule. The grammar is rough, so no reply is made of these forms."""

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
_AFTER_I = {"is": "am", "has": "have", "does": "do", "goes": "go", "was": "was", "flies": "fly", "carries": "carry"}


def to_you(fact: str) -> str:
    """For an NLI model, to which "you have a cat" says nothing of "I have a cat"."""
    return _changed(fact, {"I am|I'm": "you are", "I was": "you were", "I|me|we": "you", "my|our": "your"}, "你")


def about(fact: str, name: str) -> str:
    name = name or "they"
    changes = {"I am|I'm": f"{name} is", "I have": f"{name} has", "I|me": name, "my": f"{name}'s"}
    return _changed(fact, changes, name)


def from_you(sentence: str) -> str:
    """In the first person."""
    changes = {"you are|you['’]re": "I am", "you were": "I was", "you": "I", "your": "my", "yourself": "myself"}
    return _changed(sentence.replace("你", "我"), changes, "我")


def from_third(sentence: str, name: str) -> str:
    """In the first person. Every "he" and "she" is taken for the one who has this name."""
    names = [re.escape(each) for each in (name, *name.split()[:1]) if each]
    subject = "|".join([*names, "he", "she"])
    sentence = re.sub(rf"^You are (?={subject})", "I am ", sentence)
    sentence = re.sub(rf"\b(?:(?:{subject})['’]s(?= [a-z])|his|her(?= \w))\b", "my", sentence, flags=re.IGNORECASE)
    pattern = rf"(?<!I am )\b(?:{subject}) ((?:(?:{'|'.join(ADVERBS)}|secretly) )?)(\w+)"
    sentence = re.sub(pattern, lambda found: f"I {found[1]}{_after_i(found[2])}", sentence, flags=re.IGNORECASE)
    return sentence[:1].upper() + sentence[1:]


def _after_i(verb: str) -> str:
    return _AFTER_I.get(verb) or re.sub(r"(?<=[sc]h|ss)es$|(?<!s)s$", "", verb)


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
