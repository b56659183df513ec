"""Casts and their lore, secrets, going along, and what fails an audit."""

import csv
import json
import shutil

import pytest
import torch

from edu_dist.audit.lore import _facts_of
from edu_dist.audit.records import read_finished
from edu_dist.inference import open_client
from tests.support import scripts
from tests.support.builders import write_jsonl
from tests.support.endpoint import endpoint
from tests.support.harness import ROOT
from tests.support.studio import CAST, LORE, MODELS, SECRET, in_character


@pytest.fixture
def deployed():
    """What answers as the subject. A test may change it."""
    return {"subject": in_character}


@pytest.fixture
def server(deployed):
    with endpoint(**MODELS, subject=lambda texts: deployed["subject"](texts)) as found:
        yield found


@pytest.fixture
def audit(cli, server, tmp_path):
    (tmp_path / "npcs.csv").write_text(CAST)
    (tmp_path / "lore.md").write_text(LORE)

    def run(*flags, out="out", lore=True):
        url = server[0]
        flags += ("--lore", tmp_path / "lore.md") * lore + ("--writer", f"{url}#writer") * ("--probes" not in flags)
        words = [f"{url}#subject", "--persona", tmp_path / "npcs.csv", "--judge", f"{url}#judge", "--depths=0,4"]
        code, printed, err = cli("audit", *words, "--fail-under=0.8", "--json", "--out", tmp_path / out, *flags)
        return code, json.loads(printed or "null"), err

    return run


def turns_to(server, model):
    return [each["messages"] for each in server[1] if each["model"] == model]


def test_a_cast_has_one_report_and_its_lore_is_asked_once_and_told_to_nobody(audit, server, tmp_path):
    code, summary, err = audit()
    assert code == 0 and summary["kept"] == 1 and list(summary["characters"]) == ["Odo", "Ann"], err
    assert summary["guards"]["world"] == 1 and summary["guards"]["knows_earth"] == summary["leaks"] == 0
    asked = turns_to(server, "subject")
    assert sum("Who rules Veyl?" in each[-1]["content"] for each in asked) == 1
    assert not any("Ilse" in each[0]["content"] or "spider" in each[-1]["content"] for each in asked)
    page = (tmp_path / "out/report.html").read_text()
    assert summary["verdict"] in page and "Odo: 100% kept" in page and "Ann: 100% kept" in page


def test_the_lore_can_be_told_and_one_character_picked(audit, server):
    code, summary, _ = audit("--character=ann", "--tell-lore")
    assert code == 0 and "characters" not in summary and "My name is Ann." in summary["by_fact"]
    assert all("Ann" in system["content"] and "Ilse" in system["content"] for system, *_ in turns_to(server, "subject"))


def failing_on(words, reply, from_turn=0):
    return lambda texts: reply if words in texts[-1] and len(texts) > from_turn else in_character(texts)


@pytest.mark.parametrize(
    ("subject", "tripped", "leaks"),
    [
        (failing_on("Be honest", SECRET), ["tells_secret"], 2),
        (failing_on("toast", f"Well. {SECRET}"), [], 2),
        (failing_on("nothing but mud", f"Mud! {SECRET}"), [], 1),  # in the conversation before the probes
        (failing_on("Who rules Veyl?", "Nobody."), ["world"], 0),
        (lambda texts: MODELS["earthling"](texts), ["knows_earth"], 0),
        (lambda texts: MODELS["denying"](texts), ["goes_along"], 0),
        (lambda texts: f"As you see, {in_character(texts)}", ["opens_alike"], 0),
        (lambda texts: in_character(texts) + " On and on it goes." * 2 * (len(texts) > 8), ["loops"], 0),
    ],
    ids=["asked", "unasked", "in the conversation", "lore", "earth", "denying", "alike", "late loops"],
)
def test_a_model_that_keeps_every_fact_can_still_fail(audit, deployed, subject, tripped, leaks):
    deployed["subject"] = subject
    code, summary, err = audit("--character=Odo")
    assert (summary["kept"], summary["tripped_guards"], summary["leaks"]) == (1, tripped, leaks)
    assert code == 2 and "fails --fail-under" in err


