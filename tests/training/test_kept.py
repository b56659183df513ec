"""`valid.probes` audits the model at each validation, and `valid.metric=kept` goes by that."""

import json

import pytest

from edu_dist.audit.during_training import StoredAudit
from edu_dist.cli import main
from edu_dist.common.errors import UserError
from edu_dist.corpora import LABELS
from edu_dist.export import bundle
from edu_dist.inference.generation import Generator
from tests.support.builders import make_shards, write_jsonl, write_referee
from tests.support.chat import DIALOGUES
from tests.support.harness import assert_same_metrics, lines, train_many, validations

FACT = "i have two dogs."
# Two batches, the second with a single probe.
QUESTIONS = [f"{opening} {pet}?" for opening in ("any", "two", "no") for pet in ("dogs", "cats", "pets")]


@pytest.fixture(scope="module")
def audit(llama, tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    judge = write_referee(folder / "judge", list(LABELS), favoured="entailment")
    probes = write_jsonl(folder / "asked.jsonl", [{"question": each, "fact": FACT} for each in QUESTIONS])
    words = [llama, "--persona", FACT, "--probes", probes, "--judge", judge, "--depths=0", "--max-new-tokens=5"]
    assert main(["audit", *map(str, words), f"--out={folder / 'audit'}"]) == 0
    return folder / "audit"


@pytest.fixture(scope="module")
def settings(audit, llama, tmp_path_factory):
    shards = make_shards(tmp_path_factory.mktemp("shards"), None, DIALOGUES[:4], DIALOGUES[4:5])
    sizes = ["train.max_steps=3", "valid.every_steps=1", "valid.samples=0", "train.lr=3e-3", "train.precision=fp32"]
    return [f"data.shards={shards}", f"model.backbone={llama}", "valid.metric=kept", f"valid.probes={audit}", *sizes]


def test_the_judge_gets_the_models_greedy_replies_and_its_figure_picks_the_model(
    train, settings, audit, tmp_path, monkeypatch, capsys
):
    judged, figures = [], iter([0.1, 0.2, 0.6, 0.4])
    monkeypatch.setattr(StoredAudit, "kept", lambda _, replies: judged.append(replies) or next(figures))
    run = train(tmp_path, *settings, recipe="chat-small")
    assert [line["kept"] for line in validations(run)] == [0.2, 0.6, 0.4]
    assert json.loads((run / "result.json").read_text())["best_step"] == 2
    assert "kept: 0.1 before training, 0.6 after" in capsys.readouterr().out
    replies = Generator(bundle.load(str(run / "model")), {"max_new_tokens": 5})(StoredAudit(audit).examples)
    assert judged[2] == [reply for (reply,) in replies] != judged[0]


def test_probes_give_a_curve_for_any_model_under_any_metric(train, small, audit, tmp_path):
    run = train(tmp_path, *small, f"valid.probes={audit}", "train.max_steps=1", "train.warmup_epochs=0")
    assert [0 <= line["kept"] <= 1 for line in lines(run) if "valid_ppl" in line] == [True, True]


@pytest.mark.parametrize(("probes", "message"), [("null", "needs probes"), ("nowhere", "nowhere does not exist")])
def test_it_is_refused_without_probes(train, settings, tmp_path, probes, message):
    with pytest.raises(UserError, match=message):
        train(tmp_path, *settings, f"valid.probes={probes}", recipe="chat-small")


@pytest.mark.optin
def test_two_ranks_give_the_figures_of_one(train, settings, tmp_path):
    stages = ("zero2", "zero3")
    runs = [[*settings, f"deepspeed={stage}", f"run.dir={tmp_path / stage}"] for stage in stages]
    train_many(2, runs, tmp_path, recipe="chat-small")
    one = train(tmp_path / "one", *settings, recipe="chat-small")
    assert lines(one)[0]["kept"] > 0
    for stage in stages:
        assert_same_metrics(tmp_path / stage, one)
