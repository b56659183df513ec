import faulthandler
import json
import pickle
import resource
import shutil
import signal
import sys

import pytest
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from edu_dist.common.errors import UserError
from edu_dist.common.locks import locked
from edu_dist.processes.placement import Placement
from edu_dist.processes.stopping import stop_requests
from edu_dist.training.engine import Engine
from tests.support.builders import make_shards, nli_rows, pair
from tests.support.harness import flip_byte, lines, rewind, slow, steps

FINAL = ["metrics.jsonl", "result.json", "model/model.safetensors", "checkpoints/step-00000012/exp_avg_sq.safetensors"]


def assert_identical(run, expected):
    assert [name for name in FINAL if (run / name).read_bytes() != (expected / name).read_bytes()] == []


@pytest.fixture
def run(reference, tmp_path):
    return rewind(reference, tmp_path / "run", 7)


@pytest.fixture
def again(train, small, run):
    return lambda *settings: train(run, *small, "deepspeed=zero0", *settings)


@pytest.mark.parametrize("stage", ["zero0", "zero2", "zero3"])
@pytest.mark.parametrize("precision", ["fp32", *slow("bf16", "fp16")])
def test_a_resumed_run_is_the_same_bit_for_bit_with_dropout(train, small, tmp_path, stage, precision):
    settings = [*small, "model.dropout=0.2", f"deepspeed={stage}", f"train.precision={precision}"]
    whole = train(tmp_path / "whole", *settings, "checkpoint.every_steps=4")
    for step in (4, 8):
        assert_identical(train(rewind(whole, tmp_path / str(step), step), *settings, "checkpoint.every_steps=4"), whole)


@pytest.mark.parametrize("step", [4, 8], ids=["in the warm-up", "after U has joined"])
def test_a_run_with_the_papers_u_resumes_bit_for_bit(train, small, tmp_path, step):
    settings = [*small, "model.u_residual=false", "model.dropout=0.2", "checkpoint.every_steps=4"]
    whole = train(tmp_path / "whole", *settings)
    assert_identical(train(rewind(whole, tmp_path / "resumed", step), *settings), whole)


def test_nli_rows_still_pass_through_e_and_d_after_a_resume(train, small, reference, tmp_path):
    settings = [*small, "loss.nli_as_dialogue=true", "checkpoint.every_steps=8"]
    whole = train(tmp_path / "whole", *settings)
    assert steps(whole) != steps(reference)
    assert_identical(train(rewind(whole, tmp_path / "resumed", 8), *settings), whole)


@pytest.mark.parametrize("logged", [0, 6], ids=["before training", "after step 5"])
def test_a_run_that_is_stopped_while_validating_validates_when_it_goes_on(
    train, small, reference, tmp_path, monkeypatch, logged
):
    evaluate, batches = Engine.evaluate, []

    def evaluate_and_signal(engine, batch):
        if len(lines(tmp_path)) == logged:
            batches.append(batch)
            signal.raise_signal(signal.SIGUSR1)
        return evaluate(engine, batch)

    with monkeypatch.context() as patch:
        patch.setattr(Engine, "evaluate", evaluate_and_signal)
        train(tmp_path, *small, exit_code=75)
    assert len(batches) == 1 and lines(tmp_path) == lines(reference)[:logged]
    assert_identical(train(tmp_path, *small), reference)


def test_a_second_signal_in_the_middle_of_the_first_ones_handler_blocks_nothing():
    def signal_again(frame, event, _):
        """At every call that the handler makes, so also while it holds any lock."""
        if event == "call":
            signal.raise_signal(signal.SIGTERM)

    with stop_requests(Placement()) as requested:
        faulthandler.dump_traceback_later(60, exit=True)
        sys.settrace(signal_again)
        try:
            signal.getsignal(signal.SIGINT)(signal.SIGINT, None)
        finally:
            sys.settrace(None)
            faulthandler.cancel_dump_traceback_later()
        assert requested()


def test_tensorboard_has_each_step_once_after_a_resume(again, run):
    again()
    events = [event for path in sorted(run.glob("tensorboard/*")) for event in LegacyEventFileLoader(str(path)).Load()]
    losses = [(e.step, v.simple_value) for e in events for v in e.summary.value if v.tag == "train/loss"]
    assert losses == [(line["step"], pytest.approx(line["loss"])) for line in steps(run)]
    assert len(losses) == 12


