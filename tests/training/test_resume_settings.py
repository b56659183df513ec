"""A run goes on from what it stored, saves by the clock, and says what it did to the model."""

import json
import re
import shutil

import pytest

from edu_dist.common.errors import UserError
from edu_dist.config import kinds, loading
from edu_dist.corpora import synthetic
from edu_dist.training import save_clock
from tests.support.builders import make_shards
from tests.support.chat import CHATML, write_language_model
from tests.support.harness import edit_json, lines, rewind, validations


@pytest.fixture
def chat(train, tmp_path):
    backbone = write_language_model(tmp_path / "backbone", template="{{ strftime_now('%d %B') }}" + CHATML)
    shards = make_shards(tmp_path / "shards", None, synthetic.dialogues(8, 0))
    settings = [f"data.shards={shards}", f"model.backbone={backbone}", "train.precision=fp32", "valid.samples=0"]
    settings += ["train.max_steps=4", "checkpoint.every_steps=2"]
    return lambda folder, *more, recipe="chat-small": train(folder, *settings, *more, recipe=recipe)


def test_a_changed_config_or_template_of_the_backbone_changes_nothing(chat, tmp_path):
    whole = chat(tmp_path / "whole")
    edit_json(tmp_path / "backbone/config.json", rms_norm_eps=0.5)
    (tmp_path / "backbone/chat_template.jinja").write_text("be brief" + CHATML)
    resumed = chat(rewind(whole, tmp_path / "resumed", 2))
    assert lines(resumed) == lines(whole) != lines(chat(tmp_path / "new"))
    for name in ("config.json", "chat_template.jinja", "model.safetensors"):
        assert (resumed / "model" / name).read_bytes() == (whole / "model" / name).read_bytes()


def test_a_template_is_told_the_day_on_which_the_run_began(chat, tmp_path):
    whole = chat(tmp_path / "whole")
    resumed = rewind(whole, tmp_path / "resumed", 2)
    began = json.loads((resumed / "run.json").read_text())["began"]
    edit_json(resumed / "run.json", began="2020-02-02" if began[5:] != "02-02" else "2020-03-03")
    assert lines(chat(resumed)) != lines(whole)


def test_edu_goes_on_without_its_backbone(train, small, bert, tmp_path):
    settings = [*small, f"model.backbone={shutil.copytree(bert, tmp_path / 'backbone')}"]
    whole = train(tmp_path / "whole", *settings)
    shutil.rmtree(tmp_path / "backbone")
    assert lines(train(rewind(whole, tmp_path / "resumed", 7), *settings)) == lines(whole)


@pytest.mark.parametrize("record", ["names its recipe", "is from before that"])
def test_changed_values_of_a_shipped_recipe_or_of_a_default_change_nothing(chat, tmp_path, monkeypatch, record):
    whole = chat(tmp_path / "whole")
    recipes = shutil.copytree(loading.RECIPES, tmp_path / "recipes")
    (recipes / "chat-small.yaml").write_text("model:\n  kind: chat\ntrain:\n  lr: 1e-2\n  batch_size: 2\n")
    monkeypatch.setattr(loading, "RECIPES", recipes)
    monkeypatch.setitem(kinds.DEFAULTS["chat"], "model.dropout", 0.5)
    resumed = rewind(whole, tmp_path / "resumed", 2)
    if record != "names its recipe":
        edit_json(resumed / "run.json", recipe=None, given=None)
    assert lines(chat(resumed)) == lines(whole)
    with pytest.raises(UserError, match=r"train\.lr was 0\.00015 and is now 0\.01"):
        chat(resumed, "train.lr=1e-2")


def test_another_recipe_or_a_setting_left_out_is_still_refused(chat, tmp_path):
    chat(tmp_path / "run", "train.seed=1")
    with pytest.raises(UserError, match=r"train\.batch_size was 4 and is now 8"):
        chat(tmp_path / "run", "train.seed=1", recipe="chat-medium")
    with pytest.raises(UserError, match=r"train\.seed was 1 and is now 0"):
        chat(tmp_path / "run")


@pytest.mark.parametrize(("minutes", "saved"), [("5", [12]), ("null", [12]), ("1e-9", list(range(1, 13)))])
def test_checkpoints_come_by_the_clock_too(train, small, tmp_path, monkeypatch, minutes, saved):
    monkeypatch.setattr(save_clock, "_TRAINING_FOR_EACH_SECOND_OF_SAVING", 0)
    train(tmp_path, *small, "checkpoint.every_steps=1000", f"checkpoint.every_minutes={minutes}")
    assert sorted(int(path.name[5:]) for path in tmp_path.glob("checkpoints/step-*")) == saved


@pytest.mark.parametrize(("save_seconds", "interval"), [(1, 300), (100, 900)])
def test_a_slow_save_stretches_the_interval(monkeypatch, save_seconds, interval):
    now = [0]
    monkeypatch.setattr(save_clock, "monotonic", lambda: now[0])
    clock = save_clock.SaveClock(5)
    with clock.saving():
        now[0] += save_seconds
    now[0] += interval - 1
    assert not clock.is_due()
    now[0] += 1
    assert clock.is_due()


@pytest.mark.parametrize(("lr", "is_worse"), [(3e-3, False), (3.0, True)])
def test_a_run_prints_its_score_before_and_after_and_says_if_that_is_worse(chat, tmp_path, capsys, lr, is_worse):
    run = chat(tmp_path / "run", f"train.lr={lr}")
    out, err = capsys.readouterr()
    first, later = lines(run)[0], validations(run)
    before, after = map(float, re.search(r"valid_ppl: (\S+) before training, (\S+) after", out).groups())
    assert first["step"] == 0 and (after > before) == is_worse
    assert (before, after) == pytest.approx((first["valid_ppl"], min(each["valid_ppl"] for each in later)), rel=1e-4)
    assert ("made the model worse" in err) == is_worse == ("best so far" not in err)


def test_a_run_that_fails_in_its_first_step_may_start_again_with_other_settings(chat, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr("edu_dist.training.engine.Engine.backward", lambda *_: (_ for _ in ()).throw(MemoryError))
        chat(tmp_path / "run")
    assert [line["step"] for line in lines(chat(tmp_path / "run", "train.batch_size=8"))] == [0, 1, 1, 2, 2, 3, 3, 4, 4]


def test_edu_trains_alike_on_text_alone_and_says_what_its_caps_cut(train, small, bert, tmp_path, capsys):
    dialogues = list(synthetic.dialogues(8, 0))
    settings = [*small, "loss.nli=false", "train.max_steps=2", "data.max_persona_tokens=4"]
    text, ids = (make_shards(tmp_path / name, each, dialogues) for name, each in [("text", None), ("ids", bert)])
    assert lines(train(text / "run", *settings, f"data.shards={text}")) == lines(
        train(ids / "run", *settings, f"data.shards={ids}")
    )
    pairs = sum(len(dialogue.pairs) for dialogue in dialogues)
    assert f"cut: in {pairs} of {pairs} pairs the persona, query and response are cut to 4," in capsys.readouterr().err
