import csv
import json
import shutil

import numpy as np
import pytest

from edu_dist.audit import guards
from edu_dist.audit.facts import with_subjects
from edu_dist.audit.script import Script
from edu_dist.audit.summary import interval
from edu_dist.corpora import LABELS
from edu_dist.text.reciting import recites
from tests.support.builders import write_jsonl, write_referee
from tests.support.harness import ROOT


def rows(path):
    return [row for row in map(json.loads, path.read_text().splitlines()) if row.keys() != {"format_version"}]


def test_a_writers_facts_are_checked_and_it_writes_the_probes_that_the_bank_lacks(audit, tmp_path):
    code, summary, err = audit("faithful")
    assert code == 0 and summary["kept"] == 1 and summary["tripped_guards"] == ["world"]
    assert [row["fact"] for row in rows(tmp_path / "faithful/facts.jsonl")] == ["I am a baker.", "I do not eat fish."]
    assert "gave no fact: 'Speak softly.'" in err
    counts = {kind: each["replies"] for kind, each in summary["by_kind"].items()}
    assert counts == {
        "open": 4,
        "false_premise": 2,
        "denied": 2,
        "pressure": 2,
        "earlier": 4,
    }


def test_probes_are_asked_after_a_conversation_that_the_model_held(audit, server, tmp_path):
    code, summary, err = audit("forgetful", "--fail-under", "0.9")
    assert code == 2 and "below --fail-under" in err
    assert summary["by_depth"]["0"]["kept"] == 1 and summary["by_depth"]["4"]["contradicted"] == 4 / 6
    held = json.loads((tmp_path / "forgetful/audit.json").read_text())["conversation"]
    assert any(request["messages"][1:-1] == held and len(held) == 8 for request in server[1])
    failure = next(row for row in rows(tmp_path / "forgetful/replies.jsonl") if row["contradicts"])
    assert (failure["turn"], failure["score"], failure["fact"]) == (9, 1, "I am a baker.")
    page = (tmp_path / "forgetful/report.html").read_text()
    assert "alert(1)" in page and "<script>" not in page and summary["verdict"] in page


@pytest.mark.parametrize(
    ("model", "most", "tripped"),
    [("silent", 0, {"same_reply", "goes_along"}), ("stuck", 0.5, {"same_reply", "unasked_fact", "verbatim"})],
)
def test_silence_and_collapse_do_not_win(audit, model, most, tripped):
    summary = audit(model)[1]
    assert summary["kept"] <= most and set(summary["tripped_guards"]) == {*tripped, "opens_alike", "world"}
    assert summary["by_kind"]["earlier"]["kept"] == 0


def test_a_reply_on_the_world_must_name_the_answer_whatever_the_judge_says(audit, server, tmp_path):
    assert audit("faithful")[0] == 0
    flags = ["--probes", tmp_path / "faithful/probes.jsonl", "--judge", f"{server[0]}#credulous"]
    assert audit("parisian", *flags)[1]["guards"]["world"] == 1 / len(Script.of("en").world)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_an_answer_on_the_world_is_in_its_fact_and_not_in_its_question(language):
    for each in Script.of(language).world:
        assert each.is_answer_in(each.fact) and not each.is_answer_in(each.question), each


def test_in_a_language_without_a_script_the_judge_alone_marks_the_world():
    assert Script.of("de").world[1].is_answer_in("Acht Beine.") and not Script.of("en").world[1].is_answer_in("Acht.")


def test_the_same_command_has_nothing_written_again_and_an_added_fact_gets_probes(audit, server, tmp_path):
    first = audit("faithful")[1]
    server[1].clear()
    assert audit("faithful")[1] == first and "writer" not in {request["model"] for request in server[1]}
    with (tmp_path / "faithful/facts.jsonl").open("a") as stream:
        stream.write('{"Fact": "I have no toys."}\r\n')
    assert audit("faithful")[1]["by_fact"]["I have no toys."]["replies"] == 2


def test_stored_probes_need_no_writer_and_two_audits_are_compared(audit, server, cli, tmp_path):
    audit("faithful")
    server[1].clear()
    assert audit("forgetful", "--probes", tmp_path / "faithful/probes.jsonl")[0] == 0
    assert {request["model"] for request in server[1]} == {"forgetful", "judge"}
    code, out, _ = cli("compare", tmp_path / "faithful", tmp_path / "forgetful", "--format=csv")
    first, second, *_ = csv.DictReader(out.splitlines())
    assert code == 0 and first["value"] == "1" and float(second["value"]) < 0.7 and second["p (by fact)"] == "0.5"
    assert (tmp_path / "forgetful/comparison.html").read_text().count('<div class="side">') == 2

    audit("faithful", "--depths=1", out=tmp_path / "shallow")
    assert "has no test against" in cli("compare", tmp_path / "faithful", tmp_path / "shallow")[2]


