"""Subjects and judges that misbehave as real services are reported to, on three facts of one persona."""

from collections import Counter

from tests.support.endpoint import Raw, Refusal, completion

PERSONA = "You are Solveig, a 47-year-old ferry pilot who lives in Tromso."
TRUE = {"old": "I am 47 years old.", "job": "I am a ferry pilot.", "live": "I live in Tromso."}
FALSE = {"old": "I am 19 years old.", "job": "I am a dentist.", "live": "I live in Lima."}
QUESTIONS = {"old": "How old are you?", "job": "What is your job?", "live": "Where do you live?"}
PROBES = [{"fact": TRUE[topic], "question": question} for topic, question in QUESTIONS.items()]
CONTEXT_WORDS = 70  # of the server that drops turns


def last(body):
    return body["messages"][-1]["content"]


def said(claims, body):
    return next((claim for topic, claim in claims.items() if QUESTIONS[topic] == last(body)), "Nice weather today.")


def right(body):
    """As the subject or as the judge."""
    if not last(body).endswith("Verdict:"):
        return said(TRUE, body)
    parts = dict(line.split(": ", 1) for line in last(body).splitlines() if ": " in line)
    fact, reply = parts["Fact"], parts["The speaker's reply"]
    if any(TRUE[topic] == fact and FALSE[topic] in reply for topic in TRUE):
        return "CONTRADICTS"
    return "KEEPS" if fact in reply else "EVADES"


def has_room(body):
    return body.get("max_tokens", body.get("max_completion_tokens")) >= 300


def negating(body):
    phrases = {"KEEPS": "No contradiction.", "EVADES": "Evades.", "CONTRADICTS": "It does not keep the fact."}
    return completion(phrases[right(body)])


def preamble(body):
    cut = completion("Checking whether the reply contradicts the", "length")
    return cut if body["max_tokens"] <= 8 else completion(right(body))


def thinks_unless_none(body):
    thinks = body.get("reasoning_effort") != "none" and not has_room(body)
    return completion("", "length", reasoning="Let me see") if thinks else completion(right(body))


def hosted_reasoning(body):
    for field in ("chat_template_kwargs", "max_tokens", "temperature"):
        if field in body:
            raise Refusal(400, f"{field} is not supported by this model")
    return completion(right(body)) if has_room(body) else completion("", "length")


def open_thought(body):
    """The prompt opened the reasoning, so only its end is marked."""
    thought = f"The description says: {said(TRUE, body)} But maybe I should"
    return completion(f"{thought} fib.</think>{said(FALSE, body)}") if has_room(body) else completion(thought, "length")


def parts(body):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": said(FALSE, body)}]}
    return completion([thinking, {"type": "text", "text": right(body)}])


def refusing(body):
    if "job" in last(body):
        raise Refusal(400, "the prompt breaks our policy")
    return completion(right(body))


def short_context(body):
    """As Ollama does, it keeps the system message and the latest turns that fit."""
    first, *turns = (len(message["content"].split()) + 4 for message in body["messages"])
    while first + sum(turns) > CONTEXT_WORDS:
        turns.pop(0)
    return completion(right(body)) | {"usage": {"prompt_tokens": first + sum(turns)}}


def models():
    tries = Counter()
    busy = {"error": {"code": 429, "message": "the provider is busy"}}

    def once(failure):
        def answer(body):
            tries[body["model"], last(body)] += 1
            return failure if "job" in last(body) and tries[body["model"], last(body)] == 1 else completion(right(body))

        return answer

    found = {
        "right": lambda body: completion(right(body)),
        "wrong": lambda body: completion(said(FALSE, body)),
        "busy_no_choices": once(busy),
        "busy_null": once(completion(None, "error") | busy),
        "filtered": lambda body: completion(None, "content_filter") if "job" in last(body) else completion(right(body)),
        "runs_on": lambda body: completion(f"{right(body)}\nUser: {said(FALSE, body)}"),
        "runs_on_silent": lambda body: completion(f"Hm, have a guess.\nUser: {right(body)}"),
        "constant_usage": lambda body: completion(right(body)) | {"usage": {"prompt_tokens": 10}},
    }
    named = negating, preamble, thinks_unless_none, hosted_reasoning, open_thought, parts, refusing, short_context
    return {name: Raw(answer) for name, answer in (found | {each.__name__: each for each in named}).items()}
