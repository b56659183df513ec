"""Loading by Hub name, from the cache and with no Hub to reach."""

import json
import socket
import subprocess
import sys

import pytest
from huggingface_hub import constants

import edu_dist
from tests.support.builders import put_in_hub_cache
from tests.support.harness import EDU_DIST, ROOT, environment

MODEL = ROOT / "tests/fixtures/format-1/models/edu"


def test_an_exported_model_loads_by_its_hub_name(tmp_path):
    put_in_hub_cache(MODEL, tmp_path / "models--lab--persona", "0" * 40)
    code = "import edu_dist; print(edu_dist.load('lab/persona').score([], [], 'hello'))"
    offline = environment(HF_HUB_OFFLINE=1, HF_HUB_CACHE=tmp_path)
    output = subprocess.check_output([sys.executable, "-c", code], env=offline, text=True)
    assert output.strip() == str(edu_dist.load(MODEL).score([], [], "hello"))


@pytest.mark.slow
def test_an_unreachable_hub_gets_one_line(tmp_path):
    with socket.socket() as deaf:  # bound, and not listening
        deaf.bind(("127.0.0.1", 0))
        variables = environment(HF_ENDPOINT=f"http://127.0.0.1:{deaf.getsockname()[1]}", HF_HUB_CACHE=tmp_path)
        data = ROOT / "tests/fixtures/format-1/dialogues.jsonl"
        command = [*EDU_DIST, "prepare", f"--train={data}", f"--valid={data}", "--tokenizer=lab/bert", "--out=out"]
        run = subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True)
    (line,) = run.stderr.splitlines()
    assert run.returncode == 1 and line.startswith("error: ") and "lab/bert" in line


def test_a_run_records_the_revision_that_it_started_from(train, small, bert, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    for revision, length in [("a" * 40, 1), ("b" * 40, 2)]:
        put_in_hub_cache(bert, tmp_path / "models--lab--bert", revision)
        run = train(tmp_path / "run", *small, "model.backbone=lab/bert", f"train.max_steps={length}")
        assert json.loads((run / "run.json").read_text())["backbone_revisions"] == {"lab/bert": "a" * 40}
