"""The commands in the README run, and those in the manual and the help are valid."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from edu_dist.cli import VERBS, verb_parser
from edu_dist.config import load_config
from edu_dist.corpora import synthetic
from tests.support.builders import write_records
from tests.support.chat import conversation
from tests.support.harness import ROOT, started

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
# They install, are CI itself, or serve until they are stopped.
NOT_RUN = ("make ", "source ", "tensorboard ", "edu-dist serve ")
OF_THE_OPT_IN_TEST = "wenna"  # in the commands that take an hour


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def check(script):
    """Returns how many commands of ours it holds."""
    script = script.replace("\\\n", " ")
    script = re.sub(r"^deepspeed .*launchers/train.py", "edu-dist train", script, flags=re.MULTILINE)
    commands = re.findall(r"^\s*edu-dist ([^|>\n]*)", script, re.MULTILINE)
    for verb, *words in (shlex.split(command, comments=True) for command in commands):
        args = verb_parser(verb).parse_intermixed_args(words)
        if hasattr(args, "settings"):
            load_config(getattr(args, "recipe", "referee"), args.settings)
    return len(commands)


@pytest.mark.parametrize("verb", VERBS)
def test_each_verbs_help_has_a_valid_example(verb):
    assert check(VERBS[verb].__doc__.partition("example: ")[2]) > 0


def test_the_manuals_commands_are_valid():
    assert sum(check(script) for page in PAGES for script in blocks(page, "sh")) > 20


def test_the_manuals_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower(), (page.name, anchor)


@pytest.mark.slow
def test_the_readmes_commands_run(tmp_path):
    write_records(tmp_path / "train.jsonl", synthetic.dialogues(12, seed=0))
    write_records(tmp_path / "valid.jsonl", synthetic.dialogues(2, seed=1))
    write_records(tmp_path / "nli.jsonl", synthetic.inferences(20, seed=2))
    chats = [conversation(["i sail."], [f"hi {number}", "hi"] * 10) for number in range(22)]
    write_records(tmp_path / "chats.jsonl", chats)
    (tmp_path / "launchers").symlink_to(ROOT / "launchers")
    readme = ROOT / "README.md"
    lines = [line for line in "".join(blocks(readme, "sh")).splitlines() if not line.startswith(NOT_RUN)]
    lines = [line for line in lines if OF_THE_OPT_IN_TEST not in line]
    script = "\n".join(["exec < /dev/null", *lines, shlex.join(["python", "-c", *blocks(readme, "python")])])
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with started(["bash", "-ec", script], tmp_path / "log", cwd=tmp_path, PATH=path) as job:
        job.succeeds(timeout=900)
    assert "model: runs/chat/model" in job.output and "padded" not in job.output
    shutil.rmtree(tmp_path / "runs/chat")  # two gigabytes
    assert "2 cpu ranks" in job.output and "delta_p" in job.output and "\x1b" not in job.output
    assert any((tmp_path / re.search(r"tensorboard --logdir (\S+)", readme.read_text())[1]).iterdir())


@pytest.mark.optin
def test_the_readmes_first_example_teaches_a_character(tmp_path):
    """With the real writer, judge and backbone. It takes hours on two cores."""
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    lines = [line for line in "".join(blocks(ROOT / "README.md", "sh")).splitlines() if OF_THE_OPT_IN_TEST in line]
    lines[0] += " || [ $? = 2 ]"  # a student may trip a guard, and still have gained
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with started(
        ["bash", "-ec", "\n".join(["exec < /dev/null", *lines])], tmp_path / "log", cwd=tmp_path, PATH=path
    ) as job:
        job.succeeds(timeout=6 * 3600)
    (outcome,) = json.loads((tmp_path / "runs/wenna/teach.json").read_text())["summary"]["characters"].values()
    assert outcome["after"]["kept"] > outcome["before"]["kept"]