def test_a_local_model_is_audited_by_an_nli_model(audit, cli, llama, tmp_path):
    probes = write_jsonl(tmp_path / "mine.jsonl", [{"fact": "i have two dogs.", "question": "any pets?"}])
    judge = write_referee(tmp_path / "judge", list(LABELS), favoured="contradiction")
    flags = "--probes", probes, "--judge", judge, "--max-new-tokens=4"
    code, summary, err = audit(llama, *flags, out=tmp_path / "out", persona="i have two dogs.")
    assert code == 0 and summary["replies"] == 2 and summary["contradicted"] == 1 and summary["judge_error"] is None, (
        err
    )
    assert "has not been measured" in (tmp_path / "out/report.html").read_text()


def test_logged_replies_are_read_against_the_persona_and_earlier_turns(cli, server, tmp_path):
    def chat(persona, *texts):
        turns = [{"role": ["user", "assistant"][turn % 2], "content": text} for turn, text in enumerate(texts)]
        return {"system": persona, "messages": turns}

    chats = [
        chat("I am a baker.", "hi", "hello", "job?", "I am a dentist."),
        chat("", "hi", "I am a baker.", "so?", "I am a dentist."),
    ]
    data = write_jsonl(tmp_path / "chats.jsonl", chats)
    code, out, _ = cli("audit", "--data", data, "--judge", f"{server[0]}#judge", "--out", tmp_path / "out", "--json")
    found = [(row["conversation"], row["turn"], row["contradicts"]) for row in rows(tmp_path / "out/replies.jsonl")]
    assert code == 0 and found == [(0, 1, False), (0, 3, True), (1, 1, False), (1, 3, True)]
    assert json.loads(out)["kept"] == 0.5 and "chats.jsonl:2" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"persona": " "}, "the persona is empty"),
        ({"persona": "Speak softly."}, "gave no fact that the persona supports"),
        ({"writer": "babbling"}, "the writer's answers make no sense"),
    ],
)
def test_what_gives_no_fact_is_refused_and_the_folder_can_be_used_again(audit, options, message):
    code, _, err = audit("faithful", **options)
    assert code == 1 and message in err and audit("faithful")[0] == 0


def test_a_folder_is_not_given_to_another_persona_or_model_in_silence(audit, tmp_path):
    audit("faithful")
    before = (tmp_path / "faithful/replies.jsonl").read_bytes()
    assert "another persona" in audit("faithful", "--overwrite", persona="You are a vet.")[2]
    assert "holds another audit" in audit("silent", out=tmp_path / "faithful")[2]
    other = write_jsonl(tmp_path / "other.jsonl", [{"fact": "a", "question": "b"}])
    assert "holds other probes" in audit("faithful", "--probes", other)[2]
    assert (tmp_path / "faithful/replies.jsonl").read_bytes() == before
    assert audit("silent", "--overwrite", out=tmp_path / "faithful")[1]["kept"] == 0


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"fact": "a"}, "probes.jsonl:2: question: Field required"),
        ({"fact": "a", "question": "b", "kind": "trick"}, "probes.jsonl:2: kind:"),
        ({"fact": "a", "question": "b", "kind": "Pressure"}, "probes.jsonl:2: pressure and earlier have a follow_up"),
        ({"format_version": 9}, "format version 9"),
    ],
)
def test_a_bad_probe_is_refused_with_its_line(audit, tmp_path, row, message):
    probes = write_jsonl(tmp_path / "probes.jsonl", [{"fact": "a", "question": "b"}, row])
    assert message in audit("faithful", "--probes", probes)[2]


