"""The endpoint, through OpenAI's own client."""

import http.client
import json
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import openai
import pytest
import torch

import edu_dist
from edu_dist.corpora import LABELS
from edu_dist.models.chat import session
from edu_dist.serving import completions
from edu_dist.tokens.prefixes import continuing
from tests.support.builders import OTHER_KINDS, write_referee
from tests.support.cards import WITH_LORE, record_prompts, write_card
from tests.support.chat import Reference, messages, write_language_model
from tests.support.harness import EDU_DIST, ROOT, started
from tests.support.serving import Gate, client_for, serving, until

PERSONA, HISTORY = ["i have two dogs.", "i sail."], ["hello", "hi.", "any pets?"]
MESSAGES = messages(PERSONA, HISTORY)
TOOLS = [{"type": "function", "function": {"name": "f"}}]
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
        ({"tools": TOOLS, "tool_choice": "required"}, "does not support tools"),
        ({"tools": TOOLS, "tool_choice": TOOLS[0]}, "requires a call"),
        ({"messages": [{"role": "narrator", "content": "hi"}]}, "messages.0: the role"),
        ({"messages": [{"role": "user", "content": 1}]}, "messages.0: 'content' must be text"),
        ({"messages": [{"role": "tool", "content": "1", "tool_call_id": "a"}]}, "does not support tools"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "other than text"),
        ({"logprobs": True}, "does not support logprobs"),
        ({"response_format": {"type": "json_object"}}, "does not support response_format"),
        ({"messages": []}, "messages: List should have at least 1"),
        ({"messages": [{"role": "user", "content": "a" * 100_001}]}, "100,000 characters"),
        ({"messages": [{"role": "system", "content": "i sail. " * 2000}], "stream": True}, "context_length_exceeded"),
        ({"messages": messages([], ["i sail. " * 200])}, "maximum context length is 512"),
        ({"messages": messages([], ["i sail. " * 200]), "model": "runs/edu"}, "context_length_exceeded"),
        ({"temperature": 3}, "temperature: "),
        ({"n": 17}, "n: "),
        ({"max_tokens": 0}, "max_tokens: "),
        ({"extra_body": {"decoder": "U"}}, "no trained U"),
        ({"extra_body": {"tempreature": 1}}, "tempreature: "),
    ],
)
def test_what_it_cannot_do_is_a_400_that_says_so(ask, options, message):
    with pytest.raises(openai.BadRequestError) as caught:
        ask(**options)
    assert message in f"{caught.value.message} {caught.value.code}"


def test_what_real_clients_send_and_changes_nothing_is_accepted(ask):
    neutral = {"tools": TOOLS, "tool_choice": "auto", "frequency_penalty": 0, "presence_penalty": 0, "store": True}
    neutral |= {"reasoning_effort": "low", "prompt_cache_options": {}, "stream_options": {"include_usage": True}}
    neutral |= {"repetition_penalty": 1, "repeat_penalty": 1, "top_k": -1, "min_p": 0}
    part = {"type": "text", "text": MESSAGES[0]["content"], "cache_control": {"type": "ephemeral"}}
    neutral["messages"] = [
        {"role": "developer", "content": [part]},
        *MESSAGES[1:],
        {"role": "assistant", "content": None},
    ]
    assert ask(seed=1, max_tokens=9, extra_body=neutral).choices == ask(seed=1, max_tokens=9).choices


def test_penalties_and_filters_are_honoured(ask, llama):
    def reply(**options):
        return ask(max_tokens=30, seed=1, extra_body={"temperature": 0, **options}).choices[0].message.content

    assert reply(temperature=2, top_k=1) == reply(temperature=2, min_p=1) == reply() != reply(temperature=2)
    assert reply(repeat_penalty=1.5) == edu_dist.load(llama).reply(
        PERSONA, HISTORY, max_new_tokens=30, repetition_penalty=1.5
    )

    reference = Reference(llama)
    start = len(reference.prompt(PERSONA, HISTORY))

    def as_openai_defines_them(ids, logits):
        counts = torch.bincount(ids[0, start:], minlength=logits.shape[1])
        return logits - counts * 0.7 + (counts > 0) * 2

    options = {"max_new_tokens": 30, "logits_processor": [as_openai_defines_them], "suppress_tokens": [0, 1]}
    assert reply(frequency_penalty=0.7, presence_penalty=-2) == reference.reply(PERSONA, HISTORY, **options) != reply()


