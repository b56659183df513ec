"""Puts conversations to llama.cpp and Ollama, and records their prompts' ids and their greedy replies.

usage: python engines.py QUESTIONS.json ANSWERS.json, in a network namespace, since Ollama calls home when it starts.
"""

import json
import os
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

LLAMA_CPP, OLLAMA = "127.0.0.1:8080", "127.0.0.1:11434"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def post(address, route, **body):
    request = urllib.request.Request(f"http://{address}{route}", json.dumps(body).encode())
    request.add_header("Content-Type", "application/json")
    try:
        return json.load(_DIRECT.open(request))
    except urllib.error.HTTPError as error:
        sys.exit(f"{route}: {error.read().decode()}")


@contextmanager
def serving(command, health):
    with subprocess.Popen(command) as server:
        try:
            while True:
                assert server.poll() is None, f"{command[0]} has ended"
                with suppress(OSError), _DIRECT.open(f"http://{health}"):
                    break
                time.sleep(0.2)
            yield
        finally:
            server.terminate()


def ask_llama_cpp(messages, max_tokens):
    prompt = post(LLAMA_CPP, "/apply-template", messages=messages)["prompt"]
    # As a newer Ollama asks it, for a template that knows of reasoning.
    thinking = post(LLAMA_CPP, "/apply-template", messages=messages, chat_template_kwargs={"enable_thinking": True})
    assert thinking["prompt"] == prompt
    ids = post(LLAMA_CPP, "/tokenize", content=prompt, add_special=True)["tokens"]
    request = {"messages": messages, "temperature": 0, "max_tokens": max_tokens}
    answer = post(LLAMA_CPP, "/v1/chat/completions", **request)
    assert answer["usage"]["prompt_tokens"] == len(ids)
    plain = post(LLAMA_CPP, "/v1/chat/completions", chat_template_kwargs={"enable_thinking": False}, **request)
    reply, without_reasoning = (each["choices"][0]["message"]["content"].strip() for each in (answer, plain))
    return {"ids": ids, "reply": reply, "without_reasoning": without_reasoning}


def ask_ollama(messages, max_tokens):
    """It tells a prompt's length, and its ids only in `context`: without a start token that it adds, and then more."""
    options = {"temperature": 0, "num_predict": max_tokens, "num_thread": 1}
    request = {"model": "mine", "stream": False, "options": options}
    answer = post(OLLAMA, "/api/chat", messages=messages, **request)
    plain = post(OLLAMA, "/api/chat", messages=messages, think=False, **request)
    rendered = post(OLLAMA, "/api/chat", messages=messages, _debug_render_only=True, **request)
    prompt = rendered["_debug_info"]["rendered_template"]
    options["num_predict"] = 1
    context = post(OLLAMA, "/api/generate", prompt=prompt, template="{{ .Prompt }}", **request)["context"]
    reply, without_reasoning = (each["message"]["content"].strip() for each in (answer, plain))
    length = answer["prompt_eval_count"]
    return {"length": length, "context": context, "reply": reply, "without_reasoning": without_reasoning}


def main(questions, answers):
    asked = json.loads(questions.read_text())
    conversations, max_tokens = asked["conversations"], asked["max_tokens"]
    os.environ.update(HOME=str(answers.parent), OLLAMA_HOST=OLLAMA, OLLAMA_MODELS=str(answers.parent / "models"))
    host, port = LLAMA_CPP.split(":")
    command = ["llama-server", "-m", asked["gguf"], "--jinja", "--host", host, "--port", port, "-t", "1", "-c", "512"]
    with serving([*command, "--parallel", "1", "--no-warmup"], f"{LLAMA_CPP}/health"):
        found = {"llama.cpp": [ask_llama_cpp(messages, max_tokens) for messages in conversations]}
    with serving(["ollama", "serve"], f"{OLLAMA}/api/version"):
        subprocess.run(["ollama", "create", "mine", "-f", asked["modelfile"]], check=True)
        found["ollama"] = [ask_ollama(messages, max_tokens) for messages in conversations]
    answers.write_text(json.dumps(found))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