def test_best_score_and_patience_survive(train, small, tmp_path):
    settings = [*small, "train.lr=0", "train.patience=3", "valid.every_steps=1"]
    whole = train(tmp_path / "whole", *settings)
    resumed = train(rewind(whole, tmp_path / "resumed", 8), *settings)
    assert lines(resumed) == lines(whole)
    assert json.loads((resumed / "result.json").read_text()).items() >= {"steps": 9, "best_step": 6}.items()


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("weights.safetensors", flip_byte),
        ("exp_avg.safetensors", lambda path: path.unlink()),
        ("exp_avg_sq.safetensors", lambda path: path.write_bytes(pickle.dumps({}))),
        (
            "state.json",
            lambda path: path.write_text(path.read_text().replace('"validated_step": 5', '"validated_step": 4')),
        ),
        ("state.json", lambda path: path.write_text("")),
    ],
)
def test_a_damaged_checkpoint_is_reported_and_the_one_before_is_used(again, run, reference, capsys, name, damage):
    damage(run / "checkpoints/step-00000007" / name)
    assert_identical(again(), reference)
    err = capsys.readouterr().err
    assert "step-00000007, which is damaged or incomplete" in err and name in err and "after step 6" in err


def test_a_checkpoint_from_a_later_release_is_left_alone(again, run):
    (run / "checkpoints/step-00000007/state.json").write_text('{"format_version": 99}')
    with pytest.raises(UserError, match="format version 99"):
        again()
    assert (run / "checkpoints/step-00000007").is_dir()


def test_only_the_last_few_are_kept(again, run):
    again("checkpoint.keep=2")
    assert sorted(path.name for path in (run / "checkpoints").iterdir()) == ["step-00000011", "step-00000012"]


def test_a_failed_write_loses_no_earlier_checkpoint(again, run, reference):
    before = sorted((run / "checkpoints").rglob("*"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))  # writes fail part way, as on a full disk
    try:
        with pytest.raises(UserError, match=r"cannot write the checkpoint .*step-00000008"):
            again("checkpoint.keep=1")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert sorted((run / "checkpoints").rglob("*")) == before
    assert_identical(again(), reference)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("train.lr=1e-4", "train.lr was 0.003 and is now 0.0001"),
        ("train.seed=1", "train.seed was 0"),
        ("train.max_steps=10", "shorten it from 12 steps to 10"),
    ],
)
def test_a_change_that_alters_the_run_is_refused(again, run, reference, setting, message):
    with pytest.raises(UserError, match=message):
        again(setting)
    assert lines(run) == lines(reference)


def test_shards_may_move_but_not_change(again, shards, bert, reference, tmp_path):
    other = make_shards(tmp_path / "other", bert, [pair([], "a", "b")] * 33, extra=nli_rows(1))
    with pytest.raises(UserError, match="holds other data"):
        again(f"data.shards={other}")
    assert_identical(again(f"data.shards={shutil.copytree(shards, tmp_path / 'moved')}"), reference)


def test_a_finished_run_does_nothing_until_it_is_made_longer(again, run, reference, capsys):
    again()
    written = {path: path.stat().st_mtime_ns for path in run.rglob("[!.]*")}
    again()
    assert "already finished" in capsys.readouterr().err
    assert {path: path.stat().st_mtime_ns for path in run.rglob("[!.]*")} == written

    again("train.max_steps=20")
    assert "20 steps in place of 12" in capsys.readouterr().err
    assert steps(run)[:12] == steps(reference)
    assert [line["lr"] for line in steps(run)[12:]] == pytest.approx([3e-3 * left / 18 for left in range(8, 0, -1)])


def test_two_launches_cannot_write_one_folder(again, run):
    with locked(run), pytest.raises(UserError, match="another process is writing"):
        again()


def test_a_folder_with_other_files_is_not_overwritten(train, small, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(UserError, match="is not a run folder"):
        train(tmp_path, *small)
    assert (tmp_path / "config.yaml").read_text() == "mine"


@pytest.mark.parametrize("stage", ["zero0", "zero2", "zero3"])
def test_a_non_finite_loss_stops_the_run_and_is_never_exported(train, small, tmp_path, stage):
    with pytest.raises(UserError, match="diverged at step 2: the loss term nll_d is"):
        train(tmp_path, *small, f"deepspeed={stage}", "train.lr=1e30")
    assert len(steps(tmp_path)) == 1 and not (tmp_path / "model").exists()
