"""Which rank this process is, according to whatever launched it. Imports no torch, so it can be read first thing."""

import os
from dataclasses import dataclass

import psutil

from edu_dist.errors import UserError

OUR_LAUNCHER = "EDU_DIST_LAUNCHED"
MEETING = "EDU_DIST_MEETING"  # for ranks that share a node but not a launcher
# `sysexits.h`'s EX_TEMPFAIL: the run saved and stopped on request, and the same command goes on.
STOPPED_EXIT_CODE = 75


@dataclass(frozen=True)
class Placement:
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1
    # Equal on all ranks of one launch on one node, and on no others. None if the ranks must meet at MASTER_ADDR.
    meeting: str | None = None
    # The launcher's process ids, nearest first. Empty if the process was started directly.
    launchers: tuple[int, ...] = ()

    @classmethod
    def from_environment(cls) -> "Placement":
        env = os.environ
        try:
            if "RANK" in env and "WORLD_SIZE" in env:  # deepspeed, torchrun or `edu-dist train --ranks`
                rank, size, local_rank = int(env["RANK"]), int(env["WORLD_SIZE"]), int(env.get("LOCAL_RANK", 0))
                local_size = int(env.get("LOCAL_WORLD_SIZE") or env.get("LOCAL_SIZE") or 1)
                launchers = _launchers()
                # torchrun already has a store for the ranks to meet at.
                alone = local_size == size and launchers and "TORCHELASTIC_RUN_ID" not in env
                meeting = f"{launchers[0]}-{psutil.Process(launchers[0]).create_time():.2f}" if alone else None
                return cls(rank, size, local_rank, local_size, meeting and env.get(MEETING, meeting), launchers)
            if "SLURM_STEP_NUM_TASKS" in env and "SLURM_PROCID" in env:  # one srun task for each rank
                rank, size = int(env["SLURM_PROCID"]), int(env["SLURM_STEP_NUM_TASKS"])
                nodes = int(env["SLURM_STEP_NUM_NODES"])
                step = "-".join(env.get(f"SLURM_{name}", "0") for name in ("JOB_ID", "STEP_ID", "RESTART_COUNT"))
                return cls(rank, size, int(env["SLURM_LOCALID"]), -(-size // nodes), step if nodes == 1 else None)
        except (KeyError, ValueError) as error:
            raise UserError(f"the launcher's environment variables are incomplete or not numbers: {error}") from None
        return cls()

    def orphaned(self) -> bool:
        """Whether a launcher has died. `deepspeed` passes no signal on when it is killed."""
        process = psutil.Process()
        try:
            for launcher in self.launchers:
                if process.ppid() != launcher:
                    return True
                process = psutil.Process(launcher)
        except psutil.NoSuchProcess:
            return True
        return False


def _launchers() -> tuple[int, ...]:
    parents = psutil.Process().parents()[:2]
    if OUR_LAUNCHER in os.environ or "TORCHELASTIC_RUN_ID" in os.environ:
        return (parents[0].pid,)
    # The `deepspeed` command starts `deepspeed.launcher.launch`, which starts the ranks.
    commands = [_command(parent) for parent in parents]
    if not commands or "deepspeed.launcher.launch" not in commands[0]:
        return ()
    started_by_runner = any(os.path.basename(word) in ("deepspeed", "ds") for word in commands[-1][:2])
    return tuple(parent.pid for parent in parents[: 1 + started_by_runner])


def _command(process: psutil.Process) -> list[str]:
    try:
        return list(process.cmdline())
    except psutil.Error:
        return []
