"""The client against real llama.cpp and Ollama servers."""

import json
import os
import shutil
import sys

import pytest

from tests.support.harness import ROOT

pytestmark = [
    pytest.mark.optin,
    pytest.mark.skipif("LLAMA_CPP" not in os.environ, reason="set LLAMA_CPP to llama.cpp's source"),
    pytest.mark.skipif(not all(map(shutil.which, ["llama-server", "ollama"])), reason="needs llama.cpp and Ollama"),
]


def test_both_serve_every_role_and_neither_gives_a_reply_past_its_context(cli, isolated, tmp_path):
    gguf, results = tmp_path / "model.gguf", tmp_path / "results.json"
    assert cli("export", "HuggingFaceTB/SmolLM2-135M-Instruct", "--gguf", gguf)[0] == 0
    with isolated("env", f"PYTHONPATH={ROOT}", sys.executable, "-m", "tests.support.ask_engines", gguf, results) as job:
        job.succeeds(timeout=900)
    found = json.loads(results.read_text())
    for engine, past_its_context in (("llama.cpp", "refused"), ("ollama", "turns_dropped")):
        shallow, deeper, deepest = found[engine]["replies"]
        assert shallow["text"] and deeper["text"] and shallow["prompt_tokens"] < deeper["prompt_tokens"]
        assert deepest["problem"] == past_its_context
        assert found[engine]["name"] == "Solveig"
        assert found[engine]["verdict"] == "keeps" or "must answer with one of" in found[engine]["verdict"]
