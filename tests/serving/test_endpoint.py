"""The endpoint, through OpenAI's own client."""

import http.client
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

import edu_dist
from edu_dist.corpora import LABELS
from edu_dist.serving import completions, scheduler
from tests.support.builders import OTHER_KINDS, write_referee
from tests.support.chat import Reference, messages
from tests.support.harness import EDU_DIST, ROOT, started
from tests.support.serving import client_for, serving, until

PERSONA, HISTORY = ["i have two dogs.", "i sail."], ["hello", "hi.", "any pets?"]
MESSAGES = messages(PERSONA, HISTORY)
STORED = ROOT / "tests/fixtures/format-3/models"
pytestmark = pytest.mark.filterwarnings("ignore:the persona, query and response are cut")


@pytest.fixture(scope="module")
def folders(reference, llama):
    return {"runs/edu": reference / "model", "chat": llama} | {kind: STORED / kind for kind in OTHER_KINDS}


@pytest.fixture(scope="module")
def address(folders):
    with serving(folders) as address:
        yield address


@pytest.fixture
def ask(address):
    with client_for(address) as client:
        yield lambda **options: client.chat.completions.create(**{"model": "chat", "messages": MESSAGES} | options)


def streamed(chunks, index=0):
    return [choice.delta.content for chunk in chunks for choice in chunk.choices if choice.index == index]


def send(address, body, headers=(), method="POST", route="/v1/chat/completions"):
    connection = http.client.HTTPConnection(address.removeprefix("http://"))
    connection.request(method, route, body, dict(headers))
    return connection


def status_and_error(connection):
    response = connection.getresponse()
    error = json.load(response).get("error")
    connection.close()
    assert error is None or error.keys() == {"message", "type", "param", "code"}
    return response.status, error


def test_models_are_listed_under_their_names(address, folders):
    with client_for(address) as client:
        assert [model.id for model in client.models.list()] == list(folders)
        assert client.models.retrieve("runs/edu").decoders == ["U", "D"]


@pytest.mark.parametrize("name", ["runs/edu", "chat", *OTHER_KINDS])
@pytest.mark.parametrize("options", [{"temperature": 0}, {"temperature": 1.5, "top_p": 0.9, "seed": 7}])
def test_every_kind_replies_as_in_python_whole_or_streamed(ask, folders, name, options):
    in_python = options if options["temperature"] else {}
    expected = edu_dist.load(folders[name]).reply(PERSONA, HISTORY, max_new_tokens=7, **in_python)
    assert ask(model=name, max_tokens=7, **options).choices[0].message.content == expected
    assert "".join(filter(None, streamed(ask(model=name, max_tokens=7, stream=True, **options)))) == expected


@pytest.mark.parametrize("name", ["runs/edu", "chat"])
def test_streamed_choices_add_up_to_the_whole_ones_with_their_usage(ask, name):
    options = {"model": name, "n": 16, "seed": -3, "temperature": 2, "max_completion_tokens": 25}
    whole, chunks = ask(**options), list(ask(**options, stream=True, stream_options={"include_usage": True}))
    texts = [choice.message.content for choice in whole.choices]
    assert ["".join(filter(None, streamed(chunks, index))) for index in range(16)] == texts and len(set(texts)) > 8
    assert len(chunks) > 16 * 5 and chunks[-1].usage == whole.usage and not chunks[-1].choices
    reasons = [choice.finish_reason for chunk in chunks for choice in chunk.choices if choice.finish_reason]
    assert reasons == [choice.finish_reason for choice in whole.choices]


def test_length_stop_and_usage(ask, llama):
    long = ask(temperature=0, max_tokens=30)
    text, prompt_tokens = long.choices[0].message.content, len(Reference(llama).prompt(PERSONA, HISTORY))
    assert (long.choices[0].finish_reason, long.usage.total_tokens) == ("length", prompt_tokens + 30)
    stop = text[5:9]
    options = {"temperature": 0, "max_tokens": 30, "stop": ["never said", stop]}
    short = ask(**options)
    assert (short.choices[0].message.content, short.choices[0].finish_reason) == (text[: text.index(stop)], "stop")
    assert "".join(filter(None, streamed(ask(**options, stream=True)))) == text[: text.index(stop)]
    assert short.usage.completion_tokens < 30


def test_without_a_seed_it_samples_afresh_and_a_request_may_name_the_decoder(ask, folders):
    assert len({ask(max_tokens=8).choices[0].message.content for _ in range(3)}) > 1
    expected = edu_dist.load(folders["runs/edu"]).reply(PERSONA, HISTORY, decoder="D", temperature=1, seed=1)
    assert ask(model="runs/edu", seed=1, extra_body={"decoder": "D"}).choices[0].message.content == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tools": [{"type": "function", "function": {"name": "f"}}]}, "does not support tools"),
        ({"messages": [{"role": "tool", "content": "1", "tool_call_id": "a"}]}, "does not support tools"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "other than text"),
        ({"logprobs": True}, "does not support logprobs"),
        ({"response_format": {"type": "json_object"}}, "does not support response_format"),
        ({"messages": []}, "messages: List should have at least 1"),
        ({"messages": [{"role": "user", "content": "a" * 100_001}]}, "100,000 characters"),
        ({"messages": [{"role": "system", "content": "i sail. " * 2000}], "stream": True}, "a persona leaves no room"),
        ({"temperature": 3}, "temperature: "),
        ({"n": 17}, "n: "),
        ({"max_tokens": 0}, "max_tokens: "),
        ({"extra_body": {"decoder": "U"}}, "no trained U"),
        ({"extra_body": {"tempreature": 1}}, "tempreature: "),
    ],
)
def test_what_it_cannot_do_is_a_400_that_says_so(ask, options, message):
    with pytest.raises(openai.BadRequestError, match=message):
        ask(**options)


