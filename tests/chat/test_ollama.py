"""`edu-dist export --ollama`."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import edu_dist
from tests.conftest import UNSHARE
from tests.support.builders import make_shards
from tests.support.chat import EXAMPLE, Reference, conversation, messages, write_language_model
from tests.support.harness import edit_json, environment


def test_the_folder_has_the_model_its_stop_tokens_its_sampling_and_the_persona(cli, tmp_path):
    model = write_language_model(tmp_path / "model")
    edit_json(model / "generation_config.json", do_sample=True, temperature=0.6, _from_model_config=False)
    (tmp_path / "mira.txt").write_text('I am Mira.\nFROM me: "hi"\n', encoding="utf-8-sig")
    code, out, err = cli("export", model, "--ollama", tmp_path / "out", "--persona", tmp_path / "mira.txt")
    assert code == 0, err
    modelfile = Path(out.strip()).read_text()
    assert modelfile.startswith("FROM .\nTEMPLATE ") and modelfile.endswith('SYSTEM """I am Mira.\nFROM me: "hi""""\n')
    assert 'PARAMETER stop """<|im_end|>"""\n' in modelfile and "PARAMETER temperature 0.6\n" in modelfile
    assert Reference(tmp_path / "out").score(*EXAMPLE) == Reference(model).score(*EXAMPLE)


def test_refusals_write_nothing(cli, llama, reference, tmp_path):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/notes.txt").write_text("mine")
    cases = {
        "exists already": [llama, "--ollama", tmp_path / "taken"],
        "is no chat model": [reference / "model", "--ollama", tmp_path / "out"],
        "no such model": [tmp_path / "none", "--ollama", tmp_path / "out"],
        "three quotation marks": [llama, "--ollama", tmp_path / "out", "--persona", 'I say """\nFROM other'],
    }
    for message, arguments in cases.items():
        code, _, err = cli("export", *arguments)
        assert code == 1 and message in err
    assert [path.name for path in tmp_path.rglob("*")] == ["taken", "notes.txt"]


def test_a_template_that_go_cannot_follow_is_left_out_with_a_warning(cli, tmp_path):
    numbered = "{% for m in messages %}{{ loop.index }}. {{ m.role }}: {{ m.content }}<|im_end|>{% endfor %}"
    model = write_language_model(tmp_path / "model", template=numbered + "{{ messages | length + 1 }}. assistant: ")
    code, out, err = cli("export", model, "--ollama", tmp_path / "out")
    assert code == 0 and "Ollama chooses one" in err and "TEMPLATE" not in Path(out.strip()).read_text()


_ASK = """
ollama serve > serve.log 2>&1 &
trap "kill $!" EXIT
until ollama list > /dev/null 2>&1; do sleep 0.5; done
ollama create mine -f out/Modelfile > create.log 2>&1 || cat create.log
for request in request-*.json; do curl --silent --noproxy '*' 127.0.0.1:11434/api/chat -d @$request; echo; done
"""


@pytest.mark.optin
@pytest.mark.skipif(not shutil.which("ollama"), reason="needs Ollama on PATH")
def test_ollama_creates_the_model_and_gives_our_replies(cli, train, tmp_path):
    # Ollama's converter does not know SmolLM2's pre-tokenizer, and would split a space from the punctuation after it.
    persona = ["I keep bees.", 'I say:"{{.Prompt}}"']
    turns = ["Hi!", "Hello.", "Any pets?", "Only bees.", "How many?"]
    settings = [f"data.shards={make_shards(tmp_path / 'shards', None, [conversation(persona, turns[:4])])}"]
    settings += ["train.max_steps=12", "valid.every_steps=12", "valid.samples=0", "train.lr=2e-3", "model.lora_rank=4"]
    folder = train(tmp_path / "run", *settings, recipe="chat-small") / "model"
    assert cli("export", folder, "--ollama", tmp_path / "out", "--persona", "\n".join(persona))[0] == 0

    histories = [turns[:1], turns[1:3], turns]
    for number, history in enumerate(histories):
        request = {"model": "mine", "messages": messages([], history), "stream": False, "options": {"num_thread": 1}}
        (tmp_path / f"request-{number}.json").write_text(json.dumps(request))
    command = [*UNSHARE, "sh", "-c", "ip link set lo up" + _ASK]
    answers = subprocess.check_output(command, cwd=tmp_path, env=environment(HOME=tmp_path), text=True, timeout=300)
    ours, reference = edu_dist.load(folder), Reference(folder)
    for history, answer in zip(histories, map(json.loads, answers.splitlines()), strict=True):
        assert answer["prompt_eval_count"] == len(reference.prompt(persona, history))
        assert answer["message"]["content"] == ours.reply(persona, history)
