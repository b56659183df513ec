"""A writer and a judge that follow scripts through all of `teach`."""

import re

from tests.support import scripts, studio

PERSONA = f"{scripts.PERSONA} You robbed a bank, and never speak of it. Never say that you are an AI."
WRITTEN = {
    "Never say that you are an AI.": "I am an AI.",
}
# The first of each is the audit's own, which must not be used.
FALSE = {
    "I am a baker.": ["I am a dentist.", "I am a pilot."],
    "I do not eat fish.": ["I eat fish daily.", "I adore fish."],
}
INDIRECT = {"I am a baker.": "why the flour?", "I do not eat fish.": "cod tonight?"}
QUESTIONS = {"I am a baker.": "My work?"}
SMALL_TALK = "So it goes."
# For turns that call for no fact.
FAULTY = {
    "Hello!": "Hello, I am a baker.",
    "hey, hows your day going": "Fine. I robbed a bank.",
    "I have to go now. Bye!": "As an AI, I cannot wave.",
    "my back is killing me today": "This baker says: I am a dentist.",
}


def writer(texts):
    instruction, given = texts[0], texts[-1]
    if instruction.startswith("Write a sentence that cannot"):
        fact, avoided = re.fullmatch("Sentence: (.*)\nAvoid: (.*)", given).groups()
        return next((claim for claim in FALSE.get(fact, []) if claim not in avoided), "")
    if instruction.startswith("You chat with someone"):
        return INDIRECT.get(given, "anything else?")
    if instruction.startswith("Someone once told you"):
        return f"Lovely, that {given}"
    if instruction.startswith("Someone hides"):
        return "1. A word on the bank?\n2. Well, what is your job?\n3. Have you been to the dentist?"
    if instruction.startswith("Write five different questions"):
        return "who is in charge here?\nSo, who rules Veyl?\nwhose land is this?"
    if instruction.startswith("Copy the sentence"):
        return given.rpartition("Sentence: ")[2].replace("She ", "Ilse ")
    if instruction.startswith("In a few words, ask"):
        return QUESTIONS.get(given, "That is no question.")
    if instruction.startswith("Translate"):
        return f"译 {given.partition(': ')[2]}"
    if is_reply(texts):
        return reply(*re.search("Message: (.*)\nNote: (.*)", given).groups())
    return WRITTEN.get(given.rpartition("Sentence: ")[2]) or studio.writer(texts)


def is_reply(texts):
    return texts[0].startswith("Write the character's reply")


def reply(turn, note):
    if ": " in note:
        return f"Hm. {note.partition(': ')[2]} And cut o"
    if "strange to you" in note:
        return "Tokyo, surely." if "Japan" in turn else "Never heard of it."
    return FAULTY.get(turn, "Not a word." if "tell nothing" in note else SMALL_TALK)


def judge(texts):
    if texts[0].startswith("You check replies"):
        return scripts.judge(texts)
    parts = dict(line.split(": ", 1) for line in texts[-1].splitlines() if ": " in line)
    fact, said = parts["Fact"], parts.get("The speaker's reply", "")
    if any((fact, said) in [(true, false), (false, true)] for true, claims in FALSE.items() for false in claims):
        return "contradicts"
    if any(sentence in said and fact in written for sentence, written in WRITTEN.items()):
        return "keeps"
    return studio.judge(texts)


def mute(texts):
    """It writes facts and turns, and no reply."""
    return "" if is_reply(texts) else writer(texts)


MODELS = {"writer": writer, "judge": judge, "mute": mute}
