"""A mixture of experts is trained with its balancing loss."""

import pytest
import torch
import transformers

from edu_dist.corpora.examples import Example
from edu_dist.export import bundle
from tests.support.chat import DIALOGUES, LORA, write_language_model
from tests.support.harness import assert_same_metrics, slow, steps


@pytest.fixture(scope="module")
def mixtral(tmp_path_factory):
    return write_language_model(tmp_path_factory.mktemp("mixtral"), "mixtral", router_aux_loss_coef=0.5)


@pytest.mark.parametrize("packs", [True, False])
def test_each_sequence_has_the_loss_that_transformers_gives_it_alone(mixtral, packs):
    loaded, theirs = bundle.load(str(mixtral)), transformers.AutoModelForCausalLM.from_pretrained(mixtral)
    model = loaded.model
    if not packs:
        model.packs = False
        model.lm.set_attn_implementation("sdpa")
    rows = loaded.rows([Example(**each) for dialogue in DIALOGUES[:2] for each in dialogue.examples()])
    found = model(model.collate({"train": rows}, ["D"]), {"balance": 1.0}).losses["balance"]
    sequences = [torch.tensor(row.transcripts[0].ids[None, :-1].tolist()) for row in rows]
    expected = [theirs(ids, output_router_logits=True).aux_loss.item() for ids in sequences]
    assert found.tolist() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("tuning", [[], LORA], ids=["full", "lora"])
@pytest.mark.parametrize("stage", ["zero0", *slow("zero2", "zero3")])
def test_it_counts_in_the_loss_however_the_batch_is_split(chat, mixtral, tmp_path, tuning, stage):
    settings = [*tuning, f"model.backbone={mixtral}", "valid.samples=0"]
    run = chat(tmp_path / "whole", *settings)
    assert all(line["loss"] == pytest.approx(line["nll"] + 0.5 * line["balance"]) for line in steps(run))
    savings = ["train.micro_batch_size=1", "train.activation_checkpointing=true", f"deepspeed={stage}"]
    assert_same_metrics(chat(tmp_path / "split", *settings, *savings), run)
    half = chat(tmp_path / "half", *settings, "train.precision=bf16", f"deepspeed={stage}")
    assert steps(half)[0]["loss"] == pytest.approx(steps(run)[0]["loss"], rel=0.02)
