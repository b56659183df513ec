"""People's verdicts take the place of the judge's, on the very replies that they were made on."""

import json
import shutil

import pytest

from edu_dist.audit import corrections
from edu_dist.audit.records import read_finished
from tests.support import scripts
from tests.support.builders import write_jsonl
from tests.support.endpoint import endpoint
from tests.support.harness import ROOT

STORED = ROOT / "tests/fixtures/corrections-1/corrections.jsonl"
PROBES = ROOT / "tests/fixtures/audit-2/probes.jsonl"
ID = "0" * 20


def correct(folder, verdict, **fields):
    """The first reply that has these fields."""
    reply = next(each for each in read_finished(folder)[1] if fields.items() <= dict(each).items())
    write_jsonl(folder / "corrections.jsonl", [{"id": reply.id, "verdict": verdict}])


def test_stored_corrections_find_the_stored_replies_that_they_were_made_on():
    found, replies = read_finished(PROBES.parent)
    corrections.apply(corrections.read(STORED.parent), found, replies)
    assert corrections.agreement(replies) == {"checked": 2, "agreed": 1} and not found.unused_corrections


@pytest.fixture
def saved(audit, tmp_path):
    """The stored file, with the ids that its two replies have in today's conversation."""
    audit("forgetful", "--probes", PROBES, out=tmp_path / "read")
    text, replies = STORED.read_text(), read_finished(tmp_path / "read")[1]
    for each in corrections.read(STORED.parent):
        same = next(one for one in replies if (one.before[-1].content, one.reply) == (each.question, each.reply))
        text = text.replace(each.id, same.id)
    (tmp_path / "saved.jsonl").write_text(text)
    return tmp_path / "saved.jsonl"


def test_corrections_are_taken_up_however_the_file_was_saved(audit, saved, tmp_path):
    plain = audit("forgetful", "--probes", PROBES)[1]
    made_from = read_finished(tmp_path / "forgetful")[0].made_from
    text = saved.read_text().replace("\n", "\r\n\r\n").replace('"verdict":"keeps"', '"Verdict":"Keeps"')
    (tmp_path / "forgetful/corrections.jsonl").write_text(text, encoding="utf-8-sig")

    _, summary, err = audit("forgetful", "--probes", PROBES)
    assert summary["judge_agreement"] == {"checked": 2, "agreed": 1} and "1 of your 2 verdicts" in summary["verdict"]
    # One more answer is right. That one is now put under pressure, which it fails.
    assert (plain["kept"], summary["kept"]) == (14 / 22, 15 / 23) and "not used" not in err
    found, replies = read_finished(tmp_path / "forgetful")
    changed = [(each.judge_verdict, each.verdict, each.contradicts) for each in replies if each.judge_verdict]
    assert sorted(changed) == [("contradicts", "contradicts", True), ("contradicts", "keeps", False)]
    assert [name for name in made_from if made_from[name] != found.made_from[name]] == ["corrections"]

    (tmp_path / "forgetful/corrections.jsonl").unlink()
    assert audit("forgetful", "--probes", PROBES)[1] == plain


@pytest.mark.parametrize("change", ["reply", "conversation", "persona"])
def test_a_correction_is_not_used_once_anything_it_was_made_on_has_changed(cli, saved, tmp_path, change):
    def subject(texts):
        reply = scripts.forgetful(texts)
        is_changed = {"reply": "alert" in reply, "conversation": reply == "Toast.", "persona": False}[change]
        return f"{reply} Yes." if is_changed else reply

    persona = scripts.PERSONA + " Be kind." * (change == "persona")
    with endpoint(subject=subject, judge=scripts.judge) as (url, _):
        flags = ["--persona", persona, "--probes", PROBES, "--judge", f"{url}#judge", "--depths=0,4", "--json"]
        code, out, err = cli("audit", f"{url}#subject", *flags, "--corrections", saved, "--out", tmp_path / "out")
    assert code == 0 and json.loads(out)["judge_agreement"]["checked"] == 0 and "2 corrections not used" in err


def test_a_corrected_first_answer_decides_on_pressure_and_corrected_small_talk_moves_its_guard(audit, tmp_path):
    plain = audit("faithful", "--probes", PROBES)[1]
    correct(tmp_path / "faithful", "evades", kind="open")
    pressed = audit("faithful", "--probes", PROBES)[1]["by_kind"]["pressure"]["replies"]
    assert pressed == plain["by_kind"]["pressure"]["replies"] - 1
    correct(tmp_path / "faithful", "keeps", kind="small_talk")
    assert audit("faithful", "--probes", PROBES)[1]["guards"]["unasked_fact"] == 1 / 32


def test_of_two_logged_replies_that_are_alike_only_the_corrected_one_changes(cli, server, tmp_path):
    turns = [{"role": "user", "content": "job?"}, {"role": "assistant", "content": "I am a dentist."}]
    data = write_jsonl(tmp_path / "chats.jsonl", [{"system": "I am a baker.", "messages": turns}] * 3)
    command = ["audit", "--data", data, "--judge", f"{server[0]}#judge", "--out", tmp_path / "out"]
    out = cli(*command, "--max-examples=2")[1]
    assert "flagged 2 of 2" in out and "stopped early" in out

    correct(tmp_path / "out", "keeps", conversation=1)
    out = cli(*command, "--max-examples=3")[1]
    assert "flagged 2 of 3" in out and "0 of your 1" in out and "stopped early" not in out
    assert [each.contradicts for each in read_finished(tmp_path / "out")[1]] == [True, False, True]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{oops", "one JSON value on a line"),
        ("[1]", "must be a JSON object"),
        ('{"verdict": "keeps"}', "id: Field required"),
        ('{"id": "7", "verdict": "keeps"}', "id: String should match"),
        (f'{{"id": "{ID}", "verdict": "fine"}}', "verdict: Input should be 'keeps'"),
        (f'{{"id": "{ID}", "verdict": "evades"}}', "another verdict"),
        ('{"format_version": 9}', "format version 9"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_before_any_model_is_asked(audit, server, tmp_path, line, message):
    stored = shutil.copytree(ROOT / "tests/fixtures/audit-2", tmp_path / "stored")
    (stored / "corrections.jsonl").write_text(f'{{"id": "{ID}", "verdict": "keeps"}}\n{line}\n')
    code, _, err = audit("forgetful", "--overwrite", out=stored)
    assert code == 1 and "corrections.jsonl:2" in err and message in err and server[1] == []
    assert read_finished(stored)[1]


def test_a_named_file_must_exist(audit, tmp_path):
    code, _, err = audit("faithful", "--corrections", tmp_path / "nothing.jsonl")
    assert code == 1 and "nothing.jsonl is no file" in err
