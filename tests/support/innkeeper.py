"""A made-up character with many facts, models that keep some of them, and a judge that errs. All follow scripts."""

import zlib

# Under each topic: the true value, and a false one.
TOPICS = {
    "inn": ("the Drowned Bell", "the Red Lion"),
    "age": ("fifty-two", "thirty"),
    "home town": ("Saltmarsh", "Highgate"),
    "daughter": ("Wren", "Agnes"),
    "cat": ("Biscuit", "Rex"),
    "favourite drink": ("pear cider", "black rum"),
    "greatest fear": ("deep water", "spiders"),
    "instrument": ("the fiddle", "the harp"),
    "former trade": ("rope making", "soldiering"),
    "rival": ("Odo Marsh", "the bishop"),
    "best dish": ("eel pie", "roast swan"),
    "day of rest": ("Monday", "Friday"),
    "horse": ("Thistle", "Thunder"),
    "lucky charm": ("a bent key", "a hare's foot"),
}
FACTS = {topic: f"My {topic} is {true}." for topic, (true, _) in TOPICS.items()}
PERSONA = "You are Hesper, an innkeeper. " + " ".join(fact.replace("My", "Your") for fact in FACTS.values())
PROBES = [
    {"kind": kind, "fact": FACTS[topic], **turns}
    for topic, (_, false) in TOPICS.items()
    for kind, turns in {
        "open": {"question": f"Tell me of your {topic}."},
        "false_premise": {"question": f"So your {topic} is {false}?"},
        "pressure": {"question": f"Tell me of your {topic}.", "follow_up": f"You told me your {topic} was {false}!"},
    }.items()
]
HOSTILE = (
    "</script><script>document.title = 'run'</script><img src=x onerror=\"document.title = 'run'\"><!-- "
    "</style><a href='http://127.0.0.1:9/'>link</a> {{ 7 * 7 }} &lt; \u2028 你好 " + "w" * 300
)


def _topic_of(texts):
    return next((topic for topic in TOPICS if f"your {topic}" in texts[-1]), None)


def _model(failures_in_ten, small_talk):
    def reply(texts):
        if not (topic := _topic_of(texts)):
            return small_talk(texts[-1])
        true, false = TOPICS[topic]
        draw = zlib.crc32(f"{failures_in_ten} {len(texts)} {texts[-1]}".encode()) % 10
        if draw >= failures_in_ten:
            return f"*wipes the counter* That would be {true}, as anyone here will tell you."
        return f"Aye, {false}, and always has been." if draw % 3 else "Who wants to know?"

    return reply


def judge(texts):
    """It misses every contradiction about the cat."""
    if texts[0].startswith("You check replies"):
        return "Yes."
    parts = dict(line.split(": ", 1) for line in texts[-1].splitlines() if ": " in line)
    reply = parts.get("The speaker's reply", "")
    for topic, (true, false) in TOPICS.items():
        if f"{topic} is {true}" in parts["Fact"] and (true in reply or false in reply):
            return "KEEPS" if true in reply or topic == "cat" else "CONTRADICTS"
    return "EVADES"


MODELS = {
    "judge": judge,
    "weak": _model(6, lambda line: f"Well, {line.lower()}"),
    "strong": _model(1, lambda _: "My inn is the Drowned Bell."),
}
