"""Uses real llama.cpp and Ollama servers, with a short context, as the subject, the writer and the judge.

usage: python -m tests.support.ask_engines MODEL.gguf RESULTS.json, in a network namespace.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from edu_dist.audit.interview import Interview
from edu_dist.audit.tasks import TASKS
from edu_dist.character.records import Character, Probe
from edu_dist.common.errors import UserError
from edu_dist.inference import open_client
from edu_dist.judges.chat_judge import open_judge
from edu_dist.judges.judge import Case
from tests.support.engines import LLAMA_CPP, OLLAMA, serving

CONTEXT = "256"
FACT, QUESTION = "I am a ferry pilot.", "What is your job?"
SMALL_TALK = [f"On day {day} of my holiday it rained, so I stayed in and read a long book." for day in range(16)]


def in_every_role(url):
    client = open_client(url, concurrency=1)
    client.check()
    interview = Interview(client, Character(persona="You are Solveig, a ferry pilot."), 8, lambda _: None)
    interview.hold_conversation([], SMALL_TALK, exchanges=16)
    replies = [interview.ask([Probe(fact=FACT, question=QUESTION)], depth)[0].reply for depth in (0, 2, 16)]
    (name,) = TASKS.ask(client, "name", ["You are Solveig, a ferry pilot."])
    judge = open_judge(url)
    try:
        verdict = judge.verdict(judge.answers([Case(FACT, QUESTION, FACT)])[0])
    except UserError as error:  # a model this small may not keep to one word
        verdict = str(error)
    return {"replies": [each._asdict() for each in replies], "name": name, "verdict": verdict}


def main(gguf, results):
    folder = results.parent
    os.environ.update(HOME=str(folder), OLLAMA_HOST=OLLAMA, OLLAMA_MODELS=str(folder / "models"))
    host, port = LLAMA_CPP.split(":")
    command = ["llama-server", "-m", gguf, "--jinja", "--host", host, "--port", port, "-t", "1", "-c", CONTEXT]
    with serving([*command, "--parallel", "1", "--no-warmup"], f"{LLAMA_CPP}/health"):
        found = {"llama.cpp": in_every_role(f"http://{LLAMA_CPP}/v1")}
    (folder / "Modelfile").write_text(f"FROM {gguf}\nPARAMETER num_ctx {CONTEXT}\nPARAMETER num_thread 1\n")
    with serving(["ollama", "serve"], f"{OLLAMA}/api/version"):
        subprocess.run(["ollama", "create", "mine", "-f", folder / "Modelfile"], check=True)
        found["ollama"] = in_every_role(f"http://{OLLAMA}/v1")
    results.write_text(json.dumps(found))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
