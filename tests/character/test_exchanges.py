"""`prepare --questions`, and training on what it makes."""

import pytest

from edu_dist.character.questions import values
from edu_dist.character.questions.exchanges import QuestionWriter
from edu_dist.config import load_config
from edu_dist.corpora import synthetic
from edu_dist.shards.store import ShardSet
from edu_dist.shards.stream import Stream
from edu_dist.training.feed import Feed
from edu_dist.training.plan import Plan
from tests.support.builders import TINY_BERT, make_shards, taken, write_records
from tests.support.chat import conversation
from tests.support.harness import steps

SMALL_TALK = ["nice day .", "it is ."] * 3
PERSONA = ["i work as a plumber.", "my mom is a nurse.", "i have a cat.", "i do not eat meat.", "Be brief."]
DIALOGUES = [conversation(PERSONA, [f"hi , {number} !", "hello .", *SMALL_TALK]) for number in range(99)]


def exchanges(dialogues):
    pairs = [tuple(each.turns[reply.turn - 1 : reply.turn + 1]) for each in dialogues for reply in each.pairs]
    return [(question, answer) for question, answer in pairs if answer not in ("hello .", "it is .", "hi")]


def test_true_and_false_questions_alike_are_answered_with_the_fact():
    made = exchanges(QuestionWriter("not needed for listed topics")(DIALOGUES))
    about_job = [(question, answer) for question, answer in made if "plumber" in answer]
    assert {answer for _, answer in about_job} == {"i work as a plumber ."}
    named = [{*question.split()} & {"plumber", *values.TOPICS["job"].training} for question, _ in about_job]
    true, false = named.count({"plumber"}), sum(bool(jobs - {"plumber"}) for jobs in named)
    assert false > true > 10
    for question, _ in about_job:
        assert "nurse" not in question and not values.HELD_OUT & set(question.split())
    assert {answer for question, answer in made if "meat" in question} == {"i do not eat meat ."}
    assert any(question.startswith("are you a") for question, _ in about_job)
    assert any(question.startswith("didn't you say") for question, _ in made)


def test_some_questions_only_name_the_value():
    made = exchanges(QuestionWriter("unused")(DIALOGUES))
    assert any("how long have you been a" in question and answer.endswith("plumber .") for question, answer in made)
    assert any("how is your" in question and answer == "i have a cat ." for question, answer in made)


def test_a_conversation_asks_about_each_fact_once():
    for each in QuestionWriter("unused")(DIALOGUES):
        answers = " ".join(answer for _, answer in exchanges([each]))
        assert [answers.count(value) for value in ("plumber", "nurse", "cat", "meat")] == [1, 1, 1, 1]


def test_made_answers_do_not_outnumber_the_real_ones():
    writer = QuestionWriter("unused")
    assert len(exchanges(writer([conversation(PERSONA, ["hey", "hello ."])]))) == 1
    assert "    'Be brief.'" in writer.report() and "edu-dist teach" in list(writer.report())[-1]


def test_questions_lie_among_real_turns_and_follow_from_their_conversation_alone():
    made = list(QuestionWriter("unused")(DIALOGUES))
    for each, source in zip(made, DIALOGUES, strict=True):
        assert [turn for turn in each.turns if turn in source.turns] == source.turns[:4]
        assert [reply.turn for reply in each.pairs] == list(range(1, len(each.turns), 2))
    assert list(QuestionWriter("unused")(DIALOGUES[7:8])) == made[7:8]


def test_a_phrase_of_no_listed_topic_gets_its_false_value_from_the_masked_model():
    dialogues = [conversation(["i work at the harbor."], [f"hi {number}", "hi"]) for number in range(10)]
    questions = [question for question, _ in exchanges(QuestionWriter(TINY_BERT)(dialogues))]
    assert any("work at the " in question and "harbor" not in question for question in questions)


def test_prepare_asks_about_training_personas_only_and_reports(cli, llama, tmp_path):
    train = write_records(tmp_path / "train.jsonl", DIALOGUES[:3])
    valid = write_records(tmp_path / "valid.jsonl", [conversation(["i am a pilot."], ["hi", "hello"])])
    flags = "--questions", "--tokenizer", llama, "--out", tmp_path / "out"
    code, out, err = cli("prepare", "--train", train, "--valid", valid, *flags)
    assert code == 0, err
    assert "question: " in out and "from 4 persona sentences; 1 skipped" in out and f"{train}: 12 pairs" in out
    shards = ShardSet(str(tmp_path / "out"))
    personas = {shards.tokenizer.decode(row.persona.tolist()) for row in Stream(shards, "questions")}
    assert len(personas) == 1 and "plumber" in personas.pop()


def test_prepare_asks_nothing_about_a_conversation_that_is_held_out(cli, llama, tmp_path):
    jobs = values.TOPICS["job"].training[:8]
    train = write_records(tmp_path / "train.jsonl", [conversation([f"i am a {job}."], [job, "hi"]) for job in jobs])
    flags = "--holdout=3", "--questions", "--tokenizer", llama, "--out", tmp_path / "out"
    assert cli("prepare", "--train", train, *flags)[0] == 0
    shards = ShardSet(str(tmp_path / "out"))
    personas = {split: {row.persona.tobytes() for row in Stream(shards, split)} for split in shards.manifest.splits}
    assert personas["questions"] == personas["train"] and len(personas["valid"]) == 3


def test_prepare_refuses_dialogues_without_personas(cli, llama, tmp_path):
    train = write_records(tmp_path / "train.jsonl", [conversation(["Be brief."], ["hi", "hello"])])
    flags = "--questions", "--tokenizer", llama, "--out", tmp_path / "out"
    code, _, err = cli("prepare", "--train", train, "--valid", train, *flags)
    assert code != 0 and "no training dialogue has a persona" in err


@pytest.fixture(scope="module")
def settings(bert, tmp_path_factory):
    made = [("questions", each) for each in QuestionWriter("unused")(DIALOGUES[:4])]
    shards = make_shards(tmp_path_factory.mktemp("shards"), bert, synthetic.dialogues(4, seed=0), extra=made)
    sizes = ["train.batch_size=6", "train.max_steps=2", "train.warmup_epochs=0", "valid.samples=0"]
    return [f"data.shards={shards}", f"model.backbone={bert}", "loss.nli=false", *sizes]


@pytest.mark.parametrize(("share", "count"), [(0, 0), (0.01, 1), (0.25, 2), (0.5, 6)])
def test_a_key_sets_their_share_of_a_step(settings, share, count):
    plan = Plan.make(load_config("bob-tiny", [*settings, f"data.question_share={share}"]), 1)
    rows = Feed(plan, 0, pin_memory=False).global_batch(1)["train"]
    assert [row.is_question for row in rows] == [False] * 6 + [True] * count


@pytest.mark.parametrize("kind", ["edu", "cvae-t", "gpt2"])
def test_other_kinds_of_model_train_on_them(train, settings, kinds, tmp_path, kind):
    own = taken([*settings, *kinds.get(kind, []), "loss.l_d=false"])
    first, second = (steps(train(tmp_path / share, *own, f"data.question_share={share}")) for share in ("0", "0.5"))
    assert first[0]["loss"] != second[0]["loss"]
