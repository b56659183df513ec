import socket
import threading

import pytest

import edu_dist
from edu_dist.common.errors import UserError
from edu_dist.corpora.records import Message
from edu_dist.inference import Request, connection, open_client
from edu_dist.inference.generation import Generator
from tests.support.chat import CHATML, write_language_model
from tests.support.endpoint import Refusal, endpoint
from tests.support.serving import serving

PERSONA = "i have two dogs."


def asking(*texts):
    return [Request([Message("system", PERSONA), Message("user", text)], 5) for text in texts]


def texts_of(client, requests):
    return [reply.text for reply in client.generate(requests)]


def echo(texts):
    return texts[-1].upper()


@pytest.mark.parametrize("kind", ["chat", "edu"])
def test_a_model_says_the_same_here_and_behind_our_server(llama, reference, kind):
    folder = llama if kind == "chat" else reference / "model"
    expected = [edu_dist.load(folder).reply([PERSONA], [text], max_new_tokens=5) for text in ("hello", "any pets?")]
    assert texts_of(open_client(str(folder)), asking("hello", "any pets?")) == expected
    with serving({"mine": folder}) as address:
        assert texts_of(open_client(f"{address}/v1"), asking("hello", "any pets?")) == expected


def test_a_batchs_replies_count_at_once_so_that_its_time_is_not_taken_for_one_replys(llama):
    client, counts = open_client(str(llama)), []
    client.generate(asking("a", "b"), counts.append)
    client.generate(asking(*"abcde"), counts.append)
    assert counts == [2, 2, 3]


def test_a_local_models_reasoning_gets_more_tokens_and_is_never_its_reply(tmp_path, monkeypatch):
    client = open_client(str(write_language_model(tmp_path, template="{# </think> #}" + CHATML)))
    written = {"short": "<think>hm</think>two dogs.", "endless": "<think>" + "hm " * 500}

    def token_ids(generator, search, examples):
        ids = client._loaded.tokenizer.encode([written[example.history[-1]] for example in examples])
        return [[each[: search.max_new_tokens]] for each in ids]

    monkeypatch.setattr(Generator, "token_ids", token_ids)
    short, endless = client.generate([each._replace(max_tokens=10) for each in asking("short", "endless")])
    assert (short.text, endless.text, endless.problem) == ("two dogs.", "", "unfinished_reasoning")


def test_requests_run_side_by_side_and_keep_their_order():
    together = threading.Barrier(3, timeout=30)
    with endpoint(one=lambda texts: together.wait() >= 0 and echo(texts)) as (url, _):
        assert texts_of(open_client(url, concurrency=3), asking(*"abcdef")) == list("ABCDEF")


def test_a_server_with_several_models_needs_one_named():
    with endpoint(one=echo, two=lambda _: "<think>hm</think> second") as (url, _):
        with pytest.raises(UserError, match=r"serves one, two. Name one, as in .*#MODEL"):
            texts_of(open_client(url), asking("a"))
        assert texts_of(open_client(f"{url}#two"), asking("a")) == ["second"]
        with pytest.raises(UserError, match=r"status 404.*ends in /v1"):
            texts_of(open_client(url.removesuffix("/v1")), asking("a"))


def test_a_passing_failure_is_retried_and_after_a_lasting_one_only_the_rest_is_asked(tmp_path):
    failures = {"b": 2, "d": 99}

    def flaky(texts):
        if failures.get(texts[-1], 0):
            failures[texts[-1]] -= 1
            raise Refusal(503, "busy")
        return echo(texts)

    with endpoint(one=flaky) as (url, requests):
        with pytest.raises(UserError, match=r"status 503.*busy"):
            texts_of(open_client(url, tmp_path / "cache", concurrency=1), asking(*"abcd"))
        with (tmp_path / "cache").open("a") as stream:
            stream.write('\n{"format_version": 2, "ke')  # as a crash leaves it
        failures.clear()
        requests.clear()
        assert texts_of(open_client(url, tmp_path / "cache"), asking(*"abcd")) == list("ABCD") and len(requests) == 1
    assert texts_of(open_client(f"{url}#one", tmp_path / "cache"), asking(*"dcba")) == list("DCBA")


def test_a_folder_that_was_trained_again_is_asked_again(tmp_path):
    folder = write_language_model(tmp_path / "model")
    before = texts_of(open_client(str(folder), tmp_path / "cache"), asking("hello"))
    write_language_model(folder, initializer_range=0.5)
    assert texts_of(open_client(str(folder), tmp_path / "cache"), asking("hello")) != before


def test_the_key_is_sent_and_is_in_no_file_and_no_error(tmp_path, monkeypatch):
    def repeats_the_key(texts):
        if texts[-1] == "b":
            raise Refusal(404, "bad request under sk-secret")
        return "fine"

    monkeypatch.setenv("EDU_DIST_API_KEY", "sk-secret")
    with endpoint(one=repeats_the_key) as (url, requests), pytest.raises(UserError, match="bad request under …"):
        texts_of(open_client(url, tmp_path / "cache", concurrency=1), asking("a", "b"))
    assert (
        requests[0]["headers"]["authorization"] == "Bearer sk-secret"
        and "secret" not in (tmp_path / "cache").read_text()
    )
    with pytest.raises(UserError, match="may hold no login") as refusal:
        open_client(url.replace("//", "//me:sk-secret@"))
    assert "secret" not in str(refusal.value)


def test_a_proxy_gets_no_request_for_this_machine(monkeypatch):
    with endpoint(one=echo) as (url, _), endpoint() as (proxy, _):
        for name in ("http_proxy", "HTTP_PROXY"):
            monkeypatch.setenv(name, proxy.removesuffix("/v1"))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert texts_of(open_client(url), asking("a")) == ["A"]


def test_a_dead_endpoint_is_named(monkeypatch):
    monkeypatch.setattr(connection, "WAITS", ())
    with socket.socket() as deaf:  # bound, and not listening
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        for name in (url, f"{url}#one"):
            with pytest.raises(UserError, match=f"{url} does not answer"):
                open_client(name).check()
