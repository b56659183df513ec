"""`edu-dist serve` on CUDA, under OpenAI's client."""

from concurrent.futures import ThreadPoolExecutor

from benchmark import serving as benchmark

from edu_dist.config import load_config
from tests.gpu.support import IS_REHEARSAL, ON_GPU
from tests.support.builders import make_shards
from tests.support.chat import DIALOGUES, Reference, messages
from tests.support.serving import client_for, serving

pytestmark = ON_GPU


def test_in_fp32_requests_that_come_together_get_the_replies_of_transformers(llama):
    cases = [(["i have two dogs."] * number, ["hello"], 4 + 5 * number) for number in range(8)]
    reference = Reference(llama)
    expected = [reference.reply(*case[:2], max_new_tokens=case[2], suppress_tokens=[0, 1]) for case in cases]
    with serving({"chat": llama}) as address, client_for(address) as client, ThreadPoolExecutor(8) as pool:

        def reply(persona, history, max_tokens):
            options = {"messages": messages(persona, history), "temperature": 0, "max_tokens": max_tokens}
            return client.chat.completions.create(model="chat", **options).choices[0].message.content

        assert list(pool.map(reply, *zip(*cases, strict=True))) == expected


def test_the_command_serves_a_3b_model_under_the_benchmarks_load(model_3b, tmp_path, monkeypatch, record_property):
    monkeypatch.setattr(benchmark, "MEMORY_REQUESTS", 8 if IS_REHEARSAL else 200)
    shards = make_shards(tmp_path / "shards", None, DIALOGUES)
    config = load_config("chat-3b", [f"data.shards={shards}", f"model.backbone={model_3b}"])
    report = benchmark.many_clients_against_one(config, rounds=1 if IS_REHEARSAL else 3)
    for name, figures in report.items():
        record_property(name, figures)
    assert report["max_tokens_64"]["reply_tokens"] > report["max_tokens_13"]["reply_tokens"] > 1
