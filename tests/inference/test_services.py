"""An endpoint's client, against servers that misbehave as real ones are reported to."""

import signal
import sys
import threading

import pytest

from edu_dist.common.errors import UserError
from edu_dist.corpora.records import Message
from edu_dist.inference import Request, connection, keys, open_client
from tests.support.endpoint import Raw, Refusal, completion, endpoint
from tests.support.harness import started

OPENAI = "https://api.openai.com/v1"


def ask(url, *texts, cache=None, seed=None, role="subject"):
    requests = [Request([Message("user", text)], 8, seed) for text in texts]
    return open_client(url, cache, concurrency=1, role=role).generate(requests)


@pytest.fixture(autouse=True)
def _no_keys(monkeypatch):
    for name in (keys.SHARED, keys.OPENAI, *map(keys.own_variable, ("subject", "writer", "judge"))):
        monkeypatch.delenv(name, raising=False)


def test_openais_key_and_ids_go_to_its_own_host_alone(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "secret")
    with endpoint(one=lambda _: "hi") as (url, requests):
        ask(url, "a")
    assert requests and "secret" not in str(requests)
    assert list(keys.headers_for(OPENAI, "judge").values()) == ["Bearer secret", "secret", "secret"]
    for other in ("http://api.openai.com/v1", "https://api.openai.com.example/v1", "https://notapi.openai.com/v1"):
        assert keys.headers_for(other, "judge") == {}
    monkeypatch.setenv(keys.SHARED, "shared")
    assert keys.headers_for(OPENAI, "judge")["Authorization"] == "Bearer secret"


def test_each_role_may_have_its_own_key_or_none(monkeypatch):
    monkeypatch.setenv("EDU_DIST_API_KEY", "shared")
    monkeypatch.setenv("EDU_DIST_WRITER_API_KEY", "own")
    monkeypatch.setenv("EDU_DIST_JUDGE_API_KEY", "")
    with endpoint(one=lambda _: "hi") as (url, requests):
        for role in ("subject", "writer", "judge"):
            ask(url, "a", role=role)
    assert [each["headers"].get("authorization") for each in requests] == ["Bearer shared", "Bearer own", None]


def test_one_providers_key_is_not_sent_to_two(monkeypatch):
    urls = {"subject": "https://one.example/v1", "writer": "http://127.0.0.1:1/v1", "judge": "https://two.example/v1"}
    monkeypatch.setenv("EDU_DIST_API_KEY", "shared")
    with pytest.raises(UserError, match="EDU_DIST_SUBJECT_API_KEY and EDU_DIST_JUDGE_API_KEY"):
        keys.check_one_provider(urls)
    monkeypatch.setenv("EDU_DIST_JUDGE_API_KEY", "own")
    keys.check_one_provider(urls)


@pytest.mark.parametrize("field", ["seed", "chat_template_kwargs", "reasoning_effort", "max_tokens", "temperature"])
def test_only_the_field_that_an_error_names_is_dropped_and_that_is_said(capsys, field):
    def strict(body):
        if field in body:
            raise Refusal(400, f'Unknown name "{field}": Cannot find field.')
        return completion("hi")

    with endpoint(one=Raw(strict)) as (url, requests):
        assert [reply.text for reply in ask(url, "a", "b", seed=1)] == ["hi", "hi"]
    first, _, last = requests
    assert first.keys() - last.keys() == {field} and f"from now on: {field}." in capsys.readouterr().err
    assert last.get("max_tokens", last.get("max_completion_tokens")) == 8


def test_a_refused_prompt_costs_no_field_is_not_cached_and_ends_nothing(tmp_path):
    def prudish(texts):
        if texts[-1] == "rude":
            raise Refusal(400, "'temperature' and 'max_tokens' are words that this service dislikes")
        return "hi"

    with endpoint(one=prudish) as (url, requests):
        replies = ask(url, "rude", "a", cache=tmp_path / "cache")
    assert [reply.problem for reply in replies] == ["refused", None] and "dislikes" in replies[0].quoted()
    assert (requests[-1]["temperature"], requests[-1]["max_tokens"]) == (0, 8)
    assert (tmp_path / "cache").read_text().count("answer") == 1


