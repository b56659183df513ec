"""One rank of a trial: a Ray actor that holds its share of a node, and runs `edu-dist train` there."""

import os
import socket
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import ray

from edu_dist.processes.failure import FAILURE_FILE, Failure, reported_failure
from edu_dist.processes.placement import OUR_LAUNCHER, RENDEZVOUS


class Location(NamedTuple):
    node: str
    address: str
    gpus: list[str]


class Rank:
    _process: subprocess.Popen[bytes]

    def location(self) -> Location:
        context = ray.get_runtime_context()
        return Location(context.get_node_id(), ray.util.get_node_ip_address(), list(map(str, ray.get_gpu_ids())))

    def free_port(self) -> int:
        with socket.socket() as probe:
            probe.bind((ray.util.get_node_ip_address(), 0))
            return int(probe.getsockname()[1])

    def start(self, arguments: Sequence[str], variables: dict[str, str], directory: str, log: Path) -> None:
        command = [sys.executable, "-m", "edu_dist", "train", *arguments]
        # It has no name on disk, so nothing is left behind however this actor ends.
        self._failure_file = tempfile.TemporaryFile()  # noqa: SIM115
        descriptor = self._failure_file.fileno()
        environment = os.environ | variables | {FAILURE_FILE: f"/dev/fd/{descriptor}"}
        with log.open("ab") as stream:
            # In a session of its own, a rank that loses this actor is not killed with it, but saves and leaves.
            self._process = subprocess.Popen(
                command,
                env=environment,
                cwd=directory,
                stdout=stream,
                stderr=stream,
                pass_fds=[descriptor],
                start_new_session=True,
            )

    def wait(self, seconds: float) -> int | None:
        try:
            return self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            return None

    def failure(self) -> Failure | None:
        return reported_failure(Path(f"/dev/fd/{self._failure_file.fileno()}"))

    def end(self, seconds: float) -> None:
        self._process.terminate()
        if self.wait(seconds) is None:
            self._process.kill()
            self._process.wait()


def environments(locations: Sequence[Location], port: int, threads: int) -> list[dict[str, str]]:
    """What a launcher would tell each rank. A rank sees the GPUs that its trial has on its node, and no others."""
    shared = {"WORLD_SIZE": len(locations), "OMP_NUM_THREADS": threads, OUR_LAUNCHER: 1, RENDEZVOUS: uuid.uuid4().hex}
    shared |= {"MASTER_ADDR": locations[0].address, "MASTER_PORT": port}
    found = []
    for rank, location in enumerate(locations):
        neighbours = [other for other, each in enumerate(locations) if each.node == location.node]
        place = {"RANK": rank, "LOCAL_RANK": neighbours.index(rank), "LOCAL_WORLD_SIZE": len(neighbours)}
        gpus = ",".join(gpu for other in neighbours for gpu in locations[other].gpus)
        found.append({name: str(value) for name, value in (shared | place).items()} | {"CUDA_VISIBLE_DEVICES": gpus})
    return found
