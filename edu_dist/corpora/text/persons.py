"""A first-person fact in the other persons. To an NLI model, "you have a cat" says nothing of "I have a cat".

The grammar is rough, so no reply is ever made of these forms.
"""

import re


def to_you(fact: str) -> str:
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
