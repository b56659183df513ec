"""The large chat recipes at their backbones' shapes, with random weights, so that no download is needed."""

import json
import math
import shutil

import pytest
import torch

from tests.support.builders import make_shards
from tests.support.chat import long_conversations, write_shapes
from tests.support.harness import arguments, steps

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("quantize", [None, "nf4"])
@pytest.mark.parametrize("recipe", ["chat-3b", "chat-8b"])
def test_a_large_recipe_keeps_to_its_plan_for_24_gib(cli, train, tmp_path, monkeypatch, recipe, quantize):
    """The 8B's random weights need 40 GiB of the host's memory, and its export 17 GB of disk."""
    shards = make_shards(tmp_path / "shards", None, long_conversations(8), long_conversations(1))
    settings = [f"data.shards={shards}", f"model.backbone={write_shapes(tmp_path / 'model', recipe)}"]
    settings += ["model.pretrained=false", f"model.quantize={quantize}", "train.max_steps=2", "valid.every_steps=2"]
    plan = json.loads(cli("train", "--dry-run", "--memory=24", "--json", *arguments(settings, recipe))[1])

    monkeypatch.setattr("edu_dist.processes.hardware.memory_for_rank", lambda *_: 24 * 2**30)
    torch.cuda.reset_peak_memory_stats()
    try:
        run = train(tmp_path / "run", *settings, recipe=recipe)
        peak = torch.cuda.max_memory_allocated() / 2**30
        print(f"{recipe}, {quantize}: {peak:.1f} GiB allocated, {plan['peak_gib']} planned")
        assert [math.isfinite(line["loss"]) for line in steps(run)] == [True, True]
        assert peak < 1.2 * plan["peak_gib"]
    finally:
        shutil.rmtree(tmp_path / "run", ignore_errors=True)
