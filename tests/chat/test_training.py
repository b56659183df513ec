"""A chat model on the one loop, and what it exports."""

import json
import math
import shutil

import peft
import pytest
import transformers
from safetensors import safe_open

import edu_dist
from edu_dist.common.errors import UserError
from tests.support.builders import make_shards, put_in_hub_cache, write_records
from tests.support.chat import (
    DIALOGUES,
    EXAMPLE,
    LORA,
    Reference,
    conversation,
    messages,
    perplexity,
    write_language_model,
)
from tests.support.harness import (
    arguments,
    assert_same_metrics,
    flip_byte,
    lines,
    rewind,
    slow,
    steps,
    train_many,
    validations,
)

TUNINGS = {"full": [], "lora": LORA}
STAGES = ["zero0", "zero1", "zero2", "zero3"]


@pytest.fixture(scope="module")
def runs(chat, tmp_path_factory):
    return {name: chat(tmp_path_factory.mktemp(name), *more) for name, more in TUNINGS.items()}


@pytest.mark.parametrize("tuning", TUNINGS)
def test_transformers_opens_the_export_with_the_runs_scores_and_our_replies(runs, llama, tuning):
    folder = runs[tuning] / "model"
    ours, theirs = edu_dist.load(folder), Reference(folder)
    best = min(line["valid_ppl"] for line in validations(runs[tuning]))
    assert perplexity(theirs.score) == pytest.approx(best, rel=1e-4)
    assert best < 0.9 * perplexity(Reference(llama).score)
    assert ours.score(*EXAMPLE) == {"D": pytest.approx(theirs.score(*EXAMPLE), abs=1e-4)}
    assert ours.reply(*EXAMPLE[:2]) == theirs.reply(*EXAMPLE[:2])


@pytest.mark.parametrize("template", [{}, {"template": None}], ids=["its own template", "a plain one"])
def test_conversations_are_learned_and_a_pipeline_stops_by_itself(train, tmp_path, template):
    backbone = write_language_model(tmp_path / "backbone", **template)
    cases = {pet: ([f"i have two {pet}."], ["hello", "hi.", "any pets?"]) for pet in ("dogs", "cats")}
    dialogues = [conversation(persona, [*history, f"yes, {pet}."]) for pet, (persona, history) in cases.items()]
    settings = [f"data.shards={make_shards(tmp_path / 'shards', backbone, dialogues)}", f"model.backbone={backbone}"]
    settings += ["train.max_steps=80", "train.lr=1e-2", "valid.every_steps=80", "data.max_response_tokens=12"]
    folder = train(tmp_path / "run", *settings, recipe="chat-small") / "model"
    shutil.rmtree(backbone)
    ours, pipeline = edu_dist.load(folder), transformers.pipeline("text-generation", str(folder))
    for pet, case in cases.items():
        assert ours.reply(*case) == f"yes, {pet}."
        assert pipeline(messages(*case))[0]["generated_text"][-1]["content"].strip() == f"yes, {pet}."


def test_a_reply_may_be_longer_than_the_cap_in_training(runs):
    ours, theirs = edu_dist.load(runs["full"] / "model"), Reference(runs["full"] / "model")
    capped = ours.reply(*EXAMPLE[:2], min_new_tokens=23)
    longer = ours.reply(*EXAMPLE[:2], min_new_tokens=90, max_new_tokens=90)
    assert len(longer) > len(capped) and longer == theirs.reply(*EXAMPLE[:2], min_new_tokens=90, max_new_tokens=90)


def test_lora_stores_its_adapters_alone_and_peft_opens_them(runs, llama):
    for kind in ("weights", "exp_avg"):
        with safe_open(runs["lora"] / f"checkpoints/step-00000005/{kind}.safetensors", "pt") as stored:
            assert len(stored.keys()) == 2 * 7 * 2 and all(".lora_" in name for name in stored.keys())  # noqa: SIM118
    adapted = Reference(llama)
    adapted.model = peft.AutoPeftModelForCausalLM.from_pretrained(runs["lora"] / "model/adapter")
    assert adapted.score(*EXAMPLE) == pytest.approx(Reference(runs["lora"] / "model").score(*EXAMPLE), abs=1e-4)


def test_a_dry_run_knows_what_lora_freezes(cli, settings):
    out = cli("train", "--dry-run", *arguments([*settings, *TUNINGS["lora"]], "chat-small"))[1]
    adapters = 2 * 4 * (2 * (32 + 32) + 2 * (32 + 16) + 3 * (32 + 48))
    assert f"trained parameters: {adapters:,}\ntraining conversations: 9\n" in out


@pytest.mark.parametrize("tuning", TUNINGS)
def test_a_run_resumes_bit_for_bit(chat, runs, tmp_path, tuning):
    assert lines(chat(rewind(runs[tuning], tmp_path / "run", 2), *TUNINGS[tuning])) == lines(runs[tuning])


