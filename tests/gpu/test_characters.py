"""`audit` and `teach` on a model of 3B random weights, through the command line alone.

Random weights say nothing of a character, so these show only that it all runs on the device, and for how long.
"""

import json
import subprocess

from edu_dist.corpora import LABELS
from tests.gpu.support import DEVICE, IS_REHEARSAL, ON_GPU
from tests.support.builders import write_referee
from tests.support.harness import EDU_DIST, ROOT, environment, steps
from tests.support.scripts import PERSONA
from tests.teach.conftest import primed, roles, server  # noqa: F401

pytestmark = ON_GPU
DEPTHS = "--depths=0" if IS_REHEARSAL else "--depths=0,4"
WORSE = 2  # the exit status of a `teach` that did not help


def command(*words):
    """Its exit status, its JSON, and its progress."""
    done = subprocess.run([*EDU_DIST, *map(str, words), "--json"], env=environment(), capture_output=True, text=True)
    print(done.stderr)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout.splitlines()[-1]), done.stderr


def test_audit_with_a_local_model_and_a_local_judge(model_3b, tmp_path, record_property):
    characters, out = ROOT / "tools/characters", tmp_path / "out"
    given = ["--persona", characters / "ines.txt", "--probes", characters / "ines-questions.jsonl"]
    judge = write_referee(tmp_path / "judge", list(LABELS))
    code, summary, progress = command("audit", model_3b, *given, "--judge", judge, DEPTHS, "--out", out)
    record_property("kept", summary["kept"])
    replies = (out / "replies.jsonl").read_text().splitlines()
    record_property("replies", len(replies))
    assert code == 0 and len(replies) >= 18 and (out / "report.html").exists()
    assert "padded" not in progress


def test_teach_with_a_local_student(model_3b, roles, tmp_path, record_property):  # noqa: F811
    """The writer and the judge follow scripts, since what random weights write would rightly be refused."""
    (tmp_path / "odo.txt").write_text(PERSONA)
    out = tmp_path / "out"
    settings = ["--model", model_3b, DEPTHS, "--ranks=1", "--out", out, "train.max_steps=20", "train.lr=6e-4"]
    code, summary, progress = command("teach", tmp_path / "odo.txt", *roles, *settings)
    (run,) = out.glob("training/run-*")
    losses = [line["loss"] for line in steps(run)]
    record_property("steps", len(losses))
    record_property("loss", {"first": losses[0], "last": losses[-1]})
    assert code == (WORSE if summary["worse"] else 0) and (out / "model/model.safetensors").exists()
    assert f"1 {DEVICE.type} rank" in progress and "padded" not in progress
    assert sum(losses[-5:]) < sum(losses[:5])
