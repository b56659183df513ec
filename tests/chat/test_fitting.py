"""A run fits itself to its device."""

import json

import pytest
import torch

from edu_dist.config import load_config
from edu_dist.nn import padded
from edu_dist.processes import hardware
from edu_dist.training import fitting
from edu_dist.training.feed import Feed
from edu_dist.training.memory import GIB, estimate_memory
from edu_dist.training.plan import Plan
from tests.support.builders import make_shards
from tests.support.chat import conversation, long_conversations, write_language_model, write_shapes
from tests.support.harness import assert_same_metrics

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    shards = make_shards(folder / "shards", None, long_conversations(8), long_conversations(1))
    return ["--recipe=chat-8b", f"data.shards={shards}", f"model.backbone={write_shapes(folder / 'model', 'chat-8b')}"]


def test_an_8b_model_is_planned_for_a_gpu_without_its_weights(cli, large):
    def plan(*more):
        code, out, err = cli("train", "--dry-run", "--json", *large, *more)
        assert code == 0, err
        return json.loads(out), err

    small, _ = plan("--memory=24")
    assert small["parameters"] - small["trained_parameters"] == 8_190_735_360  # Qwen3-8B's
    assert 16 < small["peak_gib"] <= 22 and small["activation_checkpointing"] and small["micro_batch_tokens"] < 8 * 2000
    assert 6 < plan("--memory=24GB", "model.quantize=nf4")[0]["peak_gib"] <= 12
    assert not plan("--memory=80")[0]["activation_checkpointing"]
    unfit, warning = plan("--memory=12")
    assert not unfit["fits"] and "Try model.quantize=nf4" in warning


@pytest.mark.parametrize("flags", [["--memory=24"], ["--json"], ["--dry-run", "--memory=0"]])
def test_flags_of_a_dry_run_are_refused_elsewhere(cli, large, flags):
    code, _, err = cli("train", *large, *flags)
    assert code == 1 and "--memory" in err


def test_a_small_device_changes_the_micro_batches_and_not_the_update(chat, settings, tmp_path, monkeypatch, capsys):
    whole = chat(tmp_path / "whole")
    assert "To save memory" not in capsys.readouterr().err
    monkeypatch.setattr(hardware, "memory_for_rank", lambda *_: GIB)
    assert_same_metrics(chat(tmp_path / "fitted"), whole)
    assert " tokens, activation checkpointing." in capsys.readouterr().err


def test_no_micro_batch_passes_the_limit_and_every_rank_has_as_many(settings):
    plan = Plan.make(load_config("chat-small", [*settings, "train.batch_size=9", "train.micro_batch_tokens=300"]), 2)
    first, second = (Feed(plan, rank, pin_memory=False).take(1).micro_batches for rank in (0, 1))
    assert 1 < len(first) == len(second) < 5
    assert max(len(each.inputs.text) for each in (*first, *second)) <= 300


def test_the_users_own_settings_are_kept(settings):
    config = load_config("chat-small", [*settings, "train.activation_checkpointing=no", "train.micro_batch_tokens=999"])
    assert fitting.fitted(Plan.make(config, 1), "fp32", CPU, memory=GIB).fit == (999, False)


WIDER = {"hidden_size": 128, "intermediate_size": 384, "head_dim": 32}


@pytest.mark.parametrize("family", ["llama", "gemma2"])
def test_the_estimate_covers_what_autograd_keeps(settings, tmp_path, family):
    backbone = write_language_model(tmp_path, family, **WIDER)
    plan = Plan.make(load_config("chat-small", [*settings, f"model.backbone={backbone}", "model.lora_rank=4"]), 1)
    measured, _ = kept_by_autograd(plan)
    estimated = estimate_memory(plan, "fp32", CPU).working - plan.meta_model.token_cost(torch.float32, CPU).constant
    assert measured < estimated < 2.2 * measured


def test_it_covers_a_gpu_without_flash_attention_on_rows_that_share_a_persona(tmp_path, monkeypatch):
    """One row brings the persona, and so has many times the tokens of the others."""
    monkeypatch.setattr(padded, "suits_single_rows", lambda _: False)
    persona = ["i have two dogs and i live in paris."] * 20
    rows = [conversation(persona, [f"{number} hello", "hi there."] * 3) for number in range(8)]
    settings = [f"data.shards={make_shards(tmp_path / 'shards', None, rows)}", "train.batch_size=8"]
    settings += [f"model.backbone={write_language_model(tmp_path / 'model', **WIDER)}", "model.lora_rank=4"]
    plan = Plan.make(load_config("chat-small", [*settings, "data.max_response_tokens=24"]), 1)
    measured, batch = kept_by_autograd(plan)
    counted = plan.meta_model.batch_tokens(Feed(plan, 0, pin_memory=False).global_batch(1)["train"])
    assert batch.text.own.real.numel() > 2.5 * len(batch.text)
    assert measured < counted * plan.meta_model.token_cost(torch.float32, CPU).kept


def kept_by_autograd(plan):
    """The bytes, without the weights, for the first micro-batch; and that batch."""
    model = plan.build_model()
    for parameter in model.parameters():
        parameter.data.normal_(0, 0.05)
    model.choose_kernels(torch.clone)
    batch = Feed(plan, 0, pin_memory=False).take(1).micro_batches[0].inputs

    kept = {}
    weights = {parameter.untyped_storage().data_ptr() for parameter in model.parameters()}

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        model(batch, {"nll": 1.0})
    return sum(size for pointer, size in kept.items() if pointer not in weights), batch
