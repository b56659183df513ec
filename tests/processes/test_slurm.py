"""The shipped Slurm scripts under a real Slurm, with only their resource lines changed."""

import json
import os
import shutil

import pytest

from tests.support.harness import ENDLESS, arguments, assert_same_metrics, steps
from tests.support.slurm import PROGRAMS, slurm_cluster

pytestmark = pytest.mark.optin
TWO_NODES = {"nodes": 2, "ntasks-per-node": 1, "cpus-per-task": 1, "gpus-per-node": None}
UNTIL_STOPPED = [*ENDLESS, "valid.every_steps=1000"]


@pytest.fixture
def slurm(tmp_path_factory):
    if os.geteuid() != 0 or not all(map(shutil.which, PROGRAMS)):
        pytest.skip(f"needs root, and {', '.join(PROGRAMS)}")
    with slurm_cluster(tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster


def goes_on(job, run, launches):
    """Waits until the job's nth launch has taken some steps."""
    job.until(lambda: job.output.count("2 cpu ranks") == launches)
    reached = len(steps(run))
    job.until(lambda: len(steps(run)) > reached + 3)


def assert_stays_cancelled(slurm, job, run):
    restarts = job.show("Restarts")
    slurm.run("scancel", job.number)
    job.ends_as("CANCELLED")
    assert job.show("Restarts") == restarts
    assert [line["step"] for line in steps(run)] == list(range(1, len(steps(run)) + 1))
    assert max(run.glob("checkpoints/step-*")).name == f"step-{len(steps(run)):08d}"


def test_two_nodes_give_the_losses_of_one_rank(slurm, small, reference, tmp_path):
    slurm.submit("slurm.sbatch", TWO_NODES, *arguments(small), f"run.dir={tmp_path}").ends_as("COMPLETED")
    assert_same_metrics(tmp_path, reference)


@pytest.mark.parametrize("partition", ["requeue", "grace", "cancel"])
def test_a_preempted_job_goes_on_and_a_cancelled_one_does_not(slurm, small, tmp_path, partition):
    settings = [*small, *UNTIL_STOPPED, f"run.dir={tmp_path}"]
    job = slurm.submit("slurm.sbatch", TWO_NODES, *arguments(settings), partition=partition)
    goes_on(job, tmp_path, launches=1)
    slurm.preempt()
    goes_on(job, tmp_path, launches=2)
    assert "Resuming" in job.output and job.show("Restarts") == "1"
    assert_stays_cancelled(slurm, job, tmp_path)


@pytest.mark.parametrize("warning", ["USR1@60", None], ids=["warned", "not warned"])
def test_at_its_time_limit_a_job_goes_on(slurm, small, tmp_path, warning):
    limit = {"time": 3 if warning else 1, "signal": warning}
    job = slurm.submit("slurm.sbatch", TWO_NODES | limit, *arguments([*small, *UNTIL_STOPPED, f"run.dir={tmp_path}"]))
    goes_on(job, tmp_path, launches=2)
    assert "Resuming" in job.output and ("DUE TO TIME LIMIT" in job.output) == (warning is None)
    assert_stays_cancelled(slurm, job, tmp_path)


def test_a_step_of_one_task_starts_ranks_of_its_own(slurm, small, reference, tmp_path):
    command = ["python", "launchers/train.py", "--ranks=2", *arguments(small), f"run.dir={tmp_path / 'run'}"]
    slurm.run("srun", "--ntasks=1", f"--error={tmp_path / 'log'}", *command)
    assert "2 cpu ranks" in (tmp_path / "log").read_text()
    assert_same_metrics(tmp_path / "run", reference)


def test_a_sweeps_trial_spans_a_ray_cluster_that_contacts_nothing_else(slurm, small, reference, tmp_path):
    options = ["--grid=train.seed=0", "--ranks=2", "--cpus-per-rank=2", "--gpus=0", f"--out={tmp_path}"]
    job = slurm.submit("ray-cluster.sbatch", {"nodes": 2, "gpus-per-node": None}, *arguments(small), *options)
    job.ends_as("COMPLETED")
    run = json.loads((tmp_path / "results.json").read_text())["best"]["run_dir"]
    assert_same_metrics(run, reference)
    assert slurm.packets_sent_outside() == 0
    slurm.run("bash", "-c", "echo > /dev/udp/192.0.2.1/9")  # an address reserved for examples: the count does work
    assert slurm.packets_sent_outside() == 1
