"""The check's own machinery. `make gpu-rehearsal` runs its stages."""

import json
import shlex
import zipfile
from argparse import Namespace

import gpu_check
import psutil
from gpu import running, wheels
from gpu.stages import STAGES, Command

from tests.support.harness import ROOT

HANGS = (
    "import subprocess, time; child = subprocess.Popen(['sleep', '600'], start_new_session=True); "
    "print('{\"child\": %d}' % child.pid, flush=True); time.sleep(600)"
)


def test_a_stage_goes_past_a_failure_and_ends_at_its_limit_with_its_figures(tmp_path, monkeypatch):
    scripts = ["raise SystemExit(3)", "print('{\"speed\": 2}'); print('done')", HANGS, "print('never')"]
    monkeypatch.setitem(STAGES, "made", [Command(f"-S -c {shlex.quote(each)}", None) for each in scripts])
    assert not gpu_check.run_stage("made", Namespace(seconds=5, rehearse=False, results=tmp_path), {})
    lines = list(map(json.loads, (tmp_path / running.FIGURES).read_text().splitlines()))
    assert [line["outcome"] for line in lines] == ["failed", "passed", "out of time", "out of time"]
    assert lines[1]["figures"] == {"speed": 2} and "done" in (tmp_path / running.LOG).read_text()
    child = lines[2]["figures"]["child"]
    left = [each for each in psutil.process_iter(["status"]) if each.pid == child]
    assert all(each.info["status"] == psutil.STATUS_ZOMBIE or psutil.wait_procs([each], 5)[0] for each in left)


def test_every_file_of_gpu_tests_is_in_a_stage_and_every_stage_in_the_manual():
    commands = " ".join(command.on_gpu for stage in STAGES.values() for command in stage)
    assert [path.name for path in ROOT.glob("tests/gpu/test_*.py") if path.name not in commands] == []
    assert [name for name in STAGES if f"| `{name}` |" not in (ROOT / "docs/gpu-check.md").read_text()] == []


def test_a_trimmed_wheel_keeps_the_nodes_library_and_a_true_record(tmp_path):
    names = ["bitsandbytes/__init__.py", *(f"bitsandbytes/libbitsandbytes_cuda{n}.so" for n in (130, 126))]
    with zipfile.ZipFile(tmp_path / "whole.whl", "w") as wheel:
        for name in names:
            wheel.writestr(name, name)
        wheel.writestr("b.dist-info/RECORD", "".join(f"{name},hash,1\n" for name in names))
    wheels.copy_trimmed(tmp_path / "whole.whl", tmp_path / "trimmed.whl", kept=[names[1]])
    with zipfile.ZipFile(tmp_path / "trimmed.whl") as wheel:
        assert wheel.namelist() == [*names[:2], "b.dist-info/RECORD"] and wheel.read(names[1]) == names[1].encode()
        assert wheel.read("b.dist-info/RECORD").decode().split() == [f"{name},hash,1" for name in names[:2]]
