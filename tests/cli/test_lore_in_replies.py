"""A card's lore reaches the prompt wherever a model replies."""

import io
import json
import shutil

import pytest

import edu_dist
from edu_dist.corpora.persona_file import read_persona
from edu_dist.export import own_personas
from tests.support.builders import write_jsonl
from tests.support.cards import WITH_LORE, record_prompts, write_card
from tests.support.serving import client_for, serving


@pytest.fixture
def data(tmp_path):
    return write_jsonl(tmp_path / "data", [{"persona": [], "history": ["your boat?"], "response": "Fine."}])


def test_a_taught_model_adds_its_own(cli, llama, data, tmp_path, monkeypatch):
    model = shutil.copytree(llama, tmp_path / "model")
    wren = read_persona(str(write_card(tmp_path)))
    own_personas.write(model, {"wren": wren.text}, {"wren": wren.additions})
    monkeypatch.setattr("sys.stdin", io.StringIO("your boat?"))
    prompts = record_prompts(monkeypatch)

    def served():
        with serving({"wren": model}) as address, client_for(address) as client:
            messages = [{"role": "user", "content": "your boat?"}]
            client.chat.completions.create(model="wren", messages=messages, max_tokens=1)

    for reply in (
        lambda: cli("chat", model, "--max-new-tokens=1"),
        lambda: cli("generate", model, "--data", data, "--max-new-tokens=1"),
        lambda: edu_dist.load(model).reply([], ["your boat?"], max_new_tokens=1),
        served,
    ):
        prompts.clear()
        reply()
        assert prompts[-1] == WITH_LORE


def test_generate_adds_that_of_its_card(cli, llama, data, tmp_path, monkeypatch):
    prompts = record_prompts(monkeypatch)
    assert cli("generate", llama, "--data", data, "--persona", write_card(tmp_path), "--max-new-tokens=1")[0] == 0
    assert prompts[-1] == WITH_LORE


@pytest.mark.parametrize("command", ["generate", "evaluate"])
@pytest.mark.parametrize("name", ["mira", "mira.tx", "mira.yaml", "."])
def test_a_mistyped_name_is_no_persona(cli, data, command, name):
    code, _, err = cli(command, "model", "--data", data, "--persona", name)
    assert code and "--persona" in err and name in err


def test_open_webuis_reasoning_is_dropped_in_any_layout(cli, tmp_path):
    row = {"prompt": "Where?", "completion": '<details type="reasoning" done="true">\n> Hm.\n</details>\nIn Tromso.'}
    assert json.loads(cli("show", write_jsonl(tmp_path / "chat", [row]))[1])["response"] == "In Tromso."