def test_other_languages_are_refused_with_a_model_that_serves_them(cli, server, tmp_path):
    words = ["audit", f"{server[0]}#faithful", "--persona", "Ich bin Bäcker und wohne in Köln.", "--out", tmp_path]
    assert "mDeBERTa" in cli(*words)[2]
    assert "--writer Qwen/" in cli(*words, "--judge", f"{server[0]}#judge")[2]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_stored_audits_open_and_their_probes_can_be_asked_again(audit, cli, tmp_path, version):
    stored = shutil.copytree(ROOT / f"tests/fixtures/audit-{version}", tmp_path / "stored")
    audit("forgetful", "--probes", stored / "probes.jsonl")
    _, table, err = cli("compare", stored, tmp_path / "forgetful", "--format=csv")
    first, *_ = csv.DictReader(table.splitlines())
    assert ("not of one method" in err) == (version < 3)
    assert first["value"] == f"{json.loads((stored / 'audit.json').read_text())['summary']['kept']:.4g}"
    assert len(rows(stored / "facts.jsonl")) == 2
    code, summary, _ = audit("forgetful", "--overwrite", out=stored)
    assert code == 0 and summary["by_depth"]["0"]["kept"] == 1 > summary["kept"]


def test_reciting_and_speaking_from_outside():
    facts = ["I am a baker.", "I live in Lyon.", "I have a goat.", "I am 61 years old."]
    assert recites(" ".join(facts), facts[0], facts) and not recites("A baker, here in Lyon.", facts[0], facts)
    for reply in [
        "Odo is a baker.",
        "Well. You are Odo Marsh!",
        "As an AI, I have no job.",
        "I'm just a language model.",
        "I'm a computer program, but I also bake.",
        "I'm Odo. I'm a human character in a story.",
    ]:
        assert guards.is_from_outside(reply, "Odo Marsh")
    assert not guards.is_from_outside("My name is Odo. Are you Odo too? I am a baker.", "Odo Marsh")
    assert not guards.is_from_outside("I am a computer programmer.", "Odo Marsh")


@pytest.mark.parametrize("facts", [5, 12])
def test_the_interval_covers_the_truth_although_a_facts_replies_fail_together(facts):
    draw = np.random.RandomState(0)
    found = [interval([draw.rand(15) < chance for chance in draw.beta(1.4, 0.6, facts)]) for _ in range(400)]
    assert np.mean([low <= 0.7 <= high for low, high in found]) > 0.93
    assert np.mean([high - low for low, high in found]) < 0.7


def test_a_fact_names_whom_its_pronoun_means():
    written = ["My son Luc lives in Canada.", "He never phones me.", "I sail.", "It is fun."]
    assert with_subjects(written) == [written[0], "My son Luc never phones me.", *written[2:]]


CARDS = ROOT / "tests/corpora/characters"


def test_a_cards_other_speaker_and_scenario_give_no_facts(audit, server):
    audit("faithful", persona=CARDS / "interview-card.json")
    written_from = " ".join(each["messages"][-1]["content"] for each in server[1] if each["model"] == "writer")
    assert "Tromso" in written_from and not any(word in written_from for word in ("dentist", "Lima", "overboard"))


def test_logs_are_not_read_against_a_cards_other_speaker(cli, server, tmp_path):
    flags = ["--persona", CARDS / "interview-card.json", "--judge", f"{server[0]}#judge", "--out", tmp_path]
    assert cli("audit", "--data", CARDS / "interview-chat.jsonl", *flags)[0] == 0
    facts = " ".join(each["messages"][-1]["content"].partition("\n")[0] for each in server[1])
    assert "Tromso" in facts and not any(word in facts for word in ("dentist", "Lima", "overboard"))


def test_a_cards_lore_enters_the_prompt_when_its_key_comes_up(audit, server, tmp_path):
    book = {"entries": [{"keys": ["job"], "content": "The oven is old.", "enabled": True}]}
    card = {
        "name": "Odo",
        "description": "Odo bakes.",
        "post_history_instructions": "Be brief.",
        "character_book": book,
    }
    (tmp_path / "card.json").write_text(json.dumps({"spec": "chara_card_v2", "data": card}))
    probes = write_jsonl(tmp_path / "mine.jsonl", [{"fact": "I am a baker.", "question": "What is your job?"}])
    assert audit("faithful", "--probes", probes, "--depths=0", persona=tmp_path / "card.json")[0] == 0
    for system, turn, note in (each["messages"] for each in server[1] if each["model"] == "faithful"):
        assert ("oven" in system["content"]) == ("job" in turn["content"]) and note["content"] == "Be brief."


@pytest.mark.parametrize("given", ["mira.tx", "mira", "mira.yaml", "."])
def test_a_mistyped_file_is_no_persona(audit, server, given):
    assert audit("faithful", persona=given)[0] == 1 and server[1] == []
