"""The large chat recipes at their backbones' shapes, with random weights, so that no download is needed."""

import json
import math
import shutil
import time

import pytest
import torch

from edu_dist.training.engine import Engine
from tests.gpu.support import GIB, IS_REHEARSAL, ON_GPU, write_random_model
from tests.support.builders import make_shards
from tests.support.chat import long_conversations
from tests.support.harness import arguments, lines, steps

pytestmark = ON_GPU
# The GPU that a run is told it has, in GiB. With 15, as on a T4, the 8B's stored weights do not fit, and are streamed.
MEMORY = {None: 24, "nf4": 15}


@pytest.fixture
def folder(tmp_path):
    """The 8B's weights take 17 GB of disk, and its export as much."""
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("quantize", [None, "nf4"])
@pytest.mark.parametrize("recipe", ["chat-3b", "chat-8b"])
def test_a_recipe_keeps_to_its_plan(cli, train, folder, monkeypatch, record_property, recipe, quantize):
    memory = MEMORY[quantize]
    shards = make_shards(folder / "shards", None, long_conversations(8), long_conversations(4))
    started = time.monotonic()
    settings = [f"data.shards={shards}", f"model.backbone={write_random_model(folder / 'model', recipe)}"]
    settings += [f"model.quantize={quantize}", "train.max_steps=2", "valid.every_steps=2"]
    plan = json.loads(cli("train", "--dry-run", f"--memory={memory}", "--json", *arguments(settings, recipe))[1])
    record_property("plan", plan)
    peaks = {}

    def end_of(part):
        nonlocal started
        record_property(f"{part}_seconds", round(time.monotonic() - started, 1))
        started = time.monotonic()
        if not IS_REHEARSAL:
            peaks[part] = torch.cuda.max_memory_allocated() / GIB
            record_property(f"{part}_peak_gib", round(peaks[part], 2))
            torch.cuda.reset_peak_memory_stats()

    def free_bytes(_):
        return memory * GIB - torch.cuda.memory_allocated()

    release = Engine.release
    monkeypatch.setattr(Engine, "release", lambda engine: (release(engine), end_of("training")))
    monkeypatch.setattr("edu_dist.processes.hardware.memory_for_rank", lambda *_: memory * GIB)
    monkeypatch.setattr("edu_dist.training.stored_model.free_bytes", free_bytes)
    end_of("preparing")
    run = train(folder / "run", *settings, recipe=recipe)
    end_of("ending")  # the merge, and the validation of the stored weights

    stored = json.loads((run / "result.json").read_text())["valid_ppl"]
    record_property("valid_ppl", {"in_training": lines(run)[-1]["valid_ppl"], "as_stored": stored})
    assert [math.isfinite(line["loss"]) for line in steps(run)] == [True, True]
    if not quantize:  # otherwise they are different models
        assert math.log(stored) == pytest.approx(math.log(lines(run)[-1]["valid_ppl"]), rel=0.02)
    if not IS_REHEARSAL:
        assert peaks["training"] < 1.2 * plan["peak_gib"] and peaks["ending"] < memory
