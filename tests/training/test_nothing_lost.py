"""A run whose folder or shards have suffered keeps what it has, and says what it cannot keep."""

import json
import shutil

import pytest

from edu_dist.common.errors import UserError
from edu_dist.processes import hardware
from edu_dist.shards.store import ShardSet
from edu_dist.training.feed import Feed
from tests.support.harness import flip_byte, lines, rewind, steps

WEIGHTS = "model/model.safetensors"


@pytest.fixture
def again(train, small):
    return lambda run, *settings: train(run, *small, "deepspeed=zero0", *settings)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("known_by", ["its record", "its log"])
def test_a_run_whose_checkpoints_are_gone_is_not_started_again(again, reference, tmp_path, known_by):
    run = rewind(reference, tmp_path / "run", 7)
    shutil.rmtree(run / "checkpoints")
    record = json.loads((run / "run.json").read_text())
    if known_by == "its log":
        del record["has_saved"]
    else:
        record["settings"]["checkpoint.every_steps"] = 1000
    (run / "run.json").write_text(json.dumps(record))
    before = contents(run)
    with pytest.raises(UserError, match=r"no checkpoint left.*model\.init="):
        again(run)
    assert contents(run) == before


def test_a_data_error_saves_the_last_good_step(again, reference, tmp_path, monkeypatch):
    draw = Feed.global_batch

    def fails_at_8(feed, step):
        return ShardSet(str(tmp_path / "gone")) if step == 8 else draw(feed, step)

    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"no shards in .* saved at step 7"):
        patch.setattr(Feed, "global_batch", fails_at_8)
        again(tmp_path / "run", "checkpoint.every_steps=1000")
    assert [path.name for path in tmp_path.glob("run/checkpoints/*")] == ["step-00000007"]
    assert lines(again(tmp_path / "run")) == lines(reference)


def test_damaged_validation_shards_save_the_step_before_the_validation(again, shards, reference, tmp_path, monkeypatch):
    copy = shutil.copytree(shards, tmp_path / "shards")
    draw = Feed.global_batch

    def damages_at_2(feed, step):
        if step == 2:
            flip_byte(next(copy.glob("valid-*.tar")), 2000)
        return draw(feed, step)

    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"valid-.* is damaged.* saved at step 5"):
        patch.setattr(Feed, "global_batch", damages_at_2)
        again(tmp_path / "run", f"data.shards={copy}", "checkpoint.every_steps=1000")
    assert lines(again(tmp_path / "run")) == lines(reference)


@pytest.mark.parametrize("finished", [True, False])
@pytest.mark.parametrize(
    "damage",
    [
        lambda run: shutil.rmtree(run / "model"),
        lambda run: (run / WEIGHTS).write_bytes((run / WEIGHTS).read_bytes()[:9000]),
        lambda run: flip_byte(run / WEIGHTS),
        lambda run: (run / "model/tokenizer.json").unlink(),
    ],
    ids=["missing", "cut", "flipped", "without its tokenizer"],
)
def test_a_lost_model_is_written_again_from_its_checkpoint(again, reference, tmp_path, capsys, finished, damage):
    run = shutil.copytree(reference, tmp_path / "run") if finished else rewind(reference, tmp_path / "run", 12)
    damage(run)
    again(run)
    assert "written again, from the checkpoint of step 12.\n" in capsys.readouterr().err
    assert [(run / name).read_bytes() == (reference / name).read_bytes() for name in (WEIGHTS, "result.json")] == [
        True
    ] * 2


def test_without_the_best_steps_checkpoint_the_next_best_stands_in_and_then_none(again, reference, tmp_path, capsys):
    run = shutil.copytree(reference, tmp_path / "run")
    for name in ("model", "checkpoints/step-00000012"):
        shutil.rmtree(run / name)
    assert json.loads((again(run) / "result.json").read_text())["best_step"] == 10
    assert "Step 12 was better" in capsys.readouterr().err
    for name in ("model", "checkpoints"):
        shutil.rmtree(run / name)
    with pytest.raises(UserError, match="No checkpoint is left to write it from"):
        again(run)


def test_half_a_line_of_the_log_is_dropped(again, reference, tmp_path):
    run = rewind(reference, tmp_path / "run", 7)
    text = (run / "metrics.jsonl").read_text()
    (run / "metrics.jsonl").write_text(text[: text.index('{"step": 7') + 15])
    assert steps(again(run)) == [line for line in steps(reference) if line["step"] != 7]


def test_a_resume_says_when_auto_means_another_precision(again, tmp_path, monkeypatch, capsys):
    for length, precision in enumerate(["fp32", "fp32", "bf16"], 1):
        monkeypatch.setattr(hardware, "resolve_precision", lambda *_, precision=precision: precision)
        again(tmp_path, "train.precision=auto", f"train.max_steps={length}")
        assert ("has trained in fp32" in capsys.readouterr().err) == (precision == "bf16")
