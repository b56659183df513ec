"""The recipes' own backbones, from the Hub."""

import math
import shutil

import pytest

from edu_dist.config import load_config
from edu_dist.corpora.examples import Example
from edu_dist.tokens.template import Template
from tests.support.builders import make_shards
from tests.support.chat import Reference, conversation, messages
from tests.support.harness import DEEPSPEED, TRAIN, arguments, lines, started, steps

SMALL, MEDIUM = (load_config(recipe).model.backbone for recipe in ("chat-small", "chat-medium"))
PERSONA, TURNS = ["I keep bees.", "I'm 42, and live in Tromsø."], ["Hi!", "Hello.", "Any pets?", "Only bees."]


def test_smollms_ids_are_its_templates():
    template = Template(SMALL)
    for persona in (PERSONA, []):
        chat = messages(persona, TURNS[:3])
        expected = template.source.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
        (transcript,) = template.transcripts(Example(persona, TURNS[:3], TURNS[3]).conversation(), 99)
        assert transcript.ids[: transcript.prompt_length].tolist() == expected


@pytest.mark.optin
def test_chat_medium_takes_steps_under_zero_3_on_two_ranks(tmp_path):
    """It needs 16 GiB of memory."""
    shards = make_shards(tmp_path / "shards", MEDIUM, [conversation(PERSONA, TURNS)] * 2)
    run = tmp_path / "run"
    settings = [f"data.shards={shards}", f"run.dir={run}", "deepspeed=zero3", "train.batch_size=2"]
    settings += ["train.max_steps=2", "valid.every_steps=2", "valid.samples=0", "train.lr=2e-5"]
    with started([DEEPSPEED, "--num_gpus=2", TRAIN, *arguments(settings, "chat-medium")], tmp_path / "log") as job:
        job.succeeds(timeout=1200)
    first, second = steps(run)
    assert second["loss"] < first["loss"] and "padded" not in job.output
    reference = Reference(run / "model")
    scores = [score for turn in (1, 3) for score in reference.score(PERSONA, TURNS[:turn], TURNS[turn])]
    assert math.exp(-sum(scores) / len(scores)) == pytest.approx(lines(run)[-1]["valid_ppl"], rel=0.05)
    shutil.rmtree(run)
