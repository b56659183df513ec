"""A stage is reused only if all that it was made from is the same, and no correction is lost."""

import pytest

from edu_dist.corpora.persona_file import read_persona
from edu_dist.teach import folder
from edu_dist.teach.training import Training
from tests.support import teach_scripts
from tests.support.chat import write_language_model
from tests.support.endpoint import endpoint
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
    assert any("Such is life." in str(request) for request in server[1] if request["model"] == "second")


def test_edited_conversations_stay_under_another_writer_and_that_is_said(write, server, tmp_path):
    write()
    path = tmp_path / "conversations.jsonl"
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
    assert code == 1 and "gave to small talk" in err
    deployed["writer"] = teach_scripts.writer
    assert write()[0] == 0 and "So it goes." in (tmp_path / "conversations.jsonl").read_text()


def test_a_backbone_that_has_changed_in_its_place_is_trained_again(tmp_path):
    backbone = write_language_model(tmp_path / "backbone")
    settings = [f"model.backbone={backbone}"]
    with folder.opened(tmp_path / "out", {"odo": read_persona(PERSONA)}) as opened:
        shards = Training(settings, 1).data_of(opened)
        opened.record.model_from = Training(settings, 1)._name(shards)
        (opened.path / "model").mkdir()
        assert Training([*settings, "deepspeed=zero1"], 1).is_done(opened, shards)
        write_language_model(backbone, initializer_range=0.5)
        assert not Training(settings, 1).is_done(opened, shards)


@pytest.mark.parametrize("flag", [["--depths", "0", "4"], ["--chats", "chats.jsonl"]])
def test_a_setting_after_a_flags_values_is_a_setting(cli, tmp_path, flag):
    code, _, err = cli("teach", PERSONA, "--out", tmp_path, *flag, "train.max_stepz=12")
    assert code == 1 and "train.max_steps" in err