def test_only_the_models_context_limits_a_persona_and_old_turns_go(llama, tmp_path):
    folder = shutil.copytree(llama, tmp_path / "model")
    max_lengths = {"format_version": 2, "max_persona_tokens": 16, "max_context_tokens": 64, "max_response_tokens": 8}
    (folder / "edu_dist.json").write_text(json.dumps(max_lengths))
    persona = ["i have two dogs."] * 45
    with serving({"chat": folder}) as address, client_for(address) as client:
        ask = partial(client.chat.completions.create, model="chat", temperature=0, frequency_penalty=-2, max_tokens=999)
        whole = ask(messages=messages(persona, HISTORY)).usage
        assert (whole.prompt_tokens, whole.total_tokens) == (len(Reference(llama).prompt(persona, HISTORY)), 512)
        assert 300 < ask(messages=messages(PERSONA, HISTORY * 51)).usage.prompt_tokens <= 384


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


def test_requests_join_and_leave_at_any_token_and_a_full_queue_is_a_429(ask, monkeypatch):
    cases = [{"temperature": index / 2, "seed": index, "max_tokens": length} for index, length in enumerate([6, 2, 4])]
    cases[2] |= {"messages": messages(["i am a chef."], ["hi"]), "n": 2}
    alone = [ask(**case).choices for case in cases]
    monkeypatch.setattr(completions, "MAX_REQUESTS", len(cases))
    gate = Gate(monkeypatch)
    with ThreadPoolExecutor(len(cases)) as pool:
        answers = [pool.submit(ask, **cases[0])]
        until(lambda: gate.steps)
        answers += [pool.submit(ask, **case) for case in cases[1:]]
        until(lambda: len(gate.jobs) == len(cases))
        with pytest.raises(openai.RateLimitError):
            ask()
        gate.open()
        assert [answer.result().choices for answer in answers] == alone
    assert gate.steps == [1, 4, 3, 3, 1]


def test_requests_for_many_replies_leave_room_for_the_others(ask, monkeypatch):
    gate = Gate(monkeypatch)
    with ThreadPoolExecutor(4) as pool:
        wide = [pool.submit(ask, n=16, temperature=0, max_tokens=20) for _ in range(3)]
        until(lambda: len(gate.jobs) == 3)
        short = pool.submit(ask, temperature=0, max_tokens=2)
        until(lambda: len(gate.jobs) == 4)
        gate.permits.release(3)
        assert short.result().usage.completion_tokens == 2 and not any(each.done() for each in wide)
        gate.open()
    assert max(gate.steps) == 33 and all(len(each.result().choices) == 16 for each in wide)


@pytest.mark.parametrize("family", ["llama", "gemma3_text"])
def test_a_known_start_is_not_read_again_and_changes_no_reply(tmp_path, monkeypatch, family):
    folder, read = write_language_model(tmp_path, family), []
    monkeypatch.setattr(
        session, "continuing", lambda ids, known: (read.append(len(ids) - known), continuing(ids, known))[1]
    )
    persona = PERSONA * 9
    with serving({"chat": folder}) as address, client_for(address) as client:
        for history in (["hello"], ["any pets?"], HISTORY, HISTORY):
            options = {"model": "chat", "messages": messages(persona, history), "temperature": 0, "max_tokens": 9}
            expected = Reference(folder).reply(persona, history, max_new_tokens=9, suppress_tokens=[0, 1])
            assert client.chat.completions.create(**options).choices[0].message.content == expected
    assert read[0] > 100 and max(read[1:]) < 40 and read[-1] == 1


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_hangs_up_stops_its_decoding(ask, address, monkeypatch, stream):
    gate = Gate(monkeypatch)
    connection = send(address, json.dumps({"model": "chat", "messages": MESSAGES, "temperature": 0, "stream": stream}))
    until(lambda: gate.steps and gate.jobs)
    connection.close()
    until(lambda: gate.jobs[0].has_ended)
    gate.open()
    ask(temperature=0, max_tokens=2, n=2)
    assert gate.steps == [1, 2]


