"""Starting real ranks, and reading what they leave."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from edu_dist.common.files import write_text

ROOT = Path(__file__).parents[2]
TRAIN = ROOT / "launchers" / "train.py"
EDU_DIST = [sys.executable, "-m", "edu_dist"]
DEEPSPEED = shutil.which("deepspeed", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
STAGES = ["zero0", "zero1", "zero2", "zero3", "zero2-offload", "zero3-offload"]
ENDLESS = ["train.max_steps=100000", "train.patience=null", "checkpoint.every_steps=100000"]
TIMEOUT = 400
_RANK_VARIABLES = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")


def environment(**extra):
    """Without the variables that this process's own rank has set."""
    return {k: v for k, v in os.environ.items() if k not in _RANK_VARIABLES} | {k: str(v) for k, v in extra.items()}


def slow(*values):
    """Values of a parameter that `make test` leaves to `make test-all`."""
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


def arguments(settings, recipe="bob-tiny"):
    return [f"--recipe={recipe}", *settings]


class Job:
    def __init__(self, process, log):
        self.process, self._log = process, log

    @property
    def output(self):
        return self._log.read_text()

    def wait(self, timeout=TIMEOUT):
        return self.process.wait(timeout)

    def succeeds(self, timeout=TIMEOUT):
        assert self.wait(timeout) == 0, self.output

    def peak_memory(self):
        """Waits for the job to succeed. The most GiB that any one of its processes held."""
        _, status, usage = os.wait4(self.process.pid, 0)
        assert status == 0, self.output
        return usage.ru_maxrss / 2**20

    def until(self, condition, timeout=TIMEOUT, pause=0.002):
        deadline = time.monotonic() + timeout
        checked = time.thread_time()
        while not condition():
            assert self.process.poll() is None and time.monotonic() < deadline, self.output
            time.sleep(max(pause, min(10 * (time.thread_time() - checked), 0.05)))  # leaves the core to the job
            checked = time.thread_time()

    def ranks(self):
        """The training processes, in the order of their ranks."""
        family = psutil.Process(self.process.pid).children(recursive=True)
        found = {int(child.environ()["RANK"]): child for child in family if "RANK" in child.environ()}
        return [found[rank] for rank in sorted(found)]


@contextmanager
def started(command, log, cwd=None, **variables):
    """Whatever happens, none of its processes outlives the block."""
    with log.open("w") as stream:
        options = {"stdout": stream, "stderr": stream, "start_new_session": True, "cwd": cwd}
        process = subprocess.Popen(list(map(str, command)), env=environment(**variables), **options)
    try:
        yield Job(process, log)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


LAUNCHES = ExitStack()  # it is closed when the tests end
_waiting_ranks = {}  # under their number: the job, and the folder in which it looks for orders


def train_many(ranks, runs, folder, recipe="bob-tiny"):
    """Start-up takes longer than a small run, so one DeepSpeed launch serves all the tests of this process."""
    if ranks not in _waiting_ranks:
        orders = Path(LAUNCHES.enter_context(TemporaryDirectory()))
        command = [DEEPSPEED, "--num_gpus", ranks, "--module", "tests.support.train_many", orders]
        _waiting_ranks[ranks] = LAUNCHES.enter_context(started(command, orders / "log", cwd=ROOT)), orders
    job, orders = _waiting_ranks.pop(ranks)  # after a failure, the next test gets a new launch
    order = orders / f"{len(list(orders.glob('*.json')))}.json"
    write_text(order, json.dumps([os.getcwd(), recipe, runs]))
    job.until(order.with_suffix(".done").exists, timeout=TIMEOUT + 10 * len(runs), pause=0.1)
    _waiting_ranks[ranks] = job, orders
    for settings in runs:
        assert Path(dict(each.split("=", 1) for each in settings)["run.dir"], "result.json").exists(), job.output


def lines(run):
    path = Path(run) / "metrics.jsonl"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def steps(run):
    return [line for line in lines(run) if "loss" in line]


def validations(run):
    """After the first step."""
    return [line for line in lines(run) if "valid_ppl" in line and line["step"] > 0]


def assert_same_metrics(run, reference, tolerance=1e-3):
    found, expected = lines(run), lines(reference)
    assert len(found) == len(expected) > 0
    for line, expected_line in zip(found, expected, strict=True):
        # ΔP is a small difference of two figures that are compared themselves.
        assert line | {"delta_p": 0} == pytest.approx(expected_line | {"delta_p": 0}, rel=tolerance, abs=1e-6)


def rewind(run, target, step):
    """A copy of a run, as a crash some steps after this checkpoint would have left it."""
    shutil.copytree(run, target)
    (target / "result.json").unlink()
    for checkpoint in (target / "checkpoints").iterdir():
        if checkpoint.name > f"step-{step:08d}":
            shutil.rmtree(checkpoint)
    assert (target / "checkpoints" / f"step-{step:08d}").is_dir()
    return target


def flip_byte(path, position=None):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 if position is None else position] ^= 1
    path.write_bytes(data)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
