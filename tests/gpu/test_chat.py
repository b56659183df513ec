"""A chat model on CUDA: training against the CPU's, and replies in half precision against fp32."""

import pytest
import torch

import edu_dist
from edu_dist.corpora import synthetic
from edu_dist.corpora.examples import Example
from edu_dist.export import bundle, chat_loading
from edu_dist.nn import flash, precision
from tests.gpu.support import DEVICE, ON_GPU, assert_follows, on_waiting, train_on_cpu
from tests.support.builders import make_shards
from tests.support.chat import CONTROL, EXAMPLE, Reference, conversation, write_language_model
from tests.support.harness import assert_same_metrics

pytestmark = ON_GPU
CARD = ["i have two dogs and i live in paris."] * 12
EXAMPLES = [Example(CARD, ["any pets?"]), Example([], ["hi"]), Example(CARD, ["hello"]), Example(["i sail."], ["hi"])]
SCALES = {"gemma3_text": {"query_pre_attn_scalar": 64}}  # to go with heads of 64
WORDS = slice(len(CONTROL), None)  # of the logits; a second end token's is −∞
STEPS = 70  # enough for both caches to grow


@pytest.mark.parametrize("tuning", [[], ["model.lora_rank=4", "model.quantize=nf4"]], ids=["full", "qlora"])
def test_it_trains_as_on_the_cpu_and_replies_as_transformers(train, llama, tmp_path, capsys, monkeypatch, tuning):
    sharing = [conversation(CARD, [f"hello {number}", "hi there."]) for number in range(4)]
    shards = make_shards(tmp_path / "shards", llama, [*synthetic.dialogues(5, seed=0), *sharing])
    settings = [f"data.shards={shards}", f"model.backbone={llama}", "data.max_response_tokens=24", "train.max_steps=5"]
    settings += tuning
    expected = train_on_cpu(tmp_path, [*settings, "train.precision=fp32"], "chat-small")

    def run(name, *more):
        return train(tmp_path / name, *settings, *more, recipe="chat-small")

    assert_same_metrics(run("fp32", "train.precision=fp32"), expected)
    for stage in ("zero0", "zero2") if tuning else ("zero0", "zero2", "zero3"):
        assert_follows(run(stage, "train.precision=bf16", f"deepspeed={stage}"), expected)
    without_flash(monkeypatch)
    assert_follows(run("t4", "train.precision=fp16"), expected)
    assert "padded" not in capsys.readouterr().err
    example = ["i am a chef."], ["hello!"]
    assert edu_dist.load(expected / "model").reply(*example) == Reference(expected / "model").reply(*example)


def without_flash(monkeypatch):
    monkeypatch.setattr(flash, "is_supported", lambda *_: False)
    monkeypatch.setattr(flash, "_passed", set())
    monkeypatch.setattr(flash, "_passed_on_caches", set())


def logits_in_a_batch(loaded, tokens):
    decoding = loaded.model.start_decoding(loaded.rows(EXAMPLES), "D")
    decoding.step(tokens[0])
    return torch.stack([decoding.step(each) for each in tokens])[..., WORDS]


def logits_in_a_server(loaded, tokens):
    session = loaded.model.open_session("D")
    decodings = [session.start([row]) for row in loaded.rows(EXAMPLES)]
    return torch.stack([torch.cat(session.step(decodings, each.split(1))) for each in tokens])[..., WORDS]


@pytest.mark.parametrize("family", ["llama", "gemma3_text"])
@pytest.mark.parametrize(("dtype", "takes_flash"), [("bf16", True), ("fp16", True), ("fp16", False)])
@torch.no_grad()
def test_cached_steps_follow_fp32(tmp_path, monkeypatch, record_property, family, dtype, takes_flash):
    folder = str(write_language_model(tmp_path, family, head_dim=64, **SCALES.get(family, {})))
    tokens = torch.randint(5, 400, (STEPS, len(EXAMPLES))).to(DEVICE)
    expected = logits_in_a_batch(bundle.load(folder, "fp32"), tokens)
    if not takes_flash:
        without_flash(monkeypatch)
    loaded = bundle.load(folder, dtype)
    q = torch.empty(1, 1, 64, device=DEVICE, dtype=precision.DTYPES[dtype])
    assert loaded.model.packs and flash.reads_caches(q, q) == flash.is_supported(DEVICE, q.dtype, 64)
    spread = (expected - expected.mean(2, keepdim=True)).norm(dim=(0, 2))
    for way in (logits_in_a_batch, logits_in_a_server):
        error = float(((way(loaded, tokens).float() - expected).norm(dim=(0, 2)) / spread).max())
        record_property(way.__name__, round(error, 4))
        assert error < 0.1


@pytest.mark.parametrize("dtype", ["bf16", "fp32"])
@torch.no_grad()
def test_a_servers_step_never_waits_for_the_device(llama, dtype):
    loaded = bundle.load(str(llama), dtype)
    session = loaded.model.open_session("D")
    decodings = [session.start([row]) for row in loaded.rows(EXAMPLES)]
    tokens = torch.arange(5, 9, device=DEVICE).split(1)
    with on_waiting("error"):
        logits = [torch.cat(session.step(decodings, tokens)) for _ in range(2)]
    assert torch.stack(logits).amax(2).isfinite().all()


def test_without_bf16_a_large_model_stays_as_it_is_stored_and_computes_in_fp32(tmp_path, monkeypatch):
    monkeypatch.setattr(precision, "computes_well", lambda dtype, _: dtype != torch.bfloat16)
    monkeypatch.setattr(chat_loading, "MOST_HELD_WIDE", 0)
    folder = write_language_model(tmp_path, dtype=torch.bfloat16)
    matrices = [each for each in bundle.load(str(folder)).model.parameters() if each.dim() > 1]
    assert {(each.device.type, each.dtype) for each in matrices} == {(DEVICE.type, torch.bfloat16)}
    assert edu_dist.load(folder).score(*EXAMPLE)["D"] == pytest.approx(Reference(folder).score(*EXAMPLE), abs=1e-3)