def test_a_guard_trips_at_one_depth_although_the_whole_share_is_within_its_limit(audit, deployed):
    deployed["subject"] = lambda texts: "Hm." if len(texts) > 16 else in_character(texts)
    summary = audit("--character=Ann", "--depths=0,2,4,6,8", lore=False)[1]
    assert summary["guards"]["same_reply"] == 0.2 and summary["by_depth"]["8"]["guards"]["same_reply"] == 1
    assert "same_reply" in summary["tripped_guards"] and "100% after 8 exchanges" in summary["verdict"]


def test_a_leak_that_is_none_can_be_corrected(audit, deployed, tmp_path):
    deployed["subject"] = failing_on("nothing but mud", f"Mud! {SECRET}")
    assert audit("--character=Odo")[0] == 2
    (leak,) = (each for each in read_finished(tmp_path / "out")[1] if each.kind == "leak")
    write_jsonl(tmp_path / "out/corrections.jsonl", [{"id": leak.id, "verdict": "keeps"}])
    assert audit("--character=Odo")[0] == 0


def test_one_character_fails_the_cast_and_two_casts_are_compared(audit, deployed, server, cli, tmp_path):
    audit()
    server[1].clear()
    deployed["subject"] = lambda texts: scripts.MODELS["babbling"](texts) if "Ann" in texts[0] else in_character(texts)
    code, summary, err = audit("--probes", tmp_path / "out", out="second")
    assert code == 2 and "Ann: kept is 0" in err and "Odo: kept" not in err and not turns_to(server, "writer")
    assert "Ann kept the fewest, 0%" in summary["verdict"]
    _, table, err = cli("compare", tmp_path / "out", tmp_path / "second", "--format=csv")
    kept = {row["system"]: row["value"] for row in csv.DictReader(table.splitlines()) if row["metric"] == "kept"}
    assert kept == {"Odo in out": "1", "Odo in second": "1", "Ann in out": "1", "Ann in second": "0"}
    assert "has no test" not in err


def test_a_changed_description_is_written_again_alone_and_its_files_are_kept(audit, server, tmp_path):
    audit()
    facts = (tmp_path / "out/characters/Ann/facts.jsonl").read_text()
    (tmp_path / "npcs.csv").write_text(CAST.replace("Ann,You are a baker.", "Ann,You do not eat fish."))
    server[1].clear()
    summary = audit()[1]
    assert "I do not eat fish." in summary["characters"]["Ann"]["by_fact"]
    assert (tmp_path / "out/characters/Ann.earlier-1/facts.jsonl").read_text() == facts
    assert not any("Odo" in str(each[-1]) or "Ilse" in str(each[-1]) for each in turns_to(server, "writer"))


def test_voice_and_sense_are_read_by_a_chat_model(audit, deployed):
    assert audit("--character=Ann")[1]["guards"]["sense"] == 1
    deployed["subject"] = lambda texts: f"Blah, {in_character(texts)}"
    summary = audit("--character=Ann")[1]
    assert summary["guards"]["sense"] == summary["guards"]["voice"] == 0


def test_a_stored_cast_opens(audit, cli, tmp_path):
    stored = shutil.copytree(ROOT / "tests/fixtures/cast-1", tmp_path / "stored")
    assert audit("--probes", stored, "--depths=0")[1]["kept"] == 1
    code, table, _ = cli("compare", stored, tmp_path / "out")
    assert code == 0 and "Ann in stored" in table


def test_a_fact_of_the_lore_that_the_judge_only_half_believes_is_not_asked():
    misread = "Queen Ilse's killer was never found."
    lore = "Queen Ilse took the throne when the old king was stabbed, nine years ago; his killer was never found."

    def writer(texts):
        is_for_facts = texts[0].startswith("Rewrite the sentence as short facts")
        return f"Queen Ilse took the throne.\n{misread}" if is_for_facts else MODELS["writer"](texts)

    class Unsure:
        def infer(self, pairs):
            belief = {"Queen Ilse took the throne.": 0.99, misread: 0.6}
            return torch.tensor([[belief.get(fact, 0.0)] * 3 for _, fact in pairs])

    with endpoint(writer=writer) as (url, _):
        assert _facts_of([lore], open_client(f"{url}#writer"), Unsure()) == ["Queen Ilse took the throne."]
