"""Frozen weights take little room, and change no figure by that."""

import json

import pytest
import torch
import transformers
from bitsandbytes.functional import dequantize_4bit, quantize_4bit

from edu_dist.common.errors import UserError
from edu_dist.models.chat import quantization
from edu_dist.models.chat.backbone import load, read_config
from edu_dist.nn.frozen import StreamedLinear
from edu_dist.training.engine import Engine
from edu_dist.training.stored_model import StoredModel
from tests.support.chat import LORA, Reference, perplexity, write_language_model
from tests.support.harness import assert_same_metrics, lines, rewind, slow, steps, train_many
from tests.support.placement import META


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    return write_language_model(tmp_path_factory.mktemp("narrow"), dtype=torch.bfloat16)


def saved_in_fp32(source, folder, change=lambda weight: weight):
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    for layer in model.model.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.weight.data = change(layer.weight.data)
    model.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(source).save_pretrained(folder)
    return f"model.backbone={folder}"


@pytest.fixture(scope="module")
def wide_run(chat, narrow, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wide")
    return chat(folder / "run", *LORA, saved_in_fp32(narrow, folder / "backbone"))


@pytest.fixture(scope="module")
def rounded_run(chat, narrow, tmp_path_factory):
    """On weights in fp32 that have been through NF4."""
    folder = tmp_path_factory.mktemp("rounded")
    backbone = saved_in_fp32(
        narrow, folder / "b", lambda weight: dequantize_4bit(*quantize_4bit(weight, quant_type="nf4"))
    )
    return chat(folder / "run", *LORA, backbone)


@pytest.fixture
def frozen_bytes(monkeypatch):
    """For each weight of the frozen feed-forward matrices, as the engine holds them when a run ends."""
    found = []
    release = Engine.release

    def measure(engine):
        tensors = engine._engine.module.lm.model.layers[0].mlp.up_proj.base_layer.state_dict(keep_vars=True).values()
        found.append(sum(getattr(each, "ds_tensor", each).nbytes for each in tensors) / (32 * 48))
        release(engine)

    monkeypatch.setattr(Engine, "release", measure)
    return found


@pytest.mark.parametrize("stage", ["zero0", "zero3", *slow("zero1", "zero2", "zero3-offload")])
def test_bf16_weights_stay_so_and_train_as_in_fp32(chat, narrow, wide_run, tmp_path, frozen_bytes, stage):
    assert_same_metrics(chat(tmp_path, *LORA, f"model.backbone={narrow}", f"deepspeed={stage}"), wide_run, 1e-4)
    assert frozen_bytes == [2]


@pytest.mark.parametrize("stage", ["zero0", *slow("zero2")])
@pytest.mark.parametrize("quantize", [None, "nf4"])
def test_in_half_precision_too(chat, narrow, wide_run, rounded_run, tmp_path, frozen_bytes, quantize, stage):
    settings = [f"model.backbone={narrow}", f"model.quantize={quantize}", "train.precision=bf16", f"deepspeed={stage}"]
    expected = [line["loss"] for line in steps(rounded_run if quantize else wide_run)]
    assert [line["loss"] for line in steps(chat(tmp_path, *LORA, *settings))] == pytest.approx(expected, rel=0.02)
    assert frozen_bytes == [0.5625 if quantize else 2]


def test_nf4_trains_as_its_rounded_weights_do_and_resumes(chat, narrow, wide_run, rounded_run, tmp_path, frozen_bytes):
    settings = [*LORA, f"model.backbone={narrow}", "model.quantize=NF4"]
    run = chat(tmp_path / "run", *settings)
    assert_same_metrics(run, rounded_run, 1e-4)
    assert steps(run)[0]["loss"] != pytest.approx(steps(wide_run)[0]["loss"], rel=1e-4) and frozen_bytes == [0.5625]
    assert lines(chat(rewind(run, tmp_path / "resumed", 2), *settings)) == lines(run)
    reported = json.loads((run / "result.json").read_text())["valid_ppl"]
    assert reported == pytest.approx(perplexity(Reference(run / "model").score), rel=1e-4)
    assert reported != pytest.approx(lines(run)[-1]["valid_ppl"], rel=1e-3)


def test_the_stored_model_is_validated_in_one_batch_that_fits_and_says_so(chat, narrow, tmp_path, monkeypatch, capsys):
    """Each batch reads the streamed weights again."""
    batches, evaluate = [], StoredModel.evaluate
    monkeypatch.setattr(StoredModel, "evaluate", lambda own, batch: (batches.append(1), evaluate(own, batch))[1])
    monkeypatch.setattr("edu_dist.common.console.LOG_SECONDS", 0)
    chat(tmp_path, *LORA, f"model.backbone={narrow}", "model.quantize=nf4", "train.batch_size=1", "train.max_steps=1")
    assert len(batches) == 1 and "validation batches: 1" in capsys.readouterr().err


@pytest.mark.parametrize(("room", "streamed"), [(0, 14), (16_000, 7), (10**6, 0)])
def test_a_gpu_holds_as_many_of_the_stored_matrices_as_fit(narrow, room, streamed):
    """Each of the two layers has seven matrices, of 15,360 bytes together."""
    lm = load(str(narrow), read_config(str(narrow)), "auto")
    quantization.keep_narrow(lm, torch.float16, torch.device("cpu"), StreamedLinear)
    quantization.stop_streaming(lm, torch.float16, META, room)
    moved = [each for each in lm.parameters() if each.is_meta and each.dtype == torch.float16]
    assert 14 - len(moved) == len(quantization.streamed_layers(lm)) == streamed
    assert lm.model.layers[1].mlp(torch.empty(3, 32, device=META, dtype=torch.float16)).is_meta


@pytest.mark.slow
def test_two_ranks_agree_with_one(settings, narrow, wide_run, rounded_run, tmp_path):
    cases = {("zero2", None): wide_run, ("zero3", None): wide_run, ("zero1", "nf4"): rounded_run}
    cases["zero2", "nf4"] = rounded_run
    common = [*settings, *LORA, f"model.backbone={narrow}"]
    runs = [[*common, f"deepspeed={z}", f"model.quantize={q}", f"run.dir={tmp_path / f'{z}-{q}'}"] for z, q in cases]
    train_many(2, runs, tmp_path, recipe="chat-small")
    for (stage, quantize), expected in cases.items():
        assert_same_metrics(tmp_path / f"{stage}-{quantize}", expected)


def test_what_cannot_be_quantized_is_refused(chat, tmp_path):
    gpt2 = write_language_model(tmp_path / "gpt2", "gpt2")
    cases = {"Add model.lora_rank": [], "stage 3": [*LORA, "deepspeed=zero3"]}
    cases["no linear layer"] = [*LORA, f"model.backbone={gpt2}"]
    for message, settings in cases.items():
        with pytest.raises(UserError, match=message):
            chat(tmp_path / "run", "model.quantize=nf4", *settings)
