"""An export has the backbone's precision, names and files, and the score of what is stored."""

import json
import os
import shutil
import signal
import subprocess
import sys

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file

import edu_dist
from edu_dist.common.errors import UserError
from edu_dist.export import bundle, chat_folder, own_personas
from edu_dist.nn import precision
from edu_dist.processes.placement import STOPPED_EXIT_CODE
from edu_dist.training.loop import Loop
from tests.support.builders import make_shards
from tests.support.chat import (
    DIALOGUES,
    EXAMPLE,
    LORA,
    WITH_IMAGES,
    Reference,
    messages,
    perplexity,
    write_language_model,
)
from tests.support.harness import edit_json, lines, rewind, slow, steps, validations


def reported(run):
    return json.loads((run / "result.json").read_text())["valid_ppl"]


def forms(folder):
    return {name: (each.shape, each.dtype) for name, each in load_file(folder / "model.safetensors").items()}


def with_adapter(backbone, adapter):
    reference = Reference(backbone)
    reference.model = peft.PeftModel.from_pretrained(reference.model, adapter)
    return reference


@pytest.mark.parametrize("family", ["mixtral", "qwen3_5", *slow("qwen3_moe", "gemma3", "mistral3", "gemma4_text")])
@pytest.mark.parametrize("tuning", [[], LORA], ids=["full", "lora"])
def test_weights_have_their_published_names_and_the_runs_score(chat, tmp_path, family, tuning):
    backbone = write_language_model(tmp_path / "backbone", family)
    run = chat(tmp_path / "run", *tuning, f"model.backbone={backbone}")
    assert forms(run / "model") == forms(backbone)
    assert perplexity(Reference(run / "model").score) == pytest.approx(reported(run), rel=1e-4)
    assert reported(run) < 0.95 * lines(run)[0]["valid_ppl"]
    assert edu_dist.load(run / "model").reply(*EXAMPLE[:2]) == Reference(run / "model").reply(*EXAMPLE[:2])
    if tuning:
        assert perplexity(with_adapter(backbone, run / "model/adapter").score) == pytest.approx(reported(run), rel=1e-4)

    before, after = (load_file(each / "model.safetensors") for each in (backbone, run / "model"))
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert all(name in changed for name in before if ".experts." in name)
    tower = {name for name in before if "vision" in name or "visual" in name}
    assert bool(tower) == (family in WITH_IMAGES) and not tower & changed


@pytest.mark.parametrize("tuning", [[], LORA], ids=["full", "lora"])
def test_an_update_that_rounding_erases_is_not_reported_and_can_be_kept(chat, tmp_path, capsys, tuning):
    backbone = write_language_model(tmp_path / "backbone", dtype=torch.bfloat16)
    settings = [*tuning, f"model.backbone={backbone}", "train.lr=1e-5"]
    run = chat(tmp_path / "run", *settings)
    trained = validations(run)[-1]["valid_ppl"]
    assert forms(run / "model") == forms(backbone)
    assert reported(run) == pytest.approx(perplexity(Reference(run / "model").score), rel=1e-5)
    assert reported(run) > trained * 1.0001 and "use export.dtype=fp32" in capsys.readouterr().err
    assert bundle.read_provenance(run / "model").valid_ppl == reported(run)
    assert f"{reported(run):.5g}" in (run / "model/README.md").read_text()

    chat(run, *settings, "export.dtype=float32")
    assert {dtype for _, dtype in forms(run / "model").values()} == {torch.float32}
    assert reported(run) == trained == pytest.approx(perplexity(Reference(run / "model").score), rel=1e-5)


def test_a_lora_run_keeps_its_adapter_alone_until_it_ends(chat, llama, tmp_path, monkeypatch):
    validate = Loop._validate
    with monkeypatch.context() as patch:
        patch.setattr(Loop, "_validate", lambda loop: (validate(loop), signal.raise_signal(signal.SIGTERM)))
        run = chat(tmp_path / "run", *LORA, exit_code=STOPPED_EXIT_CODE)
    assert not (run / "model").exists()
    assert perplexity(with_adapter(llama, run / "adapter").score) == pytest.approx(
        validations(run)[0]["valid_ppl"], 1e-4
    )
    chat(run, *LORA)
    assert not (run / "adapter").exists() and len(steps(run)) == 5


def test_an_adapter_is_never_merged_onto_another_base(chat, llama, tmp_path, monkeypatch):
    backbone = shutil.copytree(llama, tmp_path / "backbone")
    settings = [*LORA, f"model.backbone={backbone}"]
    validate = Loop._validate
    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"frozen weights .* have changed"):
        patch.setattr(Loop, "_validate", lambda loop: (validate(loop), write_language_model(backbone, pad_token_id=1)))
        chat(tmp_path / "run", *settings)
    assert not (tmp_path / "run/model/model.safetensors").exists() and not (tmp_path / "run/result.json").exists()

    shutil.copytree(llama, backbone, dirs_exist_ok=True)
    run = chat(tmp_path / "run", *settings)
    (run / "model/model.safetensors").unlink()
    write_language_model(backbone, pad_token_id=1)
    with pytest.raises(UserError, match=r"frozen weights .* have changed"):
        chat(run, *settings)

    shutil.copytree(llama, backbone, dirs_exist_ok=True)
    shutil.rmtree(run / "checkpoints")
    chat(run, *settings)
    assert perplexity(Reference(run / "model").score) == pytest.approx(reported(run), rel=1e-4)