def test_a_failing_step_is_a_500_and_the_server_goes_on(ask, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(session.PackedSession, "step", lambda *_: 1 / 0)
        with pytest.raises(openai.InternalServerError, match="division by zero"):
            ask(temperature=0)
        with pytest.raises(openai.APIError, match="division by zero"):
            list(ask(temperature=0, stream=True))
    assert ask(max_tokens=3).usage.prompt_tokens > 0


@pytest.mark.parametrize("verdict", ["contradiction", "entailment"])
def test_a_checker_replaces_replies_as_in_python_and_names_what_they_still_contradict(llama, tmp_path, verdict):
    checker, model = write_referee(tmp_path, list(LABELS), favoured=verdict), edu_dist.load(llama)
    expected = model.reply(PERSONA, HISTORY, max_new_tokens=6, checker=checker)
    with serving({"chat": llama}, checker) as address, client_for(address) as client:
        (choice,) = client.chat.completions.create(model="chat", messages=MESSAGES, temperature=0, max_tokens=6).choices
        options = {"model": "chat", "messages": MESSAGES, "temperature": 0, "max_tokens": 6, "stream": True}
        plain = list(client.chat.completions.create(**options))
        drafted = list(client.chat.completions.create(**options, extra_body={"stream_draft": True}))
    assert choice.message.content == expected == "".join(filter(None, streamed(plain)))
    assert choice.contradicts == (PERSONA if verdict == "contradiction" else [])
    assert not any(chunk.choices[0].delta.model_extra for chunk in plain)
    *drafts, mark = [extra for chunk in drafted if (extra := chunk.choices[0].delta.model_extra)]
    assert "".join(each["draft"] for each in drafts) == model.reply(PERSONA, HISTORY, max_new_tokens=6)
    assert len(drafts) > 1 and mark == {"draft_contradicts": choice.contradicts}


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_command_prints_its_address_and_a_signal_ends_it_in_mid_reply(tmp_path, number):
    folder = write_language_model(tmp_path / "model", max_position_embeddings=9000)
    with started([*EDU_DIST, "serve", folder, "--port=0"], tmp_path / "log") as job:
        job.until(lambda: "Ctrl-C" in job.output)
        address = job.output.splitlines()[0]
        options = {"temperature": 0, "max_tokens": 8000, "frequency_penalty": -2, "stream": True}
        with client_for(address) as client, pytest.raises(openai.APIError, match="The server is stopping"):
            chunks = client.chat.completions.create(model=str(folder), messages=MESSAGES, **options)
            next(chunks)
            job.process.send_signal(number)
            list(chunks)
        assert (
            job.wait() in (130, -number) and "Traceback" not in job.output and address.startswith("http://127.0.0.1:")
        )


def test_a_cards_additions_go_from_its_file_into_the_prompt(address, ask, tmp_path, monkeypatch):
    connection = send(address, write_card(tmp_path).read_bytes(), route="/v1/persona?name=../wren.json")
    card = json.load(connection.getresponse())
    connection.close()
    assert (card["name"], card["greetings"]) == ("Wren", ["Hi."])
    prompts = record_prompts(monkeypatch)
    ask(messages=messages([card["persona"]], ["your boat?"]), extra_body={"additions": card["additions"]}, max_tokens=1)
    assert prompts == [WITH_LORE]
    with pytest.raises(openai.BadRequestError, match=r"additions\.lore\.0\.text"):
        ask(extra_body={"additions": {"lore": [{}]}})
