"""Debian's Slurm on two nodes, in private namespaces whose only link is the veth pair between them.

It needs root, and the packages slurmctld, slurmd, slurm-client, munge and iproute2. As on Debian and Ubuntu, each
node's own name maps to 127.0.1.1.
"""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.support.harness import ROOT, TIMEOUT, environment, started

PROGRAMS = ["slurmctld", "slurmd", "sbatch", "munged", "ip", "nsenter"]
ADDRESSES = {"node0": "192.168.77.1", "node1": "192.168.77.2"}

CONFIG = """
ClusterName=test
SlurmctldHost=node0({node0})
SlurmUser=root
AuthInfo=cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%n.log
SlurmdPidFile=/run/slurmd-%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
ReturnToService=2
NodeName=node0 NodeAddr={node0} CPUs=2
NodeName=node1 NodeAddr={node1} CPUs=2
PartitionName=requeue Nodes=ALL Default=YES
PartitionName=grace Nodes=ALL PreemptMode=CANCEL GraceTime=60
PartitionName=cancel Nodes=ALL PreemptMode=CANCEL
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
"""

# Process 1 of the namespaces. When it is killed, so is everything in them.
BOOT = """
set -e
mount -t tmpfs tmpfs /run
mkdir /run/munge
head -c 128 /dev/urandom > /run/munge/key
chmod 600 /run/munge/key
munged --force --key-file=/run/munge/key --log-file=/run/munge/log --seed-file=/run/munge/seed

echo "hosts: files" > /run/nsswitch.conf  # there is no name server
mount --bind /run/nsswitch.conf /etc/nsswitch.conf
become() {{
    hostname "$1"
    mount --bind "hosts-$1" /etc/hosts
    ip link set lo up
    ip address add "$2/24" dev wire
    ip link set wire up
    # The default route leads into a dead end, which counts what is sent there.
    sysctl -qw net.ipv6.conf.default.disable_ipv6=1
    ip link add outside arp off up type veth peer name dead-end
    ip link set dead-end up
    ip route add default dev outside src "$2"
}}
export -f become
ip netns add node1
ip link add wire type veth peer name wire netns node1
nsenter --net=/run/netns/node1 unshare --uts --mount bash -ec 'become node1 {node1}; exec slurmd -D' &
become node0 {node0}
slurmctld -D &
slurmd -D &
wait
"""


class Slurm:
    def __init__(self, folder, first_process):
        self.folder, self._first_process = folder, first_process

    def run(self, *command, check=True):
        """On node0, in the checkout, with this Python on the path."""
        enter = ["nsenter", f"--target={self._first_process}", "--net", "--mount", "--pid", "--uts", f"--wd={ROOT}"]
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        variables = environment(SLURM_CONF=self.folder / "slurm.conf", PATH=path, OMP_NUM_THREADS=1)
        done = subprocess.run([*enter, *map(str, command)], env=variables, capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def submit(self, script, resources, *arguments, partition="requeue"):
        """A shipped script with other values in its resource lines. None drops a line."""
        text = (ROOT / "launchers" / script).read_text()
        for name, value in resources.items():
            line = "" if value is None else f"#SBATCH --{name}={value}\n"
            text, found = re.subn(f"#SBATCH --{name}=.*\n", line, text)
            assert found == 1
        (self.folder / script).write_text(text)
        options = ["--parsable", f"--partition={partition}", f"--output={self.folder}/job-%j.log"]
        return SlurmJob(self, self.run("sbatch", *options, self.folder / script, *arguments))

    def preempt(self):
        self.run("sbatch", "--partition=urgent", "--nodes=2", "--exclusive", "--output=/dev/null", "--wrap=true")

    def packets_sent_outside(self):
        nodes = [[], ["nsenter", "--net=/run/netns/node1"]]
        links = [json.loads(self.run(*enter, "ip", "-json", "-stats", "link", "show", "outside")) for enter in nodes]
        return sum(link["stats64"]["tx"]["packets"] for (link,) in links)


class SlurmJob:
    def __init__(self, slurm, number):
        self._slurm, self.number = slurm, number

    @property
    def output(self):
        log = self._slurm.folder / f"job-{self.number}.log"
        return log.read_text() if log.exists() else ""

    def show(self, field):
        return re.search(rf"\b{field}=(\S+)", self._slurm.run("scontrol", "show", "job", self.number))[1]

    def until(self, condition, timeout=TIMEOUT):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline and self.show("JobState") != "FAILED", self.output
            time.sleep(0.2)

    def ends_as(self, state):
        self.until(lambda: self.show("JobState") not in ("PENDING", "RUNNING", "COMPLETING"))
        assert self.show("JobState") == state, self.output


@contextmanager
def slurm_cluster(folder):
    (folder / "slurm.conf").write_text(CONFIG.format(folder=folder, **ADDRESSES))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # which is not used; v2 would ask systemd
    for node in ADDRESSES:
        hosts = ADDRESSES | {node: "127.0.1.1", "localhost": "127.0.0.1"}
        (folder / f"hosts-{node}").write_text("".join(f"{address} {name}\n" for name, address in hosts.items()))
    private = ["unshare", "--net", "--mount", "--uts", "--pid", "--mount-proc", "--kill-child"]
    command = [*private, "bash", "-c", BOOT.format(**ADDRESSES)]
    with started(command, folder / "boot.log", cwd=folder, SLURM_CONF=folder / "slurm.conf") as boot:
        boot.until(lambda: (folder / "slurmctld.log").exists(), timeout=30)
        slurm = Slurm(folder, psutil.Process(boot.process.pid).children()[0].pid)
        boot.until(lambda: slurm.run("sinfo", "-hN", "-purgent", "-o%t", check=False) == "idle\nidle", timeout=60)
        yield slurm
