"""`edu-dist export`, as far as it goes without llama.cpp. `test_engines.py` has the rest."""

import json
import shutil

import pytest
import tokenizers
import transformers

from edu_dist.common.errors import UserError
from edu_dist.corpora.persona_file import read_persona
from edu_dist.corpora.records import Message
from edu_dist.export import bundle, chat_folder, gguf, go_template, ollama, own_personas, system_prompts
from edu_dist.tokens.template import Template
from tests.support.chat import CHATML, write_language_model, write_tokenizer
from tests.support.harness import edit_json

NO_SYSTEM = "{% if messages[0].role == 'system' %}{{ raise_exception('no system role') }}{% endif %}" + CHATML


def spec_of(model):
    return bundle.read_chat_spec(str(model), model)


def modelfiles(model, folder, personas):
    found = ollama.modelfiles(folder, folder / ollama.GGUF, spec_of(model), personas)
    return {path.name: text for path, text in found.items()}


def test_a_modelfile_has_the_gguf_its_stop_tokens_its_sampling_and_the_persona(tmp_path):
    model = write_language_model(tmp_path / "model")
    edit_json(model / "generation_config.json", do_sample=True, temperature=0.6, _from_model_config=False)
    text = modelfiles(model, tmp_path / "out", {"Mira": 'I am Mira.\nFROM me: "hi"'})["Modelfile"]
    assert text.startswith("FROM ./model.gguf\nTEMPLATE ") and text.endswith('SYSTEM """I am Mira.\nFROM me: "hi""""\n')
    assert 'PARAMETER stop """<|im_end|>"""\n' in text and "PARAMETER temperature 0.6\n" in text
    assert "SYSTEM" not in modelfiles(model, tmp_path / "out", {})["Modelfile"]


def test_a_cast_gets_a_modelfile_each_whatever_their_names(llama, tmp_path):
    names = {"Odo Marsh": "odo-marsh", "odo/marsh": "odo-marsh-2", "../Åse": "åse", "?": "character"}
    found = modelfiles(llama, tmp_path, {name: f"I am {name}." for name in names})
    assert list(found) == [f"{stem}.Modelfile" for stem in names.values()]
    for name, text in zip(names, found.values(), strict=True):
        assert text.startswith("FROM ./model.gguf\n") and text.endswith(f'SYSTEM """I am {name}."""\n')
    assert [ollama.model_name(tmp_path / name) for name in found] == ["odo-marsh", "odo-marsh-2", "NAME", "character"]


def test_what_a_modelfile_cannot_hold_is_said(llama, tmp_path, capsys):
    text = modelfiles(llama, tmp_path, {"Mira": "I\u00a0sail\u200b."})["Modelfile"]
    assert text.endswith('SYSTEM """I sail."""\n') and "Mira's persona has U+00A0, U+200B" in capsys.readouterr().err
    for persona in ('I say """\nFROM other', 'I say "\u200b""\nFROM other'):
        with pytest.raises(UserError, match="three quotation marks"):
            modelfiles(llama, tmp_path, {"": persona})


def test_what_a_system_prompt_lacks_of_a_card_is_said_whether_it_is_given_or_was_taught(tmp_path, capsys):
    entries = [{"keys": [], "constant": True, "content": "She is 47."}, {"keys": ["goat"], "content": "It is Pip."}]
    card = {"name": "Mira", "description": "A pilot.", "character_book": {"entries": entries}, "first_mes": "Ahoy."}
    card |= {"post_history_instructions": "Be brief.", "mes_example": "<START>\n{{user}}: Hi.\n{{char}}: Hm."}
    card |= {"extensions": {"depth_prompt": {"prompt": "It rains.", "depth": 2}}}
    (tmp_path / "mira.json").write_text(json.dumps({"spec": "chara_card_v2", "data": card}))
    persona = read_persona(str(tmp_path / "mira.json"))
    added = "of Mira: lorebook entries with keys, depth prompt, post-history instructions"
    assert "She is 47." in system_prompts.of_persona(persona)["Mira"]
    assert f"{added}, greeting, example conversations." in capsys.readouterr().err

    own_personas.write(tmp_path, {"Mira": persona.text, "Odo Marsh": "I bake."}, {"Mira": persona.additions})
    assert list(system_prompts.of_model(tmp_path, None)) == ["Mira", "Odo Marsh"]
    assert f"{added}." in capsys.readouterr().err
    assert system_prompts.of_model(tmp_path, "odo") == {"Odo Marsh": "I bake."} and not capsys.readouterr().err


