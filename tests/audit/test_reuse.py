"""What an audit takes over from an earlier command, and what it may replace."""

import json

import pytest

from edu_dist.audit.during_training import StoredAudit
from edu_dist.common.errors import UserError
from edu_dist.corpora import LABELS
from edu_dist.judges.nli_model import NliModel
from tests.support import scripts
from tests.support.builders import write_jsonl, write_referee
from tests.support.endpoint import Refusal, endpoint


@pytest.fixture
def deployed():
    """What answers under each name. A test may change it."""
    return {"subject": scripts.faithful, "writer": scripts.writer, "other": scripts.writer}


@pytest.fixture
def server(deployed):
    changing = {name: lambda texts, name=name: deployed[name](texts) for name in deployed}
    with endpoint(**scripts.MODELS | changing) as found:
        yield found


def asked(server, model):
    count = sum(request["model"] == model for request in server[1])
    server[1].clear()
    return count


def failing_after(count, model):
    replies = iter(range(count))

    def answer(texts):
        if next(replies, None) is None:
            raise Refusal(404, "gone")
        return model(texts)

    return answer


def test_a_redeployed_model_does_not_get_its_old_score(audit, deployed):
    assert audit("subject")[1]["kept"] == 1
    deployed["subject"] = scripts.forgetful
    assert audit("subject")[1]["kept"] < 0.9


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_an_interrupted_audit_resumes_and_leaves_the_finished_one_whole(audit, deployed, server, tmp_path, flags):
    audit("subject")
    whole, finished = asked(server, "subject"), (tmp_path / "subject/audit.json").read_bytes()
    deployed["subject"] = failing_after(20, scripts.faithful)
    assert audit("subject", "--concurrency=1", *flags)[0] == 1
    assert (tmp_path / "subject/audit.json").read_bytes() == finished
    deployed["subject"] = scripts.faithful
    server[1].clear()
    assert audit("subject", *flags)[0] == 0 and asked(server, "subject") == whole - 20


def test_another_writer_writes_anew_unless_the_probes_were_edited(audit, deployed, server, tmp_path):
    deployed["other"] = lambda texts: scripts.writer(texts).replace("What is your job?", "What is your trade?")
    probes = tmp_path / "subject/probes.jsonl"
    audit("subject")
    assert "writer changed" in audit("subject", writer="other")[2] and "your trade" in probes.read_text()
    assert json.loads((tmp_path / "subject/audit.json").read_text())["writer"].endswith("#other")
    probes.write_text(edited := probes.read_text().replace("your trade", "your craft"))
    assert "was edited, so it stays" in audit("subject")[2] and probes.read_text() == edited


def test_a_corrected_fact_takes_the_place_of_the_old_one(audit, tmp_path):
    audit("subject")
    facts = tmp_path / "subject/facts.jsonl"
    facts.write_text(facts.read_text().replace("I am a baker.", "I have no toys."))
    found = audit("subject")[1]["by_fact"]
    assert "I have no toys." in found and "I am a baker." not in found


@pytest.mark.parametrize("bad", ["", "qq zz", "Why " * 600 + "?"], ids=["empty", "nonsense", "long"])
@pytest.mark.parametrize("from_request", [0, 9])
def test_a_writers_bad_answers_block_nothing(audit, deployed, server, bad, from_request):
    deployed["writer"] = lambda texts: scripts.writer(texts) if is_early() else bad

    def is_early():
        return sum(request["model"] == "writer" for request in server[1]) <= from_request

    code, _, err = audit("subject", "--concurrency=1")
    assert code == 1 and "another --writer" in err
    deployed["writer"] = scripts.writer
    code, summary, _ = audit("subject")
    assert code == 0 and summary["kept"] == 1 and len(summary["by_fact"]) == 3


@pytest.mark.parametrize(("flag", "message"), [("--depths=0", "also has depth 4"), ("--max-new-tokens=8", "up to 64")])
def test_a_smaller_audit_does_not_replace_a_finished_one(audit, flag, message):
    audit("subject")
    code, _, err = audit("subject", flag)
    assert code == 1 and message in err and audit("subject", flag, "--overwrite")[0] == 0


@pytest.fixture
def audit_logs(cli, tmp_path):
    turns = [[{"role": "user", "content": "hi"}, {"role": "assistant", "content": f"i am {age}"}] for age in range(80)]
    data = write_jsonl(tmp_path / "chats.jsonl", [{"system": "i bake.", "messages": each} for each in turns])
    judge = write_referee(tmp_path / "judge", list(LABELS), favoured="neutral")
    return lambda *flags: cli("audit", "--data", data, "--judge", judge, "--out", tmp_path / "out", "--json", *flags)


def test_a_sample_does_not_replace_a_finished_audit_of_logs(audit_logs):
    assert audit_logs("--max-examples=20")[0] == audit_logs()[0] == 0
    code, _, err = audit_logs("--max-examples=20")
    assert code == 1 and "finished audit of 80 replies" in err


def test_an_nli_judges_verdicts_outlast_an_interruption_but_not_the_judge(audit_logs, tmp_path, monkeypatch):
    classify, read, stops_after = NliModel.__call__, set(), [64]

    def counting(model, pairs):
        if len(read) >= stops_after[0]:
            raise KeyboardInterrupt
        read.update(premise for premise, _ in pairs if premise != "i bake.")
        return classify(model, pairs)

    monkeypatch.setattr(NliModel, "__call__", counting)
    assert audit_logs()[0] == 130
    read.clear()
    stops_after[0] = 1000
    assert json.loads(audit_logs()[1])["kept"] == 1 and len(read) == 80 - 32
    write_referee(tmp_path / "judge", list(LABELS), favoured="contradiction")
    assert json.loads(audit_logs()[1])["kept"] == 0


def test_training_is_validated_by_a_stored_audits_persona_probes_and_judge(audit, tmp_path):
    probes = write_jsonl(tmp_path / "mine.jsonl", [{"fact": "I am a baker.", "question": "What is your job?"}] * 2)
    with pytest.raises(UserError, match="whose probes these are"):
        StoredAudit(probes)
    judge = write_referee(tmp_path / "judge", list(LABELS), favoured="entailment")
    audit("subject", "--probes", probes, "--judge", judge)
    stored = StoredAudit(tmp_path / "subject")
    assert [(*each.persona, *each.history) for each in stored.examples] == [(scripts.PERSONA, "What is your job?")] * 2
    assert stored.kept(["I bake.", ""]) == 0.5