def test_lora_does_not_resume_on_other_frozen_weights(chat, llama, tmp_path):
    settings = [*TUNINGS["lora"], f"model.backbone={shutil.copytree(llama, tmp_path / 'backbone')}"]
    chat(tmp_path / "run", *settings)
    write_language_model(tmp_path / "backbone", initializer_range=0.1)
    with pytest.raises(UserError, match=r"frozen weights .* have changed"):
        chat(tmp_path / "run", *settings, "train.max_steps=6")


@pytest.mark.parametrize("tuning", TUNINGS)
@pytest.mark.parametrize(
    "change", ["train.micro_batch_size=1", "train.micro_batch_tokens=250", "train.activation_checkpointing=true"]
)
def test_saving_memory_changes_no_figure(chat, runs, tmp_path, tuning, change):
    assert_same_metrics(chat(tmp_path, *TUNINGS[tuning], change), runs[tuning])


@pytest.mark.parametrize("tuning", TUNINGS)
@pytest.mark.parametrize("stage", ["zero0", *slow("zero2", "zero3")])
def test_bf16_runs_packed_and_stays_close_to_fp32(chat, runs, tmp_path, capsys, tuning, stage):
    run = chat(tmp_path, *TUNINGS[tuning], "train.precision=bf16", f"deepspeed={stage}")
    assert "padded" not in capsys.readouterr().err
    assert [line["loss"] for line in steps(run)] == pytest.approx([x["loss"] for x in steps(runs[tuning])], rel=0.02)


@pytest.mark.parametrize("family", ["gpt2", "gemma2", *slow("mixtral", "gpt_neox", "phi", "lfm2")])
@pytest.mark.parametrize("tuning", TUNINGS)
def test_other_families_train_and_export(chat, tmp_path, capsys, family, tuning):
    backbone = write_language_model(tmp_path / "backbone", family)
    shards = make_shards(tmp_path / "shards", backbone, DIALOGUES[:9], DIALOGUES[9:])
    run = chat(tmp_path / "run", *TUNINGS[tuning], f"model.backbone={backbone}", f"data.shards={shards}")
    assert ("runs padded" in capsys.readouterr().err) == (family in ("gemma2", "lfm2"))
    best = min(line["valid_ppl"] for line in validations(run))
    assert perplexity(Reference(run / "model").score) == pytest.approx(best, rel=1e-4)
    assert best < perplexity(Reference(backbone).score)


@pytest.mark.slow
def test_two_ranks_under_every_stage_give_the_figures_and_the_model_of_one(settings, runs, tmp_path):
    cases = {tmp_path / f"{tuning}-{stage}": (tuning, stage) for tuning in TUNINGS for stage in STAGES}
    two_rank_runs = []
    for folder, (tuning, stage) in cases.items():
        if stage == "zero3":  # it goes on from one rank's checkpoint
            rewind(runs[tuning], folder, 1)
        limit = "train.micro_batch_tokens=180"  # so steps differ in their number of micro-batches
        two_rank_runs.append([*settings, *TUNINGS[tuning], limit, f"deepspeed={stage}", f"run.dir={folder}"])
    train_many(2, two_rank_runs, tmp_path, recipe="chat-small")
    for folder, (tuning, _) in cases.items():
        assert_same_metrics(folder, runs[tuning])
        expected = edu_dist.load(runs[tuning] / "model").score(*EXAMPLE)["D"]
        assert edu_dist.load(folder / "model").score(*EXAMPLE)["D"] == pytest.approx(expected, abs=1e-2)


def test_evaluate_opens_a_model_of_the_hub_that_we_did_not_train(cli, llama, tmp_path, monkeypatch):
    put_in_hub_cache(llama, tmp_path / "models--someone--chat", "a" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    data = write_records(tmp_path / "valid.jsonl", DIALOGUES[9:])
    code, out, err = cli("evaluate", "someone/chat", "--data", data, "--max-new-tokens=3", "--json")
    assert code == 0, err
    assert json.loads(out)["ppl"] == pytest.approx(perplexity(Reference(llama).score), rel=1e-4)


def test_a_damaged_export_is_refused_for_use_and_for_further_training(chat, runs, tmp_path):
    folder = shutil.copytree(runs["full"] / "model", tmp_path / "model")
    flip_byte(folder / "model.safetensors")
    with pytest.raises(ValueError, match="fails its checksum"):
        edu_dist.load(folder)
    with pytest.raises(UserError, match="fails its checksum"):
        chat(tmp_path / "run", f"model.init={folder}")


def test_weights_that_are_not_finite_give_an_error_and_no_reply(cli, chat, llama, tmp_path):
    data = write_records(tmp_path / "valid.jsonl", DIALOGUES[9:])
    for value, message in [(math.nan, "model.norm.weight is not finite"), (3e38, "logits that are not finite")]:
        folder = shutil.copytree(llama, tmp_path / str(value))
        model = transformers.AutoModelForCausalLM.from_pretrained(llama)
        model.model.norm.weight.data.fill_(value)
        model.save_pretrained(folder)
        code, out, err = cli("generate", folder, "--data", data)
        assert (code, out) == (1, "") and message in err
    with pytest.raises(UserError, match="before any training, valid_ppl is nan"):
        chat(tmp_path / "run", f"model.backbone={tmp_path / 'nan'}")
