"""Which rank this process is, according to whatever launched it. Imports no torch, so it can be read first thing."""

import math
import os
from dataclasses import dataclass

import psutil

from edu_dist.common.errors import UserError

OUR_LAUNCHER = "EDU_DIST_LAUNCHED"
RENDEZVOUS = "EDU_DIST_RENDEZVOUS"  # for ranks that share a node but not a launcher
# `sysexits.h`'s EX_TEMPFAIL: the run saved and stopped on request, and the same command goes on.
STOPPED_EXIT_CODE = 75


@dataclass(frozen=True)
class Placement:
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1
    # Equal on all ranks of one launch on one node, and on no others. None if the ranks must meet at MASTER_ADDR.
    rendezvous: str | None = None
    # The launcher's process ids, nearest first. Empty if the process was started directly.
    launchers: tuple[int, ...] = ()
    by_srun: bool = False

    @classmethod
    def from_environment(cls) -> "Placement":
        try:
            if "RANK" in os.environ and "WORLD_SIZE" in os.environ:
                placement = cls._from_rank_variables()
            # A step of one task, such as `srun --pty bash`, is only a place to run in: it may start ranks of its own.
            elif "SLURM_PROCID" in os.environ and int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
                placement = cls._from_srun()
            else:
                return cls()
        except (KeyError, ValueError) as error:
            raise UserError(f"the launcher's environment variables are incomplete or not numbers: {error}") from None
        if not 0 <= placement.rank < placement.size:
            raise UserError(f"ranks count from 0, and stay below their number. {placement.explain()}")
        return placement

    @classmethod
    def _from_rank_variables(cls) -> "Placement":
        """As deepspeed, torchrun and `edu-dist train --ranks` set them."""
        env = os.environ
        rank = int(env["RANK"])
        size = int(env["WORLD_SIZE"])
        local_rank = int(env.get("LOCAL_RANK", 0))
        local_size = int(env.get("LOCAL_WORLD_SIZE") or env.get("LOCAL_SIZE") or 1)
        launchers = _launchers()
        # torchrun already has a store for the ranks to meet at.
        alone = local_size == size and launchers and "TORCHELASTIC_RUN_ID" not in env
        rendezvous = f"{launchers[0]}-{psutil.Process(launchers[0]).create_time():.2f}" if alone else None
        return cls(rank, size, local_rank, local_size, rendezvous and env.get(RENDEZVOUS, rendezvous), launchers)

    @classmethod
    def _from_srun(cls) -> "Placement":
        """One task for each rank."""
        env = os.environ
        rank = int(env["SLURM_PROCID"])
        size = int(env["SLURM_STEP_NUM_TASKS"])
        nodes = int(env["SLURM_STEP_NUM_NODES"])
        step = "-".join(env.get(f"SLURM_{name}", "0") for name in ("JOB_ID", "STEP_ID", "RESTART_COUNT"))
        rendezvous = step if nodes == 1 else None
        return cls(rank, size, int(env["SLURM_LOCALID"]), math.ceil(size / nodes), rendezvous, by_srun=True)

    def explain(self) -> str:
        """Which variables make this process one rank of several. They may be left over from another job."""
        rank, size = ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS") if self.by_srun else ("RANK", "WORLD_SIZE")
        advice = "" if self.launchers else " If no launcher set them for this command, unset them."
        return f"This process has {rank}={self.rank} and {size}={self.size}.{advice}"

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
    launchers = parents if started_by_runner else parents[:1]
    return tuple(launcher.pid for launcher in launchers)


def _command(process: psutil.Process) -> list[str]:
    try:
        return list(process.cmdline())
    except psutil.Error:
        return []