@pytest.mark.parametrize(("status", "message"), [(400, "status 400.*no such"), (403, "Set EDU_DIST_API_KEY or")])
def test_a_server_that_refuses_every_prompt_is_an_error(status, message):
    def refusing(_):
        raise Refusal(status, "no such model")

    with endpoint(one=refusing) as (url, _), pytest.raises(UserError, match=message):
        ask(url, "a")


def test_a_model_that_must_reason_and_names_no_field_still_replies():
    def thinker(body):
        if "reasoning_effort" in body:
            raise Refusal(400, "Budget 0 is invalid. This model only works in thinking mode.")
        return completion("hi")

    with endpoint(one=Raw(thinker)) as (url, requests):
        assert ask(url, "a")[0].text == "hi" and requests[-1]["temperature"] == 0


def test_reasoning_that_never_ends_is_no_reply():
    with endpoint(one=Raw(lambda _: completion("<think>I am a baker, so", "length"))) as (url, requests):
        assert ask(url, "a")[0].problem == "unfinished_reasoning" and requests[-1]["max_tokens"] > 8000


def test_a_long_reply_is_cut_as_asked_and_only_the_first_is_tested_for_reasoning():
    with endpoint(one=Raw(lambda body: completion("la " * body["max_tokens"], "length"))) as (url, requests):
        assert [len(reply.text.split()) for reply in ask(url, "a", "b", "c")] == [8, 8, 8] and len(requests) == 4


def test_a_filtered_choice_needs_no_message():
    with endpoint(one=Raw(lambda _: {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]})) as (
        url,
        _,
    ):
        assert ask(url, "a")[0].problem == "filtered"


@pytest.mark.parametrize(
    ("written", "reply"),
    [
        ("Hm.\nUser: I am 47.", "Hm."),
        ("Hm. User: I am 47.", "Hm."),
        ("Hm.\n\n### Human: I am 47.", "Hm."),
        ("Hm.\n**You:** I am 47.", "Hm."),
        ("Hm.<|im_start|>user\nI am 47.", "Hm."),
        ("嗯。用户：我47岁。", "嗯。"),
        ("One thing about you: you ask a lot. I am only human: I tire.", None),
    ],
)
def test_a_users_turn_is_no_part_of_the_reply(written, reply):
    with endpoint(one=lambda _: written) as (url, _):
        (found,) = ask(url, "a")
    assert (found.text, found.wrote_users_turn) == (reply or written, bool(reply))


def test_a_list_of_models_that_refuses_the_key_does_not_stop_a_named_one():
    with endpoint(listing_status=401, one=lambda _: "hi") as (url, _):
        open_client(f"{url}#one").check()
        with pytest.raises(UserError, match=r"does not list its models.*#MODEL"):
            open_client(url).check()


def test_a_rate_limit_is_waited_out_for_minutes_and_a_spent_quota_is_not(monkeypatch):
    assert sum(connection.RATE_LIMIT_WAITS) >= 300
    monkeypatch.setattr(connection, "RATE_LIMIT_WAITS", [wait / 10_000 for wait in connection.RATE_LIMIT_WAITS])

    def limited(texts):
        if texts[-1] == "broke" or len(requests) <= len(connection.RATE_LIMIT_WAITS):
            raise Refusal(429, "insufficient_quota" if texts[-1] == "broke" else "slow down")
        return "hi"

    with endpoint(retry_after=False, one=limited) as (url, requests):
        assert ask(url, "a")[0].text == "hi"
        requests.clear()
        with pytest.raises(UserError, match="insufficient_quota"):
            ask(url, "broke")
        assert len(requests) == 1


def test_ctrl_c_does_not_wait_for_a_reply(tmp_path):
    may_reply = threading.Event()
    script = "import sys; from edu_dist.cli import main; sys.exit(main())"
    with endpoint(one=lambda _: may_reply.wait(300) and "hi") as (url, requests):
        words = ["audit", url, "--persona=You are a baker.", "--writer", url, "--judge", url, "--out", tmp_path / "out"]
        try:
            with started([sys.executable, "-c", script, *words], tmp_path / "log") as job:
                job.until(lambda: requests)
                job.process.send_signal(signal.SIGINT)
                assert job.wait(60) == 130 and "Traceback" not in job.output
        finally:
            may_reply.set()
