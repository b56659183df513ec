"""What a process makes of its launcher's variables."""

import os
import sys

import pytest
import torch

from edu_dist.common.errors import UserError
from edu_dist.processes import hardware
from edu_dist.processes.placement import Placement
from tests.support.harness import TRAIN, arguments


@pytest.fixture
def placed(monkeypatch):
    def place(**variables):
        monkeypatch.setattr(os, "environ", {name: str(value) for name, value in variables.items()})
        return Placement.from_environment()

    return place


@pytest.fixture
def visible_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    return lambda count: monkeypatch.setattr(torch.cuda, "device_count", lambda: count)


def srun_task(task, tasks):
    return {"SLURM_PROCID": task, "SLURM_LOCALID": task, "SLURM_STEP_NUM_TASKS": tasks, "SLURM_STEP_NUM_NODES": 1}


def test_a_step_of_one_task_is_no_launcher(placed):
    assert placed(**srun_task(0, tasks=1)) == Placement()


@pytest.mark.parametrize(("gpus", "index"), [(8, 5), (1, 0)], ids=["--gpus-per-node=8", "--gpus-per-task=1"])
def test_a_task_takes_its_own_gpu(placed, visible_gpus, gpus, index):
    visible_gpus(gpus)
    assert hardware.device_for(placed(**srun_task(5, tasks=8))) == torch.device("cuda", index)


def test_other_launchers_ranks_may_not_share_a_gpu(placed, visible_gpus):
    visible_gpus(1)
    with pytest.raises(UserError, match="2 ranks on this node, but it shows 1 GPUs"):
        hardware.device_for(placed(RANK=1, LOCAL_RANK=1, WORLD_SIZE=2, LOCAL_WORLD_SIZE=2))


def test_a_rank_beyond_the_world_is_refused(placed):
    with pytest.raises(UserError, match="RANK=2 and WORLD_SIZE=2"):
        placed(RANK=2, WORLD_SIZE=2)


@pytest.mark.parametrize(("rank", "awaited"), [(0, "ranks 1, 2"), pytest.param(2, "rank 0", marks=pytest.mark.slow)])
def test_with_stale_variables_it_says_whom_it_waits_for_and_why(isolated, small, rank, awaited):
    stale = [f"RANK={rank}", "WORLD_SIZE=3", "MASTER_ADDR=127.0.0.1"]
    with isolated("env", *stale, sys.executable, TRAIN, *arguments(small), "run.dir=run") as job:
        job.until(lambda: "unset them" in job.output, timeout=120)
    assert f"Waiting for {awaited} at MASTER_ADDR=127.0.0.1" in job.output
    assert f"RANK={rank} and WORLD_SIZE=3" in job.output


def test_deepspeeds_own_process_group_has_our_timeout(reference):
    from deepspeed.utils import groups

    from edu_dist.processes.ranks import PATIENCE

    group = groups._get_data_parallel_group()
    assert group is not torch.distributed.group.WORLD
    assert group._get_backend(torch.device("cpu")).options._timeout == PATIENCE


def test_memory_is_tight_once_a_rank_holds_most_of_its_share():
    held = hardware.psutil.Process().memory_info().rss
    ranks_that_fit = hardware.memory_for_rank(torch.device("cpu"), 1) // held
    assert hardware.is_memory_tight(ranks_that_fit + 1) and not hardware.is_memory_tight(1)
