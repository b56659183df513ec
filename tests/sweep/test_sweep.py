"""Real Ray, always inside a network namespace that has only loopback."""

import json
import signal
import sys

import psutil
import pytest

import edu_dist
from edu_dist.config import load_config
from edu_dist.corpora import synthetic
from tests.support.builders import make_shards
from tests.support.harness import ROOT, arguments, assert_same_metrics, steps, validations

SWEEP = [sys.executable, ROOT / "launchers/sweep.py"]


def family(job):
    return psutil.Process(job.process.pid).children(recursive=True)


def alive(processes):
    def running(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(running, processes))


def results(folder):
    return json.loads((folder / "out/results.json").read_text())


def test_a_sweep_finds_the_best_trial_survives_a_diverging_one_and_stays_on_loopback(
    isolated, small, reference, tmp_path
):
    settings = [setting for setting in small if not setting.startswith("train.lr")]
    with isolated(*SWEEP, *arguments(settings), "--grid=train.lr=1e30,3e-3,1e-5", "--out=out") as job:
        job.until(lambda: "valid_ppl" in job.output)
        processes = family(job)
        job.succeeds()
        assert alive(processes) == []
    network = json.loads((tmp_path / "network.json").read_text())
    assert network["unroutable"] == 0 and {"127.0.0.1"} <= set(network["listening"]) <= {
        "127.0.0.1",
        "::ffff:127.0.0.1",
    }

    found = results(tmp_path)
    assert [trial["status"] for trial in found["trials"]] == ["diverged", "finished", "finished"]
    assert "diverged at step" in found["trials"][0]["cause"] and found["trials"][0]["metric"] is None
    best = found["best"]
    assert best["overrides"] == {"train.lr": 3e-3}
    assert best["metric"] == min(line["valid_ppl"] for line in validations(best["run_dir"])[1:])
    assert_same_metrics(best["run_dir"], reference)
    ours, by_hand = (edu_dist.load(f"{run}/model") for run in (best["run_dir"], reference))
    example = ["i have two dogs."], ["any pets?"]
    assert ours.reply(*example, min_new_tokens=3) == by_hand.reply(*example, min_new_tokens=3) != ""
    assert load_config(str(tmp_path / "out/best.yaml")).train.lr == 3e-3
    assert (tmp_path / "out/heatmap.png").read_bytes().startswith(b"\x89PNG")
    assert [str(path.parent) for path in tmp_path.glob("out/trials/*/checkpoints")] == [best["run_dir"]]


@pytest.mark.optin
def test_interrupted_killed_and_widened_a_sweep_loses_nothing(isolated, train, small, tmp_path):
    settings = [*small, "train.max_steps=150", "checkpoint.every_steps=20", "checkpoint.keep=2", "valid.every_steps=50"]
    command = [*SWEEP, *arguments(settings), "--out=out"]
    first = tmp_path / "out/trials/000-seed=0"
    for number, step in [(signal.SIGINT, 10), (signal.SIGKILL, 70)]:
        with isolated(*command, "--grid=train.seed=0,1") as job:
            job.until(lambda step=step: len(steps(first)) >= step)
            processes = family(job)
            psutil.Process(job.process.pid).children()[0].send_signal(number)
            assert (job.wait() == 75) == (number == signal.SIGINT), job.output
            psutil.wait_procs(processes, 60 if number == signal.SIGKILL else 0)  # its ranks save first
            assert not (first / "result.json").exists()
            assert alive(processes) == [] and any(first.glob("checkpoints/step-*"))
    with isolated(*command, "--grid=train.seed=0,1") as job:
        job.succeeds()
    assert "Resuming" in (first / "rank0.log").read_text()
    assert_same_metrics(first, train(tmp_path / "by-hand", *settings))

    before = {path: path.stat().st_mtime_ns for path in first.rglob("*") if path.is_file()}
    with isolated(*command, "--grid=train.seed=2,0") as job:
        job.succeeds()
    assert [(t["overrides"]["train.seed"], t["steps"]) for t in results(tmp_path)["trials"]] == [
        (n, 150) for n in range(3)
    ]
    assert before == {path: path.stat().st_mtime_ns for path in before}


@pytest.mark.slow
def test_one_trials_ranks_span_the_nodes_of_a_cluster(isolated, small, reference, tmp_path):
    cluster = sys.executable, ROOT / "tests/support/two_nodes.py"
    with isolated(*cluster, *SWEEP, *arguments(small), "--grid=train.seed=0", "--ranks=2", "--out=out") as job:
        job.succeeds()
    run = results(tmp_path)["best"]["run_dir"]
    assert "WARNING: the cluster shows no GPU" in job.output and "--gpus 2" in job.output
    assert "2 cpu ranks" in (tmp_path / run / "rank0.log").read_text()
    assert_same_metrics(run, reference)


@pytest.mark.optin
def test_asha_stops_poor_trials_once_u_is_validated_and_all_failing_is_an_error(isolated, small, tmp_path):
    settings = [setting for setting in small if not setting.startswith("train.lr")] + ["checkpoint.every_steps=999"]
    with isolated(
        *SWEEP,
        *arguments(settings),
        "train.max_steps=300",
        "--grid=train.lr=1e-7,1e-6,3e-3",
        "--asha",
        "--cpus-per-rank=2",
        "--out=out",
    ) as job:
        job.succeeds()
    trials = results(tmp_path)["trials"]
    assert [trial["status"] for trial in trials] == ["stopped", "stopped", "finished"]
    assert all(trial["steps"] < 300 and "valid_ppl_u" in validations(trial["run_dir"])[-1] for trial in trials[:2])
    with isolated(*SWEEP, *arguments(settings), "--grid=train.lr=1e30", "--out=other") as job:
        assert job.wait() == 1 and "no trial finished" in job.output


@pytest.mark.slow
def test_a_chat_model_is_swept_like_any_other(isolated, train, llama, tmp_path):
    shards = make_shards(tmp_path / "shards", llama, synthetic.dialogues(4, seed=0))
    settings = [f"data.shards={shards}", f"model.backbone={llama}", "valid.samples=0", "train.precision=fp32"]
    with isolated(*SWEEP, *arguments(settings, "chat-small"), "--grid=model.lora_rank=2", "--out=out") as job:
        job.succeeds()
    by_hand = train(tmp_path / "run", *settings, "model.lora_rank=2", recipe="chat-small")
    assert_same_metrics(results(tmp_path)["best"]["run_dir"], by_hand)
