"""`train.compile`, with torch's own compiler. Each graph takes it some seconds, so the wider checks are opt-in."""

import pytest
import torch
from torch._dynamo.utils import counters

from edu_dist.nn.compiling import compiled
from edu_dist.nn.dropout import dropout
from tests.support.builders import taken
from tests.support.harness import arguments, assert_same_metrics, rewind, steps, train_many

COMPILE = "train.compile=true"
STAGES = ["zero0", "zero1", "zero2", "zero3"]


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.slow
def test_losses_and_gradient_norms_are_the_eager_ones(train, small, reference, tmp_path, stage):
    assert_same_metrics(train(tmp_path, *small, COMPILE, f"deepspeed={stage}"), reference)


@pytest.mark.slow
def test_an_eager_run_goes_on_compiled(train, small, reference, tmp_path):
    assert_same_metrics(train(rewind(reference, tmp_path / "run", 7), *small, COMPILE), reference)


@pytest.mark.slow
def test_200_steps_with_dropout_need_few_graphs_and_resume_exactly(train, small, tmp_path):
    torch.compiler.reset()
    counters.clear()
    settings = [*small, COMPILE, "model.dropout=0.1", "train.max_steps=200", "train.patience=null"]
    settings += ["checkpoint.every_steps=90", "valid.every_steps=50"]
    run = train(tmp_path / "run", *settings)
    # One for each of E, D and U, and one more for an epoch's last batch, which has a single row.
    assert 3 <= counters["stats"]["unique_graphs"] <= 6
    assert not counters["graph_break"] and len(steps(run)) == 200
    assert steps(run)[-1]["nll_d"] < steps(run)[0]["nll_d"] / 2
    assert steps(train(rewind(run, tmp_path / "resumed", 180), *settings)) == steps(run)


def test_compiled_dropout_has_its_rate_and_independent_masks(tmp_path, monkeypatch):
    # The shared cache may hold code that was generated under another ATEN_CPU_CAPABILITY, and does not compile here.
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))

    def twice(x):
        return torch.stack([dropout(x, 0.1), dropout(x, 0.1)])

    x = torch.ones(700, 256, requires_grad=True)
    both = compiled(twice)(x)
    first, second = (both == 0).float()
    assert first.mean().item() == pytest.approx(0.1, abs=0.003)
    for other in (second, first.roll(1, 0), first.roll(1, 1)):
        assert (first * other).mean().item() == pytest.approx(0.01, abs=0.001)
    torch.testing.assert_close(torch.autograd.grad(both.sum(), x)[0], both.sum(0))


@pytest.mark.parametrize("kind", ["bart", "lstm-cvae"])
def test_a_model_without_our_layers_refuses_it(cli, small, kinds, kind):
    code, _, error = cli("train", "--dry-run", *arguments([*taken([*small, *kinds[kind]]), COMPILE]))
    assert code == 1 and f"train.compile has no effect on model.kind={kind}" in error


@pytest.mark.optin
def test_two_ranks_of_which_one_may_have_no_row(small, reference, tmp_path):
    runs = {stage: [f"deepspeed={stage}"] for stage in STAGES}
    runs["recomputed"] = ["deepspeed=zero3", "train.activation_checkpointing=true"]
    train_many(2, [[*small, COMPILE, *run, f"run.dir={tmp_path / name}"] for name, run in runs.items()], tmp_path)
    for name in runs:
        assert_same_metrics(tmp_path / name, reference)


@pytest.mark.optin
@pytest.mark.parametrize("name", ["edu-gpt2", "cvae-t", "transformer", "gpt2"])
def test_other_models(train, small, models, tmp_path, name):
    settings = taken([*small, *models[name], "loss.l_d=false"])
    assert_same_metrics(train(tmp_path / "compiled", *settings, COMPILE), train(tmp_path / "eager", *settings))


@pytest.mark.optin
@pytest.mark.parametrize("stage", ["zero0", "zero3"])
def test_bf16_follows_fp32(train, small, reference, tmp_path, stage):
    run = train(tmp_path, *small, COMPILE, f"deepspeed={stage}", "train.precision=bf16")
    for line, expected in zip(steps(run), steps(reference), strict=True):
        assert line["loss"] == pytest.approx(expected["loss"], rel=0.03)
