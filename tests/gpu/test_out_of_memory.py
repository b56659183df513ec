"""The allocator's real error, provoked by asking it for a pebibyte."""

import torch

from edu_dist.models.chat.model import Chat
from tests.gpu.support import DEVICE, IS_REHEARSAL, ON_GPU
from tests.support.builders import write_records
from tests.support.chat import DIALOGUES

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
