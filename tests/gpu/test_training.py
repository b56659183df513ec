"""Training on CUDA against training on the CPU."""

import pytest
import torch

import edu_dist
from tests.gpu.support import ON_GPU, assert_follows, train_on_cpu
from tests.support.builders import OTHER_KINDS, taken
from tests.support.harness import STAGES, assert_same_metrics, rewind, steps

pytestmark = ON_GPU
SHORT = ["train.max_steps=5", "valid.max_examples=9"]


@pytest.fixture(scope="module")
def on_cpu(small, tmp_path_factory):
    return train_on_cpu(tmp_path_factory.mktemp("edu"), small)


@pytest.mark.parametrize("stage", STAGES)
def test_fp32_training_is_the_cpus(train, small, on_cpu, tmp_path, stage):
    assert_same_metrics(train(tmp_path, *small, f"deepspeed={stage}", "train.micro_batch_size=3"), on_cpu)


@pytest.mark.parametrize("stage", ["zero0", "zero2", "zero3"])
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_half_precision_training_follows_the_cpus(train, small, on_cpu, tmp_path, stage, precision):
    settings = [f"deepspeed={stage}", f"train.precision={precision}", "model.attention_dropout=1e-6"]
    assert_follows(train(tmp_path, *small, *settings), on_cpu)
    assert not torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize("kind", OTHER_KINDS)
def test_every_other_model_trains_as_on_the_cpu(train, small, kinds, tmp_path, kind):
    settings = [*taken([*small, *kinds[kind]]), *SHORT]
    expected = train_on_cpu(tmp_path, settings)
    assert_same_metrics(train(tmp_path / "fp32", *settings), expected, tolerance=5e-3)  # cuDNN's LSTM rounds to TF32
    assert_follows(train(tmp_path / "bf16", *settings, "train.precision=bf16"), expected)


@pytest.mark.parametrize("stage", ["zero0", "zero3"])
def test_compiled_training_follows_the_cpus(train, small, on_cpu, tmp_path, stage):
    settings = [f"deepspeed={stage}", "train.precision=bf16", "train.compile=true", "model.attention_dropout=1e-6"]
    assert_follows(train(tmp_path, *small, *settings), on_cpu)


def test_dropout_changes_the_losses_and_follows_the_seed(train, small, on_cpu, tmp_path):
    settings = [*small, "train.precision=bf16", "model.dropout=0.3"]
    first = train(tmp_path / "first", *settings)
    resumed = train(rewind(first, tmp_path / "resumed", 7), *settings)
    assert steps(first)[0]["loss"] != pytest.approx(steps(on_cpu)[0]["loss"], rel=1e-3)
    assert steps(resumed)[7]["loss"] == pytest.approx(steps(first)[7]["loss"], rel=1e-4)


def test_a_cpu_checkpoint_resumes_and_its_model_replies(train, small, on_cpu, tmp_path):
    run = train(rewind(on_cpu, tmp_path / "run", 7), *small, "deepspeed=zero3")
    assert_same_metrics(run, on_cpu)
    ours, theirs = (edu_dist.load(folder / "model").reply(["i am a chef."], ["hello!"]) for folder in (run, on_cpu))
    assert ours == theirs
