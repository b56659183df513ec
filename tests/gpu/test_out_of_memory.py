"""The allocator's real error, provoked by asking it for a pebibyte."""

import pytest
import torch

from edu_dist.common.errors import UserError
from edu_dist.models.chat.model import Chat
from tests.gpu.support import DEVICE, IS_REHEARSAL, ON_GPU
from tests.support.builders import make_shards, write_records
from tests.support.chat import DIALOGUES
from tests.support.harness import assert_same_metrics, steps

pytestmark = ON_GPU
CAUSE = "the machine ran out of memory" if IS_REHEARSAL else "ran out of memory when asked for"


def exhaust():
    torch.empty(2**50, dtype=torch.uint8, device=DEVICE)


def test_generate_searches_in_parts_and_names_its_flags_if_none_fits(cli, llama, tmp_path, monkeypatch):
    data = write_records(tmp_path / "data.jsonl", DIALOGUES)
    command = ["generate", llama, "--data", data, "--max-examples=7", "--max-new-tokens=4"]
    _, expected, _ = cli(*command)
    start, room = Chat.start_decoding, 2
    monkeypatch.setattr(Chat, "start_decoding", lambda *given: start(*given) if len(given[1]) <= room else exhaust())
    assert cli(*command)[:2] == (0, expected) and len(expected.splitlines()) == 7
    room = 0
    code, _, err = cli(*command)
    assert code == 1 and CAUSE in err and "--precision" in err


@pytest.mark.parametrize("stage", ["zero0", "zero3"])
def test_training_saves_its_last_whole_step_and_resumes(train, llama, tmp_path, monkeypatch, stage):
    settings = [f"data.shards={make_shards(tmp_path / 'shards', llama, DIALOGUES)}", f"model.backbone={llama}"]
    settings += ["data.max_response_tokens=24", "train.max_steps=5", "train.precision=fp32", f"deepspeed={stage}"]
    expected, run = train(tmp_path / "unbroken", *settings, recipe="chat-small"), tmp_path / "run"
    forward = Chat.forward
    with monkeypatch.context() as patch, pytest.raises(UserError, match=rf"{CAUSE}.* saved at step 2,"):
        patch.setattr(Chat, "forward", lambda *given: exhaust() if len(steps(run)) == 2 else forward(*given))
        train(run, *settings, recipe="chat-small")
    assert_same_metrics(train(run, *settings, recipe="chat-small"), expected)
