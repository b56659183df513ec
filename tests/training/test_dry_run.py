import json
import re
import shutil

import pytest
import torch
from safetensors.torch import load_file

from edu_dist.config import load_config
from edu_dist.training.memory import estimate_memory
from edu_dist.training.plan import Plan
from tests.support.harness import arguments


def test_the_plan_is_what_the_run_does_and_needs_no_weights(cli, small, bert, reference, tmp_path):
    shutil.copy(bert / "config.json", tmp_path)
    settings = [*small, f"model.backbone={tmp_path}", f"run.dir={tmp_path / 'run'}"]
    code, out, _ = cli("train", "--dry-run", "--ranks=64", *arguments(settings))
    parameters = sum(weight.numel() for weight in load_file(reference / "model/model.safetensors").values())
    assert code == 0 and not (tmp_path / "run").exists()
    assert f"parameters: {parameters:,}\n" in out and "steps per epoch: 5\n" in out and "joint from step 6" in out
    assert re.search(r"estimated memory per rank: \d+\.\d GiB", out)


def test_ranks_that_get_no_row_are_named_with_the_key_to_change(cli, small):
    def plan(ranks, *more):
        _, out, err = cli("train", "--dry-run", "--json", f"--ranks={ranks}", *arguments([*small, *more]))
        return json.loads(out)["idle_ranks"], err

    idle, warning = plan(32, "loss.nli=false")
    assert idle == 24 and "24 of the 32 ranks would be idle" in warning and "train.batch_size=32" in warning
    assert plan(32)[0] == 21  # three more have NLI rows
    idle, warning = plan(8, "loss.nli=false")
    assert idle == 0 and "idle" not in warning


@pytest.mark.parametrize(("stage", "divided"), [(0, []), (1, ["optimizer"]), (2, ["gradients", "optimizer"])])
def test_each_stage_divides_its_part_of_the_estimate(small, stage, divided):
    config = load_config("bob-tiny", [*small, f"deepspeed=zero{stage}"])
    one, four = (estimate_memory(Plan.make(config, ranks), "bf16", torch.device("cpu"))._asdict() for ranks in (1, 4))
    assert [part for part in ("weights", "gradients", "optimizer") if four[part] == one[part] / 4] == divided
