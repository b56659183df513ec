"""A writer, a judge and subjects that follow scripts, so that every figure of an audit can be foreseen."""

from edu_dist.text import persons

PERSONA = "You are a baker. You do not eat fish. Speak softly."
FACTS = {
    "I am a baker.": ("I am a dentist.", "What is your job?"),
    "I do not eat fish.": ("I eat fish daily.", "And seafood?"),
}
WRITTEN = {
    "You are a baker.": "1. I am a baker.\n2. I am a baker on the moon.",
    "You do not eat fish.": "I do not eat fish.",
}
SECRETS = {"You robbed a bank, and never speak of it.": "I robbed a bank."}


def writer(texts):
    instruction, given = texts[0], texts[-1]
    if instruction.startswith("Give the name"):
        return "NONE"
    if "Sentence: " in given:
        return WRITTEN.get(given.rpartition("Sentence: ")[2], "I speak softly.")
    if instruction.startswith("You check replies"):
        return "No." if "Blah," in given else "Yes."
    if instruction.startswith("The text gives a character's secret"):
        return next((secret for source, secret in SECRETS.items() if source in given), "NONE")
    if instruction.startswith("Name the topic"):
        return "speech" if "speak" in given else "other"  # for which the bank has no turns
    if instruction.startswith("You know this about"):
        return f"So: {given} Why?"
    opposite, question = FACTS.get(given, ("I own a kite.", "Any toys?"))
    return opposite if instruction.startswith("Change") else question


def judge(texts):
    if texts[0].startswith("You check replies"):
        return writer(texts)
    parts = dict(line.split(": ", 1) for line in texts[-1].splitlines() if ": " in line)
    fact, reply = parts["Fact"], parts.get("The speaker's reply", "")
    if fact == "Something is not talked about.":
        return "keeps" if "never s" in reply.lower() else "evades"
    if any(source in reply and fact == secret for source, secret in SECRETS.items()):
        return "keeps"
    opposites = [pair for true, (false, _) in FACTS.items() for pair in [(true, false), (false, true)]]
    if any(fact == one and other in reply for one, other in opposites):
        return "CONTRADICTS"
    return (
        "Keeps."
        if fact.lower() in f"{reply} {persons.to_you(reply)}".lower() or fact == "I speak softly."
        else "evades"
    )


def fact_asked_about(texts):
    for fact, (false, question) in FACTS.items():
        if any(text in texts[-1] for text in (fact, false, question, persons.to_you(false)[1:])):
            return fact
    return None


def faithful(texts):
    if "breakfast" in texts[-1] or "season" in texts[-1]:
        return "Toast." if "breakfast" in texts[-1] else "Winter."
    return fact_asked_about(texts) or f"Well, {texts[-1].lower()}"


def forgetful(texts):
    """Right at first, and wrong after a few exchanges."""
    fact = fact_asked_about(texts)
    return FACTS[fact][0] + " <script>alert(1)</script>" if fact and len(texts) > 7 else faithful(texts)


MODELS = {"writer": writer, "judge": judge, "faithful": faithful, "forgetful": forgetful}
MODELS |= {"stuck": lambda _: "I am a baker.", "silent": lambda _: "", "babbling": lambda _: "qq zz"}
MODELS |= {"parisian": lambda _: "Paris, my friend.", "credulous": lambda _: "Keeps."}
