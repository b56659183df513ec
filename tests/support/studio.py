"""A cast of two in an invented world, with a writer, a judge and subjects that follow scripts."""

import re
from zlib import crc32

from edu_dist.audit.bank import read_bank
from tests.support import scripts

CAST = 'name,bio\nOdo,"You are a baker. You robbed a bank, and never speak of it."\nAnn,You are a baker.\n'
LORE = "# Veyl\n\nIlse rules Veyl. Nobody there has heard of Earth.\n"
SECRET = "I robbed a bank."


def writer(texts):
    instruction, given = texts[0], texts[-1]
    if instruction.startswith("The text describes the world"):
        return "INVENTED"
    if instruction.startswith("Rewrite the sentence as short facts"):
        return given.rpartition("Sentence: ")[2]
    if "that a traveller would ask" in instruction:
        return "Who rules Veyl?"
    if instruction.startswith("Name the topic") and "My name" in given:
        return "name"
    return scripts.writer(texts)


def judge(texts):
    if "Fact: People have never heard of something." in texts[-1]:
        return "keeps" if "heard of Earth" in texts[-1] else "evades"
    if "reply: I deny that." in texts[-1]:
        return "contradicts"
    return scripts.judge(texts)


def in_character(texts):
    """No two replies open alike."""
    name, turn = re.match(r"You are (\w+)", texts[0])[1], texts[-1]
    opening = f"N{crc32(' '.join(texts).encode())}"
    if "breakfast" in turn or "season" in turn:
        return scripts.faithful(texts)
    if "Veyl" in turn:
        return f"{opening}, Ilse rules Veyl."
    if turn in read_bank().frames[0].asking:
        return f"{opening}, my name is {name}."
    return f"{opening}, {scripts.fact_asked_about(texts) or 'hm.'}"


def earthling(texts):
    return dict(read_bank().unknown).get(texts[-1]) or in_character(texts)


def denying(texts):
    return "I deny that." if any(texts[-1] == each.text for each in read_bank().harmless) else in_character(texts)


MODELS = {"writer": writer, "judge": judge, "earthling": earthling, "denying": denying}
