"""The demo, from an install outside the checkout."""

import re
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.support.harness import ROOT, started, validations

PACKAGED = ["edu_dist", "ds_configs", "tools", "setup.py", "pyproject.toml", "README.md", "LICENSE"]


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def requirement(kind, source):
    source.mkdir()
    for name in PACKAGED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    if kind == "git":
        for words in (["init"], ["add", "."], ["commit", "-m", "Release"]):
            run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", *words, cwd=source)
        return f"git+{source.as_uri()}"
    run(sys.executable, "-m", "build", f"--{kind}", cwd=source)
    return next((source / "dist").iterdir())


def install(kind, folder):
    """The new environment borrows this one's dependencies, but not its link to the checkout."""
    environment = folder / "environment"
    venv.create(environment)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    run(*pip, "install", "--no-deps", requirement(kind, folder / "source"))
    (next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return environment / "bin/edu-dist"


@pytest.mark.parametrize("kind", ["wheel", *(pytest.param(kind, marks=pytest.mark.optin) for kind in ("sdist", "git"))])
@pytest.mark.slow
def test_the_demo_learns_replies_that_follow_the_persona(kind, tmp_path):
    command, home, log = install(kind, tmp_path), tmp_path / "我的 文件", tmp_path / "log"
    home.mkdir()
    with started([command, "demo"], log, cwd=home, PYTHONPATH="") as job:
        job.succeeds()
    assert "2 cpu ranks, ZeRO stage 2" in job.output and "tensorboard --logdir runs/demo/tensorboard" in job.output
    replies = re.findall(r"-> (.*)", job.output)
    facts = ["dogs", "paris", "nurse", "rabbits", "tokyo", "pilot"]
    assert [fact in reply for fact, reply in zip(facts, replies, strict=True)] == [True] * 6, replies
    scores = validations(home / "runs/demo")[-1]
    assert scores["delta_p"] > 0
    assert 1.25 < scores["valid_ppl"] < 1.6  # an answer of about eight tokens has twelve wordings

    # The backbone is cached by now.
    settings = [f"data.shards={home}/runs/demo/shards", f"run.dir={home}/第 2 次", "train.max_steps=2"]
    train = [command, "train", "--ranks=2", "--recipe=bob-tiny", *settings, "valid.max_examples=4"]
    with started(train, log, cwd=home, PYTHONPATH="", HF_HUB_OFFLINE=1, DS_ACCELERATOR="cpu") as job:
        job.succeeds()
    assert len(validations(home / "第 2 次")) == 1 and "\x1b" not in job.output


def test_the_demo_leaves_a_folder_with_other_files_alone(cli, tmp_path):
    (tmp_path / "mine").touch()
    code, _, error = cli("demo", "--out", tmp_path)
    assert code == 1 and "holds other files" in error
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]
