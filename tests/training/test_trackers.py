"""The real wandb and MLflow, offline, in a network namespace that has only loopback."""

import json
import signal
import sqlite3
from contextlib import closing

import psutil
import pytest

from edu_dist.common.errors import UserError
from edu_dist.config import load_config
from tests.support.harness import EDU_DIST, ENDLESS, arguments, steps


def test_names_are_checked():
    assert load_config("bob-tiny", ["run.report_to=WandB, tensorboard,mlflow"]).run.report_to == "wandb,mlflow"
    with pytest.raises(UserError, match="the trackers are wandb and mlflow"):
        load_config("bob-tiny", ["run.report_to=comet"])


@pytest.fixture
def tracked(isolated, small, tmp_path):
    def train(variables, *settings):
        home = [f"HOME={tmp_path}", f"WANDB_API_KEY={'0' * 40}", "HF_HUB_OFFLINE=1"]
        words = arguments([*small, "run.report_to=wandb,mlflow", "run.dir=run", *settings])
        with isolated("env", *home, *variables, *EDU_DIST, "train", *words) as job:
            job.succeeds(timeout=300)
        assert json.loads((tmp_path / "network.json").read_text())["unroutable"] == 0
        return job.output

    return train


@pytest.mark.slow
def test_both_get_the_figures_and_a_resumed_run_keeps_its_ids(tracked, tmp_path):
    variables = ["WANDB_MODE=offline", f"MLFLOW_TRACKING_URI=sqlite:///{tmp_path}/mlflow.db"]
    for length in (2, 4):
        assert "Training goes on" not in tracked(variables, f"train.max_steps={length}")
    ids = json.loads((tmp_path / "run/run.json").read_text())["tracker_ids"]

    launches = sorted((tmp_path / "run/wandb").glob("offline-run-*/*.wandb"))
    assert [path.name for path in launches] == [f"run-{ids['wandb']}.wandb"] * 2
    assert all(b"train/loss" in path.read_bytes() and b"valid/ppl" in path.read_bytes() for path in launches)
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database:
        assert database.execute("select run_uuid, status from runs").fetchall() == [(ids["mlflow"], "FINISHED")]
        losses = database.execute("select step, value from metrics where key = 'train/loss' order by step").fetchall()
    assert losses == [(line["step"], line["loss"]) for line in steps(tmp_path / "run")]


@pytest.mark.slow
def test_trackers_that_fail_do_not_stop_training(tracked, tmp_path):
    output = tracked(["WANDB_MODE=no-such-mode", "MLFLOW_TRACKING_URI=no-such-scheme://x"], "train.max_steps=2")
    assert "wandb failed" in output and "mlflow failed" in output and len(steps(tmp_path / "run")) == 2


@pytest.mark.slow
def test_wandb_without_a_login_asks_nothing(tracked):
    output = tracked(
        ["WANDB_API_KEY=", "WANDB_BASE_URL=http://127.0.0.1:9"], "train.max_steps=2", "run.report_to=wandb"
    )
    assert "wandb login" in output and "choice" not in output


@pytest.mark.slow
def test_the_users_names_are_kept_and_a_stopped_run_is_not_called_finished(isolated, small, tmp_path):
    variables = [f"HOME={tmp_path}", "WANDB_MODE=offline", "WANDB_NAME=my-own-name", "MLFLOW_EXPERIMENT_ID=0"]
    variables += [f"MLFLOW_TRACKING_URI=sqlite:///{tmp_path}/mlflow.db", "HF_HUB_OFFLINE=1"]
    words = arguments([*small, *ENDLESS, "run.report_to=wandb,mlflow", "run.dir=run"])
    with isolated("env", *variables, *EDU_DIST, "train", *words) as job:
        job.until(lambda: steps(tmp_path / "run"))
        psutil.Process(job.process.pid).children()[0].send_signal(signal.SIGTERM)
        assert job.wait() == 75, job.output
    assert b"my-own-name" in next((tmp_path / "run/wandb").glob("offline-run-*/*.wandb")).read_bytes()
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database:
        assert database.execute("select experiment_id, status from runs").fetchall() == [(0, "KILLED")]
