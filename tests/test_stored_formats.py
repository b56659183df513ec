"""What earlier releases stored still opens. A fixture is never written again."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import edu_dist
from edu_dist.common.errors import UserError
from edu_dist.corpora import Source
from edu_dist.corpora.examples import read_examples
from edu_dist.shards.store import ShardSet
from edu_dist.shards.stream import Stream
from edu_dist.sweep.folder import SweepFolder
from edu_dist.sweep.grid import Base
from edu_dist.tokens.encoding import encode
from tests.fixtures import write_preferences
from tests.fixtures.write import CHAT, EDU, RUN
from tests.support.harness import ROOT, assert_same_metrics


@pytest.fixture(params=sorted(ROOT.glob("tests/fixtures/format-*")), ids=lambda path: path.name)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "copy"))
    return request.param


def test_shards_hold_their_examples(stored, cli):
    assert cli("verify", "shards")[0] == 0
    shards = ShardSet("shards")

    def texts(rows):
        return [[ids.tolist() for ids in (row.persona, *row.history, row.response)] for row in rows]

    expected = encode(shards.tokenizer, read_examples([Source(Path("dialogues.jsonl"))]))
    assert texts(Stream(shards, "train")) == texts(expected)
    assert shards.tokenizer.decode(next(iter(Stream(shards, "train"))).negatives[0]) == "i play golf."


def test_a_checkpoint_goes_on_to_the_same_losses(stored, train, capsys):
    for run in (path.name for path in stored.glob("*run")):
        train(run, recipe=f"{run}/config.yaml")
        assert "Resuming" in capsys.readouterr().err
        assert_same_metrics(run, stored / run)
    truncation = json.loads(Path("run/model/config.json").read_text())["model"]["framing"]
    assert truncation.get("version", 1) == (1 if stored.name in ("format-1", "format-2") else 2)


@pytest.mark.slow
def test_the_command_that_began_a_run_goes_on_with_it_although_its_recipe_has_changed(stored, train, capsys):
    for _ in range(2):
        Path("run/result.json").unlink(missing_ok=True)
        shutil.rmtree("run/checkpoints/step-00000004", ignore_errors=True)
        train("run", *EDU, *RUN)
        assert "Resuming" in capsys.readouterr().err
        assert_same_metrics("run", stored / "run")


def test_a_chat_run_goes_on_under_its_recipes_name_with_or_without_its_export(stored, train, tmp_path):
    for run in stored.glob("chat-run"):
        for lost in ("nothing", "model"):
            shutil.rmtree("chat-run")
            shutil.copytree(run, "chat-run", ignore=shutil.ignore_patterns(lost))
            assert_same_metrics(train("chat-run", *CHAT, recipe="chat-small"), run)


@pytest.mark.parametrize("fixture", sorted(ROOT.glob("tests/fixtures/preferences-*")), ids=lambda path: path.name)
def test_a_run_on_preferences_resumes_from_its_stored_reference(fixture, train, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(fixture, tmp_path / "copy"))
    assert cli("show", "shards:train")[1] == cli("show", "pairs.jsonl")[1] != ""
    Path("backbone/model.safetensors").unlink()  # so that it cannot be computed again
    assert_same_metrics(train("run", *write_preferences.RUN, recipe="chat-small"), fixture / "run")


def test_show_and_evaluate_read_the_shards(stored, cli):
    assert cli("show", "shards:valid")[1] == Path("dialogues.jsonl").read_text()
    of_shards, of_file = (
        cli("evaluate", "models/edu", "--data", data, "--json") for data in ("shards", "dialogues.jsonl")
    )
    assert of_shards == of_file and of_file[0] == 0


def test_every_kind_of_model_gives_the_same_scores(stored):
    expected = json.loads(Path("scores.json").read_text())
    for kind, scores in expected["scores"].items():
        found = edu_dist.load(f"models/{kind}").score(*expected["example"])
        assert found == {decoder: pytest.approx(tokens, abs=1e-4) for decoder, tokens in scores.items()}, kind


def test_an_evaluation_pairs_with_a_new_one_under_the_stored_referee(stored, cli):
    cli("evaluate", "models/edu", "--data=dialogues.jsonl", "--referee=referee", "--out=new.json")
    rows = list(csv.DictReader(cli("compare", "evaluation.json", "new.json", "--format=csv")[1].splitlines()))
    old, new = (
        {row["metric"]: row["value"] for row in rows if row["system"] == name} for name in ("evaluation", "new")
    )
    assert old and old.items() <= new.items()
    assert "c_score" in {row["metric"] for row in rows if row["p (bootstrap)"]}


def test_a_sheet_is_read_with_its_key(stored, cli):
    sheet = Path("ratings/sheet.csv")
    sheet.write_text(sheet.read_text().replace(",,,,\n", ",5,4,3,1\n"))
    found = json.loads(cli("ratings", "report", sheet, "--key=ratings/key.json", "--json")[1])
    assert found["systems"]["system"]["relevance"]["mean"] == 3


@pytest.mark.parametrize("base", [Base("run/config.yaml", []), Base("bob-tiny", [*EDU, RUN[1]])])
def test_a_sweep_knows_its_trials(stored, base):
    folder = SweepFolder(Path("sweep"), base)
    residual = folder.base.config({}).model.u_residual
    assert residual == (stored.name != "format-1")
    with pytest.raises(UserError, match=f"u_residual was {residual}"):
        SweepFolder(Path("sweep"), Base(base.recipe, [*base.settings, f"model.u_residual={not residual}"]))
    folder.add([{"train.seed": 2}, {"train.seed": 1}], ranks=1)
    assert [trial.name for trial in folder.trials] == ["000-seed=1", "001-seed=2"]
