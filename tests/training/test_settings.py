"""The rate's schedules, and what a model's card says."""

import pytest
import torch
import transformers
import yaml

from edu_dist.config import load_config
from edu_dist.training.plan import Plan
from edu_dist.training.reporting.model_card import model_card
from tests.support.builders import make_shards, put_in_hub_cache, taken
from tests.support.chat import conversation


def plan_of(*settings):
    return Plan.make(load_config("bob-tiny", settings), 1)


@pytest.mark.parametrize("schedule", ["linear", "cosine", "constant"])
def test_after_the_ramp_each_schedule_is_transformers(small, schedule):
    plan = plan_of(*small, "train.max_steps=40", "train.ramp_steps=4", "train.lr=1", f"train.schedule={schedule}")
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    theirs = transformers.get_scheduler(schedule, optimizer, num_warmup_steps=0, num_training_steps=36).lr_lambdas[0]
    expected = [0.25, 0.5, 0.75, 1, *map(theirs, range(36))]
    assert [plan.learning_rate(step) for step in range(1, 41)] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("settings", "peak"),
    [([], 1.5e-4 * 33 / 160), (["train.lr=1e-3"], 1e-3), (["train.lr=1e-3", "train.full_rate_rows=66"], 5e-4)],
)
def test_few_conversations_lower_a_chat_models_default_rate_and_say_so(llama, tmp_path, settings, peak):
    dialogues = [conversation(["i sail."], [f"hi {number}", "hi"]) for number in range(34)]
    shards = make_shards(tmp_path, llama, dialogues[1:], dialogues[:1])
    plan = Plan.make(load_config("chat-small", [f"data.shards={shards}", f"model.backbone={llama}", *settings]), 1)
    assert plan.learning_rate(1) == pytest.approx(peak) and bool(plan.warnings()) == (peak != 1e-3)


def card_of(*settings):
    card = model_card(plan_of(*settings), 1, {"valid_ppl": 9.0})
    return card, yaml.safe_load(card.split("---")[1]), yaml.safe_load(card.split("```yaml")[1].split("```")[0])


def test_a_card_names_a_base_model_of_the_hub_and_no_folder(small, bert, tmp_path, monkeypatch):
    assert "base_model" not in card_of(*small)[1]
    put_in_hub_cache(bert, tmp_path / "models--someone--bert", "a" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert card_of(*small, "model.backbone=someone/bert")[1]["base_model"] == "someone/bert"
    assert "base_model" not in card_of(*small, "model.backbone=someone/bert", "model.pretrained=false")[1]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("edu", {"loss.alpha", "model.backbone", "model.u_mask"}),
        ("gpt2", {"model.backbone"}),
        ("cvae-t", {"model.width", "model.latent_size"}),
    ],
)
def test_a_card_has_only_the_settings_that_apply(small, kinds, kind, expected):
    keys = {"loss.alpha", "model.backbone", "model.u_mask", "model.width", "model.latent_size", "data.question_share"}
    assert card_of(*taken([*small, *kinds.get(kind, [])]))[2].keys() & {*keys, "checkpoint.keep"} == expected


def test_a_card_has_the_terms_of_its_own_corpora_alone(cli, small, bert, tmp_path):
    assert "non-commercial" not in card_of(*small)[0]
    (data := tmp_path / "train.txt").write_text("hello __eou__ hi __eou__\n")
    assert cli("prepare", "--train", data, "--valid", data, "--tokenizer", bert, "--out", tmp_path / "out")[0] == 0
    card = card_of(*small, f"data.shards={tmp_path / 'out'}", "loss.nli=false")[0]
    assert "DailyDialog is for non-commercial use only" in card and "PersonalDialog" not in card