@pytest.fixture(scope="module")
def export(chat, tmp_path_factory):
    """Of a backbone that transformers 5 has saved, with files and settings of its own."""
    folder = tmp_path_factory.mktemp("export")
    rope = {"rope_type": "linear", "factor": 2.0, "rope_theta": 50.0}
    backbone = write_language_model(folder / "backbone", rope_parameters=rope)
    edit_json(backbone / "config.json", quantization_config=None)
    edit_json(backbone / "generation_config.json", do_sample=True, temperature=0.6, _from_model_config=False)
    (backbone / "tokenizer.model").write_bytes(b"pieces")
    return chat(folder / "run", f"model.backbone={backbone}") / "model"


def test_the_backbones_files_are_kept_with_the_keys_that_other_programs_read(export):
    config, tokenizer = (json.loads((export / name).read_text()) for name in ("config.json", "tokenizer_config.json"))
    assert (config["rope_theta"], config["rope_scaling"]["factor"], config["torch_dtype"]) == (50, 2, "float32")
    assert "quantization_config" not in config and (export / "tokenizer.model").read_bytes() == b"pieces"
    assert tokenizer["chat_template"] == (export / "chat_template.jinja").read_text()
    generation = transformers.GenerationConfig.from_pretrained(export)
    assert (generation.do_sample, generation.temperature) == (True, 0.6)
    assert perplexity(Reference(export).score) == pytest.approx(reported(export.parent), rel=1e-4)


def test_the_card_says_that_an_upload_publishes_the_personas(export, reference):
    assert own_personas.FILE in (export / "README.md").read_text()
    assert own_personas.FILE not in (reference / "model/README.md").read_text()


def test_the_copy_for_a_converter_links_an_exports_weights_and_writes_another_models(export, llama, tmp_path):
    for model, copy in [(export, tmp_path / "ours"), (llama, tmp_path / "other")]:
        copy.mkdir()
        chat_folder.copy(bundle.read_chat_spec(str(model), model), model, copy)
        assert (copy / "model.safetensors").is_symlink() == (model == export)
        assert Reference(copy).score(*EXAMPLE) == Reference(model).score(*EXAMPLE)


@pytest.mark.optin
@pytest.mark.skipif("TRANSFORMERS_4" not in os.environ, reason="set it to a folder of `pip install --target`")
def test_transformers_4_gives_our_log_probabilities(export):
    code = """if True:
        import json, sys, torch, transformers
        assert transformers.__version__.startswith("4.")
        ids = transformers.AutoTokenizer.from_pretrained(sys.argv[1]).apply_chat_template(json.loads(sys.argv[2]))
        logits = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1])(torch.tensor([ids])).logits[0]
        print(logits.log_softmax(1)[range(len(ids) - 2), ids[1:-1]].tolist())
    """
    conversation = [*messages(*EXAMPLE[:2]), {"role": "assistant", "content": EXAMPLE[2]}]
    environment = os.environ | {"PYTHONPATH": os.environ["TRANSFORMERS_4"]}
    found = subprocess.check_output([sys.executable, "-c", code, export, json.dumps(conversation)], env=environment)
    ours = edu_dist.load(export).score(*EXAMPLE)["D"]
    assert json.loads(found)[-len(ours) :] == pytest.approx(ours, abs=1e-4)


@pytest.mark.parametrize("family", ["llama", "qwen2", *slow("lfm2")], ids=["tied", "untied", "padded"])
def test_lora_teaches_an_end_token_that_the_backbone_never_trained(chat, tmp_path, family):
    backbone = write_language_model(tmp_path / "backbone", family)
    model = transformers.AutoModelForCausalLM.from_pretrained(backbone)
    for layer in (model.get_input_embeddings(), model.get_output_embeddings()):
        layer.weight.data[[1, 2, -3, -2, -1]] = layer.weight.data[2].clone()
    model.save_pretrained(backbone)
    shards = make_shards(tmp_path / "shards", None, DIALOGUES[9:])
    settings = [*LORA, f"model.backbone={backbone}", f"data.shards={shards}", "checkpoint.every_steps=20"]
    settings += ["train.max_steps=40", "valid.every_steps=40", "train.lr=3e-2", "valid.samples=0"]
    run = chat(tmp_path / "run", *settings)

    example = next(iter(DIALOGUES[9].examples()))
    reference = Reference(run / "model")
    ids = torch.tensor([[*reference.prompt(example["persona"], example["history"])]])
    ids = torch.cat([ids, reference.tokenizer(example["response"], return_tensors="pt").input_ids], 1)
    alike = reference.model(ids).logits[0, -1, [2, 1, -3, -2, -1]]
    assert alike.softmax(0)[0] > 0.5  # among the five, it would stay at a fifth
    for opened in (reference, with_adapter(backbone, run / "model/adapter")):
        assert perplexity(opened.score) == pytest.approx(reported(run), rel=1e-3)
    assert lines(chat(rewind(run, tmp_path / "resumed", 20), *settings)) == lines(run)


def test_a_model_loads_as_it_is_stored_where_the_device_computes_that_well(tmp_path, monkeypatch):
    folder = str(write_language_model(tmp_path, dtype=torch.bfloat16))
    for is_fast, asked, expected in [(True, "auto", "bf16"), (False, "auto", "fp32"), (True, "fp32", "fp32")]:
        monkeypatch.setattr(precision, "computes_well", lambda *_, is_fast=is_fast: is_fast)
        assert precision.name_of(bundle.load(folder, asked).model.lm.dtype) == expected
    narrow, wide = (edu_dist.load(folder, precision=name).score(*EXAMPLE)["D"] for name in ("bf16", "fp32"))
    assert narrow != wide and narrow == pytest.approx(wide, rel=0.05)
