"""The 340M recipes with their real weights, on one CPU rank. Each needs 24 GiB of memory and 25 GB of disk."""

import math
import shutil
import subprocess
import sys

import pytest
import torch

from edu_dist.config import load_config
from edu_dist.corpora import Dialogue
from edu_dist.training.memory import estimate_memory
from edu_dist.training.plan import Plan
from tests.support.builders import CHINESE_BERT, make_shards, pair
from tests.support.harness import DEEPSPEED, TRAIN, arguments, lines, started, steps

# A persona, a query, an answer that it entails, and one that it contradicts.
ENGLISH = "i have two dogs.", "any pets?", "yes, two dogs.", "no, none at all."
CHINESE = "地点：昆明", "你住在哪里？", "我住在昆明。", "我住在北京。"


@pytest.mark.optin
@pytest.mark.parametrize("recipe", ["bob-large", "gog-medium", "personaldialog-large", "personaldialog-gpt2-medium"])
def test_a_large_recipe_trains_validates_saves_exports_and_replies(recipe, tmp_path):
    chinese = recipe.startswith("personaldialog")
    persona, query, entailed, contradicted = CHINESE if chinese else ENGLISH
    answers = {"entailment": entailed, "contradiction": contradicted}
    nli = [(label, Dialogue.of_statement(persona, answer)) for label, answer in answers.items()]
    tokenizer = CHINESE_BERT if chinese else load_config(recipe).model.backbone
    shards = make_shards(tmp_path / "shards", tokenizer, [pair([persona], query, entailed)] * 2, extra=nli)

    run = tmp_path / "run"
    settings = [f"data.shards={shards}", f"run.dir={run}", "deepspeed=zero3", "train.precision=bf16"]
    settings += ["train.batch_size=2", "train.warmup_epochs=0", "train.max_steps=2", "valid.every_steps=2"]
    try:
        with started([DEEPSPEED, "--num_gpus=1", TRAIN, *arguments(settings, recipe)], tmp_path / "log") as job:
            peak = job.peak_memory()
        assert ["unlikelihood" in line for line in steps(run)] == [True, True]
        assert all(math.isfinite(value) for line in lines(run) for value in line.values())
        assert (run / "checkpoints/step-00000002/state.json").exists()
        estimate = (
            sum(estimate_memory(Plan.make(load_config(recipe, settings), 1), "bf16", torch.device("cpu"))) / 2**30
        )
        print(f"{recipe}: peak {peak:.1f} GiB, estimated {estimate:.1f} GiB", *lines(run), sep="\n")
        assert peak < 24

        code = "import sys, edu_dist; print(edu_dist.load(sys.argv[1]).reply(sys.argv[2:3], sys.argv[3:]))"
        assert subprocess.check_output([sys.executable, "-c", code, run / "model", persona, query], text=True).strip()
    finally:
        shutil.rmtree(run, ignore_errors=True)