def test_other_errors_have_openais_shape(ask, address):
    with pytest.raises(openai.NotFoundError, match="does not exist"):
        ask(model="gpt-4")
    bodies = [b"{", b"[]", b"[" * 10**5, b'{"model": "\\ud83d"}', b'{"model": "chat", "messages": [1]}']
    assert {status_and_error(send(address, body))[0] for body in bodies} == {400}
    assert status_and_error(send(address, None, {"Content-Length": str(2**30)}))[0] == 413
    assert status_and_error(send(address, iter([b" " * 2**20, b"{}"])))[0] == 413
    assert status_and_error(send(address, b"{}", route="/v1/embeddings"))[0] == 404


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:1", "Host": "localhost:2"}, 403),
        ({"Origin": "http://other.test", "Host": "other.test"}, 403),
        ({"Origin": "http://localhost:2", "Host": "localhost:2"}, 200),
    ],
)
def test_a_page_from_another_site_cannot_call_it(address, headers, status):
    body = json.dumps({"model": "chat", "messages": MESSAGES, "max_tokens": 1})
    assert status_and_error(send(address, body, headers))[0] == status


def test_a_key_is_checked_and_is_needed_beyond_loopback(llama, cli, monkeypatch):
    with serving({"chat": llama}, api_key="secret") as address:
        with client_for(address, "secret") as client:
            assert client.models.retrieve("chat").id == "chat"
        with client_for(address, "wrong") as client, pytest.raises(openai.AuthenticationError):
            client.chat.completions.create(model="chat", messages=MESSAGES)
    monkeypatch.setattr("edu_dist.cli.serve._listen", lambda *_: pytest.fail("it would have listened"))
    code, _, err = cli("serve", llama, "--host=0.0.0.0")
    assert code == 1 and "EDU_DIST_API_KEY" in err


class Gate:
    """Holds the real decoding before each step, and records each step's rows."""

    def __init__(self, monkeypatch):
        self.steps, self.jobs, self.permits = [], [], threading.Semaphore(0)
        stream, add = scheduler.stream, scheduler.Scheduler.add

        def held(*arguments):
            for progress in stream(*arguments):
                self.steps.append(len(progress))
                assert self.permits.acquire(timeout=60)
                yield progress

        monkeypatch.setattr(scheduler, "stream", held)
        monkeypatch.setattr(scheduler.Scheduler, "add", lambda own, job: (add(own, job), self.jobs.append(job)))


def test_requests_that_wait_together_are_decoded_together_and_a_full_queue_is_a_429(ask, monkeypatch):
    cases = [{"temperature": index / 2, "seed": index, "max_tokens": 1 + index} for index in range(5)]
    alone = [ask(**case).choices[0].message.content for case in cases]
    monkeypatch.setattr(completions, "MAX_REQUESTS", len(cases))
    gate = Gate(monkeypatch)
    with ThreadPoolExecutor(len(cases)) as pool:
        answers = [pool.submit(ask, **cases[0])]
        until(lambda: gate.steps)
        answers += [pool.submit(ask, **case) for case in cases[1:]]
        until(lambda: len(gate.jobs) == len(cases))
        with pytest.raises(openai.RateLimitError):
            ask()
        gate.permits.release(99)
        assert [answer.result().choices[0].message.content for answer in answers] == alone
    assert gate.steps == [1, 4, 4, 3, 2, 1]


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_hangs_up_stops_its_decoding(ask, address, monkeypatch, stream):
    gate = Gate(monkeypatch)
    connection = send(address, json.dumps({"model": "chat", "messages": MESSAGES, "temperature": 0, "stream": stream}))
    until(lambda: gate.steps and gate.jobs)
    connection.close()
    until(lambda: gate.jobs[0].is_cancelled)
    gate.permits.release(999)
    ask(max_tokens=1, n=2)
    assert gate.steps == [1, 2]


def test_a_failing_batch_is_a_500_and_the_server_goes_on(ask, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(scheduler, "stream", lambda *_: 1 / 0)
        with pytest.raises(openai.InternalServerError, match="division by zero"):
            ask()
        with pytest.raises(openai.APIError, match="division by zero"):
            list(ask(stream=True))
    assert ask(max_tokens=1).usage.prompt_tokens > 0


@pytest.mark.parametrize("verdict", ["contradiction", "entailment"])
def test_a_checker_replaces_replies_as_in_python_and_names_what_they_still_contradict(llama, tmp_path, verdict):
    checker, model = write_referee(tmp_path, list(LABELS), favoured=verdict), edu_dist.load(llama)
    expected = model.reply(PERSONA, HISTORY, max_new_tokens=6, checker=checker)
    with serving({"chat": llama}, checker) as address, client_for(address) as client:
        (choice,) = client.chat.completions.create(model="chat", messages=MESSAGES, temperature=0, max_tokens=6).choices
    assert choice.message.content == expected
    assert choice.contradicts == (PERSONA if verdict == "contradiction" else [])


@pytest.mark.slow
def test_the_command_prints_its_address_and_ends_on_ctrl_c(tmp_path):
    command = [*EDU_DIST, "serve", STORED / "edu", "--port=0"]
    with started(command, tmp_path / "log") as job:
        job.until(lambda: "Ctrl-C" in job.output)
        address = job.output.splitlines()[0]
        with client_for(address) as client:
            assert [model.id for model in client.models.list()] == [str(STORED / "edu")]
        job.process.send_signal(2)
        assert job.wait() == 130 and "Traceback" not in job.output and address.startswith("http://127.0.0.1:")
