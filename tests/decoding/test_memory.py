"""Replying on a device with little memory. torch's own error is raised where a GPU's allocator would raise it."""

from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
import torch

from edu_dist.common.errors import describe_out_of_memory, is_out_of_memory
from edu_dist.decoding.memory import cache_bytes_per_token
from edu_dist.export import bundle
from edu_dist.models.chat.model import Chat
from edu_dist.models.chat.session import PackedSession
from edu_dist.serving import scheduler
from tests.support.builders import write_records
from tests.support.chat import DIALOGUES, messages, write_language_model
from tests.support.out_of_memory import run_out_of_memory
from tests.support.serving import Gate, client_for, serving, until


@pytest.fixture
def generate(cli, llama, tmp_path):
    data = write_records(tmp_path / "data.jsonl", DIALOGUES)
    return lambda *flags: cli("generate", llama, "--data", data, "--max-examples=7", "--max-new-tokens=4", *flags)


def with_room_for(rows, monkeypatch):
    start = Chat.start_decoding
    monkeypatch.setattr(Chat, "start_decoding", lambda *a: start(*a) if len(a[1]) <= rows else run_out_of_memory())


@pytest.mark.parametrize("flags", [["--num-beams=2"], ["--top-p=0.9", "--num-return-sequences=3"]])
def test_a_batch_that_does_not_fit_is_searched_in_parts_with_the_same_replies(generate, monkeypatch, flags):
    _, expected, _ = generate(*flags)
    with_room_for(2, monkeypatch)
    assert generate(*flags)[:2] == (0, expected) and len(expected.splitlines()) == 7


def test_if_one_row_does_not_fit_the_command_names_its_flags(generate, monkeypatch):
    with_room_for(0, monkeypatch)
    code, _, err = generate("--num-beams=4")
    assert code == 1 and err.startswith("error: GPU 0, which has 14.56 GiB, ran out of memory when asked for 2.00 GiB")
    assert "--num-beams" in err and "--precision" in err and "--writer" not in err


def test_the_cpu_allocators_real_error_is_known_too_and_no_other():
    with pytest.raises(RuntimeError) as caught:
        torch.empty(2**60, dtype=torch.uint8)
    assert is_out_of_memory(caught.value) and describe_out_of_memory(caught.value) == "the machine ran out of memory"
    assert not is_out_of_memory(RuntimeError("CUDA error: device-side assert triggered"))


@pytest.mark.parametrize("family", ["gemma4_text", "mamba", "bloom", "gemma3"])
def test_any_family_has_a_size_for_its_cache(tmp_path, family):
    assert 0 < cache_bytes_per_token(bundle.load(str(write_language_model(tmp_path, family))).model) <= 512


@pytest.fixture
def ask(llama):
    with serving({"chat": llama}) as address, client_for(address) as client:
        options = {"model": "chat", "temperature": 0, "max_tokens": 3}
        yield lambda persona=(): client.chat.completions.create(messages=messages(persona, ["hello"]), **options)


def test_a_server_admits_by_bytes_in_order_and_runs_too_large_a_request_alone(ask, monkeypatch):
    # A token takes 256 bytes, so this is room for two short requests, and not for one long one.
    monkeypatch.setattr(scheduler, "free_bytes", lambda _: 200 * 256 / scheduler.CACHE_SHARE)
    gate = Gate(monkeypatch)
    with ThreadPoolExecutor(5) as pool:
        answers = []
        for persona in ([], ["i have two dogs."] * 25, [], [], []):
            answers.append(pool.submit(ask, persona))
            until(lambda: gate.steps and len(gate.jobs) == len(answers))
        gate.open()
        assert [answer.result().usage.completion_tokens for answer in answers] == [3] * 5
    assert gate.steps == [1, 1, 1, 1, 2, 2, 1, 1]


def test_a_server_that_runs_out_of_memory_says_so_and_serves_the_next_request(ask, monkeypatch, capsys):
    with monkeypatch.context() as patch, pytest.raises(openai.APIStatusError, match="ran out of memory") as caught:
        patch.setattr(PackedSession, "step", run_out_of_memory)
        ask()
    assert (caught.value.status_code, caught.value.code) == (503, "out_of_memory")
    assert "Traceback" not in capsys.readouterr().err and ask().usage.completion_tokens == 3
