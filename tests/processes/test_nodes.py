"""Each launcher, and two nodes, give the losses of one rank."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.support.builders import put_in_hub_cache
from tests.support.harness import DEEPSPEED, TRAIN, arguments, assert_same_metrics, started

ADDRESSES = ["10.77.0.1", "10.77.0.2"]  # inside the test's own namespaces, which have no other link


def run_all(commands, variables, folder):
    with ExitStack() as stack:
        pairs = enumerate(zip(commands, variables, strict=True))
        for job in [stack.enter_context(started(command, folder / f"log{n}", **env)) for n, (command, env) in pairs]:
            job.succeeds()


def slurm_variables(rank, nodes):
    place = {"PROCID": rank, "LOCALID": rank if nodes == 1 else 0, "STEP_NUM_TASKS": 2, "STEP_NUM_NODES": nodes}
    return {f"SLURM_{name}": value for name, value in (place | {"JOB_ID": os.getpid()}).items()}


def test_two_tasks_with_the_variables_that_srun_sets(small, reference, tmp_path):
    command = [sys.executable, TRAIN, *arguments(small), f"run.dir={tmp_path / 'run'}"]
    run_all([command] * 2, [slurm_variables(rank, nodes=1) for rank in (0, 1)], tmp_path)
    assert_same_metrics(tmp_path / "run", reference)


@pytest.fixture
def nodes():
    """Two network namespaces joined by a veth pair. Yields the prefix that runs a command in each."""
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("needs root and iproute2")
    names = [f"edu-dist-{os.getpid()}-{node}" for node in (0, 1)]

    def ip(command):
        subprocess.run(["ip", *command.split()], check=True)

    with ExitStack() as stack:
        for name in names:
            ip(f"netns add {name}")
            stack.callback(ip, f"netns delete {name}")
        ip(f"link add wire netns {names[0]} type veth peer name wire netns {names[1]}")
        for name, address in zip(names, ADDRESSES, strict=True):
            for command in (f"address add {address}/24 dev wire", "link set wire up", "link set lo up"):
                ip(f"-n {name} {command}")
        yield [["ip", "netns", "exec", name] for name in names]


@pytest.mark.optin
@pytest.mark.parametrize("launcher", ["deepspeed", "torchrun", "srun"])
def test_two_nodes(nodes, small, reference, tmp_path, launcher):
    (tmp_path / "hostfile").write_text("".join(f"{address} slots=1\n" for address in ADDRESSES))
    commands, variables = [], []
    for node, prefix in enumerate(nodes):
        place = [f"--node_rank={node}", f"--master_addr={ADDRESSES[0]}"]
        start = {
            "deepspeed": [DEEPSPEED, f"--hostfile={tmp_path / 'hostfile'}", "--no_ssh", *place],
            "torchrun": [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", *place],
            "srun": [sys.executable],
        }
        commands.append([*prefix, *start[launcher], TRAIN, *arguments(small), f"run.dir={tmp_path / 'run'}"])
        slurm = slurm_variables(node, nodes=2) | {"MASTER_ADDR": ADDRESSES[0]}
        variables.append({"OMP_NUM_THREADS": 1} | (slurm if launcher == "srun" else {}))
    run_all(commands, variables, tmp_path)
    assert_same_metrics(tmp_path / "run", reference)


@pytest.fixture
def ssh_servers(nodes, tmp_path):
    """An sshd in each node's namespace. Yields the options with which ssh gets in."""
    if not all(map(shutil.which, ["sshd", "pdsh"])):
        pytest.skip("needs openssh-server and pdsh")
    key = tmp_path / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    with ExitStack() as stack:
        for prefix, address in zip(nodes, ADDRESSES, strict=True):
            settings = [f"ListenAddress={address}", f"AuthorizedKeysFile={key}.pub", "StrictModes=no", "PidFile=none"]
            sshd = f"{shutil.which('sshd')} -De -f /dev/null -h {key} -o {' -o '.join(settings)}"
            command = [*prefix, "sh", "-c", f"mount -t tmpfs tmpfs /run && mkdir /run/sshd && exec {sshd}"]
            server = stack.enter_context(started(command, tmp_path / f"sshd-{address}"))
            server.until(lambda server=server: "listening" in server.output)
        yield f"-F /dev/null -i {key} -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"


@pytest.mark.optin
def test_over_ssh_the_hubs_variables_come_from_deepspeed_env(nodes, ssh_servers, small, bert, reference, tmp_path):
    put_in_hub_cache(bert, tmp_path / "cache/models--lab--bert", "0" * 40)
    (tmp_path / "hosts").write_text("".join(f"{address} slots=1\n" for address in ADDRESSES))
    launcher = [DEEPSPEED, "--hostfile=hosts", "--no_ssh_check", f"--master_addr={ADDRESSES[0]}"]
    command = [*nodes[0], *launcher, TRAIN, *arguments(small), "model.backbone=lab/bert", "run.dir=run"]
    variables = {"HF_HUB_CACHE": tmp_path / "cache", "HF_HUB_OFFLINE": 1}

    with started(command, tmp_path / "log", tmp_path, PDSH_SSH_ARGS_APPEND=ssh_servers, **variables) as job:
        assert job.wait() != 0 and ".deepspeed_env" in job.output
    (tmp_path / ".deepspeed_env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    with started(command, tmp_path / "log", tmp_path, PDSH_SSH_ARGS_APPEND=ssh_servers) as job:
        job.succeeds()
    assert_same_metrics(tmp_path / "run", reference)
