"""A stage is reused only if all that it was made from is the same, and no correction is lost."""

import shutil
import socket

import pytest

from edu_dist.teach.training import Training
from tests.fixtures import write_teach
from tests.support import teach_scripts
from tests.support.chat import write_language_model
from tests.support.endpoint import endpoint
from tests.support.harness import ROOT
from tests.support.teach_folders import CAST, conversations, replace_in
from tests.support.teach_scripts import PERSONA


@pytest.fixture
def deployed():
    """What answers under each name. A test may change it."""
    return {
        "writer": teach_scripts.writer,
        "other": lambda texts: teach_scripts.writer(texts).replace("So it goes.", "Such is life."),
        "judge": teach_scripts.judge,
        "second": teach_scripts.judge,
    }


@pytest.fixture
def server(deployed):
    with endpoint(**{name: lambda texts, name=name: deployed[name](texts) for name in deployed}) as found:
        yield found


@pytest.fixture
def write(cli, roles, tmp_path):
    return lambda *flags: cli("write", PERSONA, *roles, "--out", tmp_path, *flags)


def is_small_talk(texts):
    return teach_scripts.writer(texts) == "So it goes."


def test_another_writer_or_judge_does_the_work_again(write, server, tmp_path):
    write()
    assert write("--writer", f"{server[0]}#other")[0] == 0
    assert "Such is life." in (tmp_path / "conversations.jsonl").read_text()
    server[1].clear()
    write("--writer", f"{server[0]}#other", "--judge", f"{server[0]}#second")
    assert any("Not a word." in str(request) for request in server[1] if request["model"] == "second")


def test_edited_conversations_stay_under_another_writer_and_that_is_said(write, server, tmp_path):
    write()
    path = tmp_path / "characters/character/conversations.jsonl"
    path.write_text(corrected := path.read_text().replace("So it goes.", "Aye."))
    code, _, err = write("--writer", f"{server[0]}#other")
    assert code == 0 and "stays although the writer changed" in err and path.read_text() == corrected


def test_a_fact_that_is_corrected_during_the_writing_is_taught(write, deployed, tmp_path):
    facts = tmp_path / "characters/character/facts.jsonl"

    def writer(texts):
        if is_small_talk(texts) and "toys" not in facts.read_text():
            facts.write_text(facts.read_text() + '{"fact": "I have no toys."}\n')
        return teach_scripts.writer(texts)

    deployed["writer"] = writer
    assert write("--concurrency=1")[0] == 0 and "I have no toys." in (tmp_path / "conversations.jsonl").read_text()


def test_an_edited_validation_file_stays(write, tmp_path):
    write()
    path = tmp_path / "validation.jsonl"
    path.write_text(edited := path.read_text().replace('"user", "content": "', '"user", "content": "Well, '))
    (tmp_path / "conversations.jsonl").unlink()
    code, _, err = write()
    assert code == 0 and "validation.jsonl may have been edited" in err and path.read_text() == edited


def test_small_talk_is_not_left_out_in_silence_or_for_good(write, deployed, tmp_path):
    deployed["writer"] = lambda texts: "As an AI, no." if is_small_talk(texts) else teach_scripts.writer(texts)
    code, _, err = write()
    assert code == 1 and "no lesson on small talk" in err
    deployed["writer"] = teach_scripts.writer
    assert write()[0] == 0 and "So it goes." in (tmp_path / "conversations.jsonl").read_text()


def test_a_backbone_that_has_changed_in_its_place_is_primed_again_and_a_setting_of_the_lessons_does_not_do_that(
    tmp_path,
):
    backbone = write_language_model(tmp_path / "backbone")
    settings = [f"model.backbone={backbone}"]
    first = Training(settings).primer.folder
    assert Training([*settings, "deepspeed=zero1", "train.epochs=3", "train.lr=1"]).primer.folder == first
    assert Training([*settings, "model.lora_rank=2"]).primer.folder != first
    write_language_model(backbone, initializer_range=0.5)
    assert Training(settings).primer.folder != first


@pytest.mark.parametrize("corrected", ["characters/Ann/conversations.jsonl", "conversations.jsonl"])
def test_a_change_to_one_character_leaves_the_others_and_their_corrections(cli, roles, server, tmp_path, corrected):
    cast, out = tmp_path / "npcs.csv", tmp_path / "out"
    cast.write_text(CAST)
    assert cli("write", cast, *roles, "--out", out)[0] == 0
    replace_in(out / corrected, "Hm. I do not eat fish.", "No fish for me.")
    odos = (out / "characters/Odo-Marsh/conversations.jsonl").read_text()
    replace_in(cast, "You are a baker.", "You are a baker. Speak softly.")
    server[1].clear()
    code, _, err = cli("write", cast, *roles, "--out", out)
    assert code == 0 and "Odo Marsh has changed" in err and "WARNING" not in err
    assert not any("You are Ann" in str(request) for request in server[1])

    joined = (out / "conversations.jsonl").read_text()
    assert "No fish for me." in joined and "Hm. I do not eat fish." not in joined
    assert {
        "Speak softly." in each[0]["content"]
        for each in conversations(out / "conversations.jsonl")
        if "Odo" in each[0]["content"]
    } == {True}
    assert (out / "characters/Odo-Marsh.earlier-1/conversations.jsonl").read_text() == odos


def test_corrections_are_never_overwritten(write, server, tmp_path):
    write()
    joined, own = tmp_path / "conversations.jsonl", tmp_path / "characters/character/conversations.jsonl"
    original = joined.read_text()
    replace_in(joined, "So it goes.", "Aye.")
    server[1].clear()
    assert write()[0] == 0 and server[1] == [] and "Aye." in own.read_text()

    replace_in(joined, "Aye.", "One.")
    replace_in(own, "Aye.", "Another.")
    code, _, err = write()
    assert code == 1 and "changed in both" in err and "One." in joined.read_text() and "Another." in own.read_text()
    joined.unlink()
    assert write()[0] == 0 and "Another." in joined.read_text()

    facts = own.with_name("facts.jsonl")
    facts.write_text(facts.read_text() + '{"fact": "I have no toys."}\n')
    assert "and so has that file" in write()[2] and "Another." in own.read_text()
    joined.write_text(original)
    assert write()[0] == 0 and "I have no toys." in joined.read_text()


def test_a_stored_folder_opens_and_needs_no_writer(cli, tmp_path):
    stored = shutil.copytree(ROOT / "tests/fixtures/teach-3", tmp_path / "out")
    before = (stored / "conversations.jsonl").read_text()
    with socket.socket() as deaf:  # nothing listens at the URL that the fixture was written with
        deaf.bind(("127.0.0.1", write_teach.PORT))
        code, out, err = cli("write", PERSONA, *write_teach.ROLES, "--out", stored)
    assert code == 0 and "written: 21 exchanges" in out and "WARNING" not in err
    assert (stored / "conversations.jsonl").read_text() == before


@pytest.mark.parametrize("flag", [["--depths", "0", "4"], ["--chats", "chats.jsonl"]])
def test_a_setting_after_a_flags_values_is_a_setting(cli, tmp_path, flag):
    code, _, err = cli("teach", PERSONA, "--out", tmp_path, *flag, "train.max_stepz=12")
    assert code == 1 and "train.max_steps" in err
