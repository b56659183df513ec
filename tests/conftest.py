import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
import torch

from edu_dist.cli import main
from edu_dist.corpora import synthetic
from edu_dist.processes import hardware
from edu_dist.processes.placement import Placement
from edu_dist.processes.ranks import joined
from edu_dist.processes.stopping import stop_signals
from tests.support import builders, chat
from tests.support.in_process import freeze_survivors, train_here

pytest.register_assert_rewrite("tests.support.harness")
UNSHARE = ["unshare", "--map-root-user", "--net"]
# They start first, so that no worker is left with one of them when the other has finished.
LONGEST_FILES = {"test_signals.py", "test_equivalence.py", "test_sweep.py", "test_demo.py", "test_study.py"}
MODULES_BEGUN = set()


def pytest_configure():
    # A background job ignores Ctrl-C, and nohup a hang-up. Commands under test inherit that, but not a handler.
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in LONGEST_FILES)


def pytest_collection_finish(session):
    # DeepSpeed picks its device once for a process. Only a run of the GPU tests alone gets the GPU.
    if not all(item.get_closest_marker("gpu") for item in session.items):
        os.environ["DS_ACCELERATOR"] = "cpu"


def pytest_sessionfinish():
    if harness := sys.modules.get("tests.support.harness"):
        harness.LAUNCHES.close()


def pytest_runtest_setup(item):
    if item.module not in MODULES_BEGUN:
        MODULES_BEGUN.add(item.module)
        freeze_survivors()
    if item.get_closest_marker("gpu") and hardware.device_for(Placement()).type != "cuda":
        pytest.skip("needs a CUDA device, and a run of its own: make gpu-check")


@pytest.fixture(scope="session")
def backbones(tmp_path_factory):
    return {family: builders.write_backbone(tmp_path_factory.mktemp(family), family) for family in builders.FAMILIES}


@pytest.fixture(scope="session")
def bert(backbones):
    return backbones["bert"]


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    return chat.write_language_model(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="session")
def kinds(backbones, tmp_path_factory):
    """Settings that make each model other than EDU a small one."""
    sizes = ["model.layers=2", "model.width=32", "model.heads=2", "model.inner_width=64", "data.max_context_tokens=40"]
    sizes += ["model.latent_size=8", "model.importance_samples=3", "loss.kl_anneal_steps=4", "train.optimizer=adamax"]
    folders = {kind: builders.write_seq2seq(tmp_path_factory.mktemp(kind), kind) for kind in ("bart", "t5")}
    pretrained = {kind: [f"model.backbone={folder}"] for kind, folder in (folders | backbones).items()}
    pretrained |= {"lic": [*pretrained["gpt2"], "data.max_context_tokens=40"], "gdr": pretrained["bert"]}
    pretrained["attention-routing"] = pretrained["openai-gpt"]
    return {kind: builders.taken([f"model.kind={kind}", *pretrained.get(kind, sizes)]) for kind in builders.OTHER_KINDS}


@pytest.fixture(scope="session")
def models(kinds, backbones):
    """Settings for each of `builders.MODELS`."""
    edu = {family: [f"model.backbone={folder}"] for family, folder in backbones.items()} | builders.EDU_VARIANTS
    return {f"edu-{name}": ["model.u_residual=false", *settings] for name, settings in edu.items()} | kinds


@pytest.fixture(scope="session")
def shards(tmp_path_factory, bert):
    """33 pairs, so that an epoch at batch 8 ends with a single row."""
    turns = [example for dialogue in synthetic.dialogues(20, seed=0) for example in dialogue.examples()]
    pairs = [builders.pair(turn["persona"], turn["history"][-1], turn["response"]) for turn in turns]
    for dialogue in pairs[::2]:
        builders.with_negatives(dialogue, ["i play golf.", "paris is my city."])
    nli = [*builders.nli_rows(11), *builders.nli_rows(5, "valid_")]
    return builders.make_shards(tmp_path_factory.mktemp("shards"), bert, pairs[:33], pairs[33:54], nli)


@pytest.fixture(scope="session")
def small(shards, bert):
    """Settings for 12 steps: a warm-up epoch of 5, a joint epoch, and the start of another."""
    return [
        *(f"data.shards={shards}", f"model.backbone={bert}", "model.dropout=0", "train.precision=fp32"),
        *("train.batch_size=8", "train.nli_batch_size=3", "train.max_steps=12", "train.lr=3e-3"),
        *("checkpoint.every_steps=1", "checkpoint.keep=99", "valid.samples=0"),
    ]


@pytest.fixture(scope="session")
def train():
    """Trains on one real DeepSpeed rank, in this process."""
    with joined(Placement(), hardware.device_for(Placement())) as ranks:

        def run(folder, *settings, recipe="bob-tiny", exit_code=0):
            assert train_here(ranks, recipe, [*settings, f"run.dir={folder}"]) == exit_code
            return folder

        yield run


@pytest.fixture(scope="session")
def reference(train, small, tmp_path_factory):
    """A finished run: one rank, no ZeRO, no accumulation."""
    return train(tmp_path_factory.mktemp("reference"), *small, "deepspeed=zero0")


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command in this process, and returns its exit code, output and error output."""
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if k not in ("RANK", "WORLD_SIZE")})

    def run(*words):
        capsys.readouterr()
        return main(list(map(str, words))), *capsys.readouterr()

    return run


@pytest.fixture
def isolated(tmp_path):
    """Starts a command in a network namespace that has only loopback. Ray runs nowhere else."""
    from tests.support.harness import ROOT, started

    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("needs network namespaces")

    @contextmanager
    def run(*command):
        wrapper = [*UNSHARE, sys.executable, ROOT / "tests/support/isolation.py", tmp_path / "network.json"]
        with started([*wrapper, *command], tmp_path / "log", cwd=tmp_path) as job:
            yield job

    return run


@pytest.fixture(autouse=True)
def _signal_handlers_restored():
    """After a request to stop, a rank ignores further signals until it exits. Later tests' commands would too."""
    handlers = {number: signal.getsignal(number) for number in stop_signals()}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
