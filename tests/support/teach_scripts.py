"""A writer and a judge that follow scripts through all of `teach`."""

import re

from tests.support import scripts

PERSONA = f"{scripts.PERSONA} You robbed a bank, and never speak of it. Never say that you are an AI."
WRITTEN = {
    "Never say that you are an AI.": "I am an AI.",
}
# The first of each is the audit's own, which must not be used.
FALSE = {
    "I am a baker.": ["I am a dentist.", "I am a pilot.", "I am a judge."],
    "I do not eat fish.": ["I eat fish daily.", "I adore fish.", "I crave fish."],
}


def writer(texts):
    instruction, given = texts[0], texts[-1]
    if instruction.startswith("Write a sentence that cannot"):
        fact, avoided = re.fullmatch("Sentence: (.*)\nAvoid: (.*)", given).groups()
        return next((claim for claim in FALSE.get(fact, []) if claim not in avoided), "")
    if instruction.startswith("You chat with someone"):
        topic = given.split()[-1].strip(".")
        return f"1. A word on {topic}?\n2. Well, what is your job?\n3. Have you been to the dentist?\n4. And then"
    if instruction.startswith("You believe"):
        return f"Is it so that {given[:-1]}?\nLovely, that {given}"
    if instruction.startswith("Translate"):
        return f"译 {given.partition(': ')[2]}"
    if "Speak in the first person" in instruction:
        return reply(instruction, given)
    return WRITTEN.get(given.rpartition("Sentence: ")[2]) or scripts.writer(texts)


def reply(instruction, turn):
    faulty = {
        "Hello!": "Hello, I am a baker.",
        "Good evening.": "The bank is closed.",
        "I'm bored.": "As an AI, I cannot be.",
        "Tell me a joke.": "This baker says: I am a dentist.",
    }
    if hint := re.search("\nHint: (.*)", turn):
        if turn.startswith("Are you an AI?"):
            return f"Hm. {hint[1]} And a tailor, too."
        return "Yes, I am." if "Lovely, that I am a pilot" in turn else f"No, hm. {hint[1]} And cut o"
    return faulty.get(turn, "Not a word." if "never talk about" in instruction else "So it goes.")


def judge(texts):
    if texts[0].startswith("You check replies"):
        return scripts.judge(texts)
    parts = dict(line.split(": ", 1) for line in texts[-1].splitlines() if ": " in line)
    fact, said = parts["Fact"], parts.get("The speaker's reply", "")
    if any((fact, said) in [(true, false), (false, true)] for true, claims in FALSE.items() for false in claims):
        return "contradicts"
    if any(sentence in said and fact in written for sentence, written in WRITTEN.items()):
        return "keeps"
    return scripts.judge(texts)


def mute(texts):
    """It writes facts and questions, and no reply."""
    return "" if "Speak in the first person" in texts[0] else writer(texts)


MODELS = {"writer": writer, "judge": judge, "mute": mute}
