"""SmolLM3-3B with its real weights, on one CPU rank. It needs 10 GiB of memory and 13 GB of disk."""

import json
import shutil
import subprocess

import pytest

from tests.support.builders import make_shards
from tests.support.chat import long_conversations
from tests.support.harness import EDU_DIST, environment, started, steps


@pytest.mark.optin
@pytest.mark.parametrize("quantize", [None, "nf4"])
def test_chat_3b_takes_steps_in_the_memory_that_its_plan_says(tmp_path, quantize):
    # The plan is for a full micro-batch, which one of these nearly is.
    dialogues = long_conversations(2, length=12)
    shards, run = make_shards(tmp_path / "shards", None, dialogues, dialogues[:1]), tmp_path / "run"
    command = [*EDU_DIST, "train", "--recipe=chat-3b", f"data.shards={shards}", f"run.dir={run}"]
    command += [f"model.quantize={quantize}", "train.max_steps=2", "valid.every_steps=2", "train.lr=2e-4"]
    command += ["train.batch_size=2"]
    plan = json.loads(subprocess.check_output([*command, "--dry-run", "--json"], env=environment()))
    try:
        with started(command, tmp_path / "log") as job:
            peak = job.peak_memory()
        first, second = steps(run)
        size = (run / "model/model.safetensors").stat().st_size
        print(f"peak {peak:.2f} GiB", plan, job.output, sep="\n")
        assert second["loss"] < first["loss"] and "padded" not in job.output
        assert size == pytest.approx(2 * (plan["parameters"] - plan["trained_parameters"]), rel=1e-3)
        assert plan["peak_gib"] == pytest.approx(peak, rel=0.2)
    finally:
        shutil.rmtree(run, ignore_errors=True)
