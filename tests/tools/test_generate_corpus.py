import subprocess
import sys

from tests.support.harness import ROOT


def test_the_corpus_has_the_asked_size_in_layouts_that_we_read(cli, tmp_path):
    command = [sys.executable, ROOT / "tools/generate_corpus.py", "--pairs=101", "--nli-rows=17", f"--out={tmp_path}"]
    subprocess.run(command, check=True)
    assert [cli("show", tmp_path / name)[1].count("\n") for name in ("train.json", "nli.json")] == [101, 17]
    assert subprocess.run(command).returncode == 1
