"""Real processes, really killed. Each case goes on with the run that the one before left."""

import os
import shutil
import signal
import sys

import psutil
import pytest

from tests.support.harness import DEEPSPEED, EDU_DIST, TRAIN, arguments, flip_byte, lines, started, steps

STOPPED = 75
OURS = [*EDU_DIST, "train", "--ranks=2"]
THEIRS = [DEEPSPEED, "--num_gpus=2", TRAIN]


def checkpoints(run):
    return sorted(int(path.name[5:]) for path in run.glob("checkpoints/step-*"))


def assert_gone(processes, timeout=60):
    psutil.wait_procs(processes, timeout)
    assert [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.slow
def test_stopped_and_killed_in_every_way_a_run_ends_as_if_left_alone(small, tmp_path):
    settings = [*small, "model.dropout=0.1", "train.max_steps=100", "train.warmup_epochs=2", "train.patience=null"]
    settings += ["valid.every_steps=20", "checkpoint.every_steps=7", "checkpoint.keep=2"]
    whole, run, log = tmp_path / "whole", tmp_path / "run", tmp_path / "log"
    with started([*OURS, *arguments(settings), f"run.dir={whole}"], log) as job:
        job.succeeds()

    def interrupted(launcher, action, saves):
        reached = len(steps(run))
        with started([*launcher, *arguments(settings), f"run.dir={run}"], log) as job:
            job.until(lambda: len(steps(run)) >= reached + 3)
            ranks = job.ranks()
            assert {link.laddr.ip for rank in ranks for link in rank.net_connections()} == {"127.0.0.1"}
            action(job, ranks)
            code = job.wait(60)
            assert_gone(ranks)
        assert len(ranks) == 2 and not (run / "result.json").exists()
        assert not saves or (checkpoints(run)[-1] == steps(run)[-1]["step"] and "Stopped and saved" in job.output)
        return code

    def kill_while_saving(job, ranks):
        job.until(lambda: (run / "checkpoints/.partial/weights.safetensors").exists())
        os.killpg(job.process.pid, signal.SIGKILL)

    assert interrupted(OURS, lambda job, ranks: ranks[1].send_signal(signal.SIGUSR1), saves=True) == STOPPED
    assert interrupted(OURS, kill_while_saving, saves=False) == -signal.SIGKILL
    assert interrupted(OURS, lambda job, ranks: job.process.terminate(), saves=True) == STOPPED
    assert interrupted(OURS, lambda job, ranks: os.killpg(job.process.pid, signal.SIGINT), saves=True) == STOPPED
    assert interrupted(THEIRS, lambda job, ranks: job.process.kill(), saves=True) == -signal.SIGKILL
    assert interrupted(OURS, lambda job, ranks: ranks[1].kill(), saves=False) == 128 + signal.SIGKILL

    with started([*THEIRS, *arguments(settings), f"run.dir={run}"], log) as job:
        job.succeeds()
    assert lines(run) == lines(whole)
    assert (run / "model/model.safetensors").read_bytes() == (whole / "model/model.safetensors").read_bytes()


@pytest.mark.slow
def test_a_flipped_byte_stops_all_ranks_and_names_the_shard(small, shards, tmp_path):
    shard = next(shutil.copytree(shards, tmp_path / "shards").glob("contradiction-*"))
    flip_byte(shard, 2000)
    settings = [*small, f"data.shards={shard.parent}", f"run.dir={tmp_path / 'run'}"]
    with started([*THEIRS, *arguments(settings)], tmp_path / "log") as job:
        assert job.wait() != 0
    assert f"{shard.name} is damaged" in job.output and "Traceback" not in job.output


@pytest.mark.optin
def test_a_rank_that_falls_silent_ends_the_job(small, tmp_path):
    settings = [*small, "train.max_steps=100000", "train.patience=null", f"run.dir={tmp_path / 'run'}"]
    with started([sys.executable, TRAIN, "--ranks=2", *arguments(settings)], tmp_path / "log") as job:
        job.until(lambda: steps(tmp_path / "run"))
        ranks = job.ranks()
        ranks[1].suspend()
        assert job.wait(120) != 0
        assert_gone(ranks)
    assert "fell silent" in job.output
