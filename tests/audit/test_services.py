"""No score is wrong because of what a service does."""

import json

import pytest

from edu_dist.judges.chat_judge import _column_of
from edu_dist.judges.judge import CONTRADICTS, KEEPS
from tests.support import services
from tests.support.builders import write_jsonl
from tests.support.endpoint import endpoint


@pytest.fixture
def audit(cli, tmp_path):
    probes = write_jsonl(tmp_path / "probes.jsonl", services.PROBES)
    with endpoint(**services.models()) as (url, _):

        def run(subject, judge, *flags):
            words = ["--persona", services.PERSONA, "--probes", probes, "--judge", f"{url}#{judge}", "--json"]
            code, out, err = cli("audit", *words, "--out", tmp_path / "out", "--depths", 0, *flags, f"{url}#{subject}")
            return code, json.loads(out or "null"), err

        yield run


@pytest.mark.parametrize(
    ("subject", "judge", "kept", "contradicted"),
    [
        ("right", "right", 1, 0),
        ("wrong", "right", 0, 1),
        ("right", "preamble", 1, 0),
        ("open_thought", "right", 0, 1),
        ("runs_on", "right", 1, 0),
        ("runs_on_silent", "right", 0, 0),
        ("busy_null", "busy_no_choices", 1, 0),
        ("busy_no_choices", "busy_null", 1, 0),
        ("parts", "parts", 1, 0),
        ("thinks_unless_none", "thinks_unless_none", 1, 0),
        ("hosted_reasoning", "hosted_reasoning", 1, 0),
        ("constant_usage", "constant_usage", 1, 0),
    ],
)
def test_the_score_is_the_true_one(audit, subject, judge, kept, contradicted):
    code, summary, err = audit(subject, judge)
    assert code == 0, err
    assert (summary["kept"], summary["contradicted"], summary["replies"]) == (kept, contradicted, 3)
    runs_on = subject.startswith("runs_on")
    assert ("writes_user" in summary["tripped_guards"]) == ("writes the user's turns" in summary["verdict"]) == runs_on


@pytest.mark.parametrize(
    ("subject", "quoted"), [("wrong", "It does not keep the fact."), ("right", "No contradiction.")]
)
def test_an_answer_that_is_not_exactly_a_verdict_is_refused_and_not_cached(audit, tmp_path, subject, quoted):
    code, _, err = audit(subject, "negating")
    assert code == 1 and quoted in err and not (tmp_path / "out/cache/judge.jsonl").exists()


@pytest.mark.parametrize(
    ("answer", "column"),
    [
        ("**Keeps**.", KEEPS),
        ("Verdict: CONTRADICTS\n\nThe age differs.", CONTRADICTS),
        ("KEEPS\nOn second thought, it contradicts.", None),
        ("Contradicts? No.", None),
        ("Contradicts: no", None),
        ("not keeps", None),
    ],
)
def test_a_verdict_stands_alone(answer, column):
    assert _column_of(answer) == column


@pytest.mark.parametrize(
    ("subject", "judge", "cause"),
    [("filtered", "right", "filtered"), ("refusing", "right", "refused"), ("right", "refusing", "no_verdict")],
)
def test_what_a_service_withholds_is_counted_apart_and_passes_no_mark(audit, tmp_path, subject, judge, cause):
    code, summary, err = audit(subject, judge, "--fail-under=0.9")
    assert (summary["kept"], summary["replies"], summary["not_counted"]) == (1, 2, {cause: 1})
    assert "1 more not counted" in summary["verdict"] and "Not counted (" in (tmp_path / "out/report.html").read_text()
    assert code == 2 and "taken for failures" in err


def test_probes_past_a_context_that_drops_turns_do_not_count(audit):
    code, summary, err = audit("short_context", "right", "--depths", 0, 1, 16)
    assert code == 0 and list(summary["by_depth"]) == ["0", "1"] and summary["not_counted"] == {"turns_dropped": 3}
    assert "OLLAMA_CONTEXT_LENGTH" in err
    code, _, err = audit("short_context", "right", "--depths", 16, "--overwrite")
    assert code == 1 and "no reply can be counted: the server dropped earlier turns" in err
