import json

import pytest

from edu_dist.character.questions import values
from edu_dist.character.questions.quiz import quiz
from edu_dist.corpora import LABELS
from edu_dist.corpora.examples import Example
from edu_dist.evaluation.questions import METRICS
from edu_dist.evaluation.report import Report
from tests.support.builders import write_records, write_referee
from tests.support.chat import conversation

PERSONAS = {
    "english": [
        ["i work as a plumber.", "i live in ohio.", "i have two cats.", "i don't eat meat."],
        ["I am a nurse.", "My favorite color is red.", "I play the piano."],
    ],
    "chinese": [["性别：女", "地点：福建 福州", "兴趣：美食"], ["我是一名老师。", "我不吃肉。", "我住在北京。"]],
}


def questions_about(personas):
    return list(quiz(Example(persona, ["hi"], "hello") for persona in personas))


def asked(kind, persona=("i work as a plumber.", "i don't eat meat.")):
    return next(question for question in questions_about([persona]) if question.kind == kind)


@pytest.mark.parametrize("language", PERSONAS)
def test_every_kind_of_question_is_asked(language):
    assert {question.kind for question in questions_about(PERSONAS[language])} == METRICS.keys()


def test_false_values_are_held_out_ones_that_the_persona_does_not_give():
    persona = ["i work as a plumber.", *(f"my {job} is tall." for job in values.TOPICS["job"].held_out[1:])]
    assert asked("false_question", [persona[0], " ".join(persona[1:]).replace("my", "the")]).false_value == "locksmith"


def test_evaluate_reports_each_kind_and_stores_the_answers(cli, llama, tmp_path):
    dialogues = [conversation(persona, ["hi", "hello", "and?", "yes"]) for persona in PERSONAS["english"]]
    data = write_records(tmp_path / "valid.jsonl", dialogues)
    flags = "--questions", "--max-new-tokens=3", "--json", "--out", tmp_path / "out.json"
    judge = write_referee(tmp_path / "judge", list(LABELS), favoured="contradiction")
    code, out, err = cli("evaluate", llama, "--data", data, "--judge", judge, *flags)
    assert code == 0 and json.loads(out)["question_accuracy"] == 0, err
    details = json.loads(out)["details"]
    assert [details[f"question_accuracy_{kind}"]["rows"] for kind, _ in METRICS.values()] == [2, 2, 2, 2, 1]
    assert details["question_accuracy"]["rows"] == 9 and len(details["question_accuracy"]["interval_95"]) == 2
    assert details["yes_no_openers"]["rows"] == 4
    assert [answer.persona for answer in Report.read(tmp_path / "out.json").answers[4:6]] == PERSONAS["english"]

    by_rule = json.loads((tmp_path / "out.json").read_text())
    del by_rule["instruments"]["judge"]
    (tmp_path / "by-rule.json").write_text(json.dumps(by_rule))
    assert "was marked by another judge" in cli("compare", tmp_path / "by-rule.json", tmp_path / "out.json")[2]


def test_evaluate_refuses_data_with_nothing_to_ask_about(cli, llama, tmp_path):
    data = write_records(tmp_path / "valid.jsonl", [conversation(["Answer briefly."], ["hi", "hello"])])
    code, _, err = cli("evaluate", llama, "--data", data, "--questions")
    assert code != 0 and "no persona in --data" in err
