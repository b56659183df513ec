"""The CUDA path against the CPU's. `make gpu-check` runs these; they need no network."""

import pytest
import torch

import edu_dist
from edu_dist.batch import Layout, to_device
from edu_dist.nn.attention import attend
from tests.support.builders import FAMILIES, make_model, random_batch
from tests.support.harness import EDU_DIST, STAGES, arguments, assert_same_metrics, rewind, started, steps

pytestmark = pytest.mark.gpu
CUDA = torch.device("cuda")


@pytest.fixture(scope="module")
def on_cpu(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cpu")
    command = [*EDU_DIST, "train", *arguments(small), f"run.dir={folder / 'run'}"]
    with started(command, folder / "log", DS_ACCELERATOR="cpu", CUDA_VISIBLE_DEVICES="") as job:
        job.succeeds()
    return folder / "run"


@pytest.mark.parametrize("causal", [False, True])
def test_half_precision_attention_and_its_gradients_follow_the_cpus(causal):
    queries = Layout.of(torch.tensor([5, 1, 33, 12]).numpy())
    keys = queries if causal else Layout.of(torch.tensor([70, 9, 1, 20]).numpy())
    inputs = [torch.randn(int(layout.lengths.sum()), 4, 64) for layout in (queries, keys, keys)]

    def run(device, dtype):
        q, k, v = (tensor.to(device, dtype).requires_grad_() for tensor in inputs)
        out = attend(q, k, v, to_device(queries, device), to_device(keys, device), causal, 0.0)
        return [tensor.float().cpu() for tensor in (out, *torch.autograd.grad(out.square().sum(), (q, k, v)))]

    torch.testing.assert_close(run(CUDA, torch.float16), run(torch.device("cpu"), torch.float32), atol=0.05, rtol=0.02)


@pytest.mark.parametrize("family", FAMILIES)
def test_losses_are_the_cpus_and_a_pass_never_waits_for_the_device(backbones, family):
    model = make_model(backbones[family], spread=0.1)
    batch, weights = model.collate(random_batch(), ["D", "U"]), {"nll_d": 1.0, "nll_u": 1.0}
    expected = model(batch, weights).losses
    model, batch = model.to(CUDA), to_device(batch, CUDA)
    torch.cuda.set_sync_debug_mode("error")
    try:
        output = model(batch, weights)
        output.total.backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.testing.assert_close(output.losses, expected, atol=1e-3, rtol=1e-3, check_device=False)


@pytest.mark.parametrize("stage", STAGES)
def test_fp32_training_is_the_cpus(train, small, on_cpu, tmp_path, stage):
    assert_same_metrics(train(tmp_path, *small, f"deepspeed={stage}", "train.micro_batch_size=3"), on_cpu)


@pytest.mark.parametrize("stage", ["zero0", "zero2", "zero3"])
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("attention_dropout", [0, 1e-6])  # each takes its own kernel
def test_half_precision_training_follows_the_cpus(train, small, on_cpu, tmp_path, stage, precision, attention_dropout):
    settings = [f"deepspeed={stage}", f"train.precision={precision}", f"model.attention_dropout={attention_dropout}"]
    for line, expected in zip(steps(train(tmp_path, *small, *settings)), steps(on_cpu), strict=True):
        assert line["loss"] == pytest.approx(expected["loss"], rel=0.03)
        assert line["grad_norm"] == pytest.approx(expected["grad_norm"], rel=0.15)


def test_a_cpu_checkpoint_goes_on_and_its_model_replies(train, small, on_cpu, tmp_path):
    run = train(rewind(on_cpu, tmp_path / "run", 7), *small, "deepspeed=zero3")
    assert_same_metrics(run, on_cpu)
    ours, theirs = (edu_dist.load(folder / "model").reply(["i am a chef."], ["hello!"]) for folder in (run, on_cpu))
    assert ours == theirs
