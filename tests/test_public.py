"""The public interface. A line that leaves `fixtures/public.txt` needs an upgrade step in the changelog."""

import inspect
import json
import subprocess
import sys

import edu_dist
from edu_dist.api import DialogueModel
from edu_dist.cli import VERBS, verb_parser
from edu_dist.config import Config, flatten, recipe_names
from tests.support.harness import ROOT


def interface():
    for verb in VERBS:
        for action in verb_parser(verb)._actions:
            for name in action.option_strings or [action.dest.upper()]:
                if name not in ("-h", "--help"):
                    yield from (f"edu-dist {verb} {name} {choice}".strip() for choice in action.choices or [""])
    yield from (f"key {key}={json.dumps(default)}" for key, default in flatten(Config()).items())
    yield from (f"recipe {name}" for name in recipe_names())
    yield from (f"deepspeed {path.stem}" for path in ROOT.glob("ds_configs/*.json"))
    functions = [getattr(edu_dist, name) for name in edu_dist.__all__]
    for function in [*functions, *(value for name, value in vars(DialogueModel).items() if name[0] != "_")]:
        yield f"python {function.__qualname__}({', '.join(inspect.signature(function).parameters)})"


def test_commands_flags_keys_and_functions_are_the_pinned_ones():
    assert sorted(interface()) == (ROOT / "tests/fixtures/public.txt").read_text().splitlines()


def test_help_loads_no_heavy_library():
    run = subprocess.run([sys.executable, "-X", "importtime", "-m", "edu_dist", "--help"], capture_output=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.decode().splitlines()}
    assert b"prepare" in run.stdout and "edu_dist.cli" in imported
    assert not imported & {"torch", "transformers", "datasets", "deepspeed", "ray", "pydantic"}