def test_a_template_that_go_cannot_follow_is_left_out_with_a_warning(tmp_path, capsys):
    numbered = "{% for m in messages %}{{ loop.index }}. {{ m.role }}: {{ m.content }}<|im_end|>{% endfor %}"
    model = write_language_model(tmp_path / "model", template=numbered + "{{ messages | length + 1 }}. assistant: ")
    assert "TEMPLATE" not in modelfiles(model, tmp_path, {})["Modelfile"]
    assert "Ollama chooses one" in capsys.readouterr().err


@pytest.mark.parametrize("text", [CHATML, NO_SYSTEM], ids=["system role", "none"])
def test_a_ggufs_template_gives_our_prompt_with_its_persona_or_the_conversations(tmp_path, text):
    tokenizer = write_tokenizer(tmp_path, text)
    template = Template(str(tmp_path))
    persona = 'I say "{{ 1 }}", {%- raw %}\nand C:\\new in Tromsø.'
    turns = [Message("user", "Hi."), Message("assistant", "Hello."), Message("user", "Pets?")]
    own = [Message("system", "I sail."), *turns]
    for given, meant in [(turns, [Message("system", persona), *turns]), (own, own)]:
        prompt = tokenizer.apply_chat_template(
            [{"role": each.role, "content": each.text} for each in given],
            chat_template=gguf.jinja_template(template, persona),
            add_generation_prompt=True,
            tokenize=False,
        )
        assert prompt == template.prompt_text(meant)


@pytest.mark.parametrize("tokenizer_adds", [True, False])
@pytest.mark.parametrize("template_writes", [True, False])
def test_the_start_token_is_written_by_the_engine_or_the_template_and_never_by_both(
    llama, tmp_path, tokenizer_adds, template_writes
):
    model = shutil.copytree(llama, tmp_path / "model")
    tokenizer = write_tokenizer(model, "{{ bos_token }}" * template_writes + CHATML)
    tokenizer.bos_token = "<|pad|>"
    if tokenizer_adds:  # as Llama 3 says it
        adding = tokenizers.processors.TemplateProcessing(single="<|pad|> $A", special_tokens=[("<|pad|>", 0)])
        tokenizer.backend_tokenizer.post_processor = adding
    tokenizer.save_pretrained(model)
    spec = spec_of(model)
    assert spec.chat.template.engine_adds_bos() + ("<|pad|>" in go_template.of(spec.chat.template)) == template_writes

    (tmp_path / "copy").mkdir()
    chat_folder.copy(spec, model, tmp_path / "copy")
    assert json.loads((tmp_path / "copy/tokenizer_config.json").read_text())["add_bos_token"] is tokenizer_adds
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "copy").encode("hi") == tokenizer.encode("hi")


def test_refusals_take_a_line_and_write_nothing(cli, llama, reference, tmp_path, monkeypatch):
    cast = shutil.copytree(llama, tmp_path / "cast")
    own_personas.write(cast, {"Ann": "i ski.", "Ann Marsh": "i row.", "Odo Marsh": "i bake."})
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/notes.txt").write_text("mine")
    before = sorted(tmp_path.rglob("*"))
    monkeypatch.delenv("LLAMA_CPP", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    out, no_converter = ["--ollama", tmp_path / "out"], "git clone --depth 1 https://github.com/ggml-org/llama.cpp"
    cases = [
        ("give --gguf FILE", [llama]),
        ("Choose another --ollama", [llama, "--ollama", tmp_path / "taken"]),
        ("Choose another --gguf", [llama, "--gguf", tmp_path / "taken/notes.txt"]),
        ("cannot be both", [llama, *out, "--gguf", tmp_path / "out"]),
        ("is no chat model", [reference / "model", *out]),
        ("no such model", [tmp_path / "none", *out]),
        ("not allowed with", [cast, *out, "--character", "Odo", "--persona", "i sail."]),
        ("was taught no character", [llama, *out, "--character", "Odo"]),
        ("was taught Ann, Ann Marsh, Odo Marsh", [cast, *out, "--character", "Marsh"]),
        (no_converter, [cast, *out, "--character", "ann"]),
        (no_converter, [cast, "--gguf", tmp_path / "new/cast.gguf", "--character", "odo"]),
    ]
    for message, arguments in cases:
        code, _, err = cli("export", *arguments)
        assert code == 1 and message in err and err.count("\n") == 1, err
    monkeypatch.setenv("LLAMA_CPP", str(tmp_path))
    assert "has no convert_hf_to_gguf.py" in cli("export", llama, *out)[2]
    assert sorted(tmp_path.rglob("*")) == before
