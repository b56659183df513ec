"""A chat model's terms for NLI rows and for questions."""

import math

import pytest

from edu_dist.corpora import Dialogue
from tests.support.builders import make_shards
from tests.support.chat import Reference, conversation, write_language_model
from tests.support.harness import assert_same_metrics, lines, rewind, steps, train_many

PERSONA = ["i have two dogs."]
TALK = ["hello", "hi there."]
QUESTIONS = ["two cats?", "no, two dogs.", "two dogs?", "yes, two dogs."]
HYPOTHESES = {"entailment": "i have dogs.", "contradiction": "i have no pets."}


def settings_for(folder, backbone):
    extra = [(label, Dialogue.of_statement(*PERSONA, text)) for label, text in HYPOTHESES.items()]
    extra.append(("questions", conversation(PERSONA, QUESTIONS)))
    shards = make_shards(folder, backbone, [conversation(PERSONA, TALK)], extra=extra)
    sizes = ["train.batch_size=1", "train.nli_batch_size=1", "train.max_steps=4", "valid.samples=0"]
    sizes += ["checkpoint.every_steps=1", "checkpoint.keep=9", "train.lr=3e-3", "train.precision=fp32"]
    weights = ["loss.alpha=2", "loss.answer_weight=0.25", "loss.entailed_weight=0.5", "loss.nli_until=1"]
    return [f"data.shards={shards}", f"model.backbone={backbone}", *weights, *sizes]


def mean_loss(log_probabilities):
    return -sum(log_probabilities) / len(log_probabilities)


@pytest.mark.parametrize("family", ["llama", "gemma2"], ids=["packed", "padded"])
def test_each_term_is_what_transformers_probabilities_give(train, tmp_path, family):
    backbone = write_language_model(tmp_path / "backbone", family)
    first, *_, last = steps(train(tmp_path / "run", *settings_for(tmp_path / "data", backbone), recipe="chat-small"))
    score = Reference(backbone).score
    answers = [score(PERSONA, QUESTIONS[:turn], QUESTIONS[turn]) for turn in (1, 3)]
    contradicted = score(PERSONA, [], HYPOTHESES["contradiction"])
    expected = {
        "nll": mean_loss([*score(PERSONA, TALK[:1], TALK[1]), *answers[0], *answers[1]]),
        "nll_answer": mean_loss([answer[0] for answer in answers]),
        "nll_entailed": mean_loss(score(PERSONA, [], HYPOTHESES["entailment"])),
        "unlikelihood": mean_loss([math.log1p(-math.exp(each)) for each in contradicted]),
    }
    assert {term: first[term] for term in expected} == pytest.approx(expected, rel=1e-3)
    weights = {"nll": 1, "nll_answer": 0.25, "nll_entailed": 0.5, "unlikelihood": 2}
    total = sum(weight * expected[term] for term, weight in weights.items())
    assert first["loss"] == pytest.approx(total, rel=1e-4)
    assert last["nll_answer"] < first["nll_answer"] and last["nll_entailed"] < first["nll_entailed"]


@pytest.fixture(scope="module")
def settings(llama, tmp_path_factory):
    return settings_for(tmp_path_factory.mktemp("shards"), llama)


@pytest.fixture(scope="module")
def run(train, settings, tmp_path_factory):
    return train(tmp_path_factory.mktemp("run"), *settings, recipe="chat-small")


def test_keys_turn_both_off(train, settings, tmp_path):
    first, *_ = steps(train(tmp_path, *settings, "loss.nli=false", "data.question_share=0", recipe="chat-small"))
    assert first["loss"] == first["nll"] and not {"nll_answer", "nll_entailed", "unlikelihood"} & first.keys()


def test_the_last_steps_may_go_without_nli_rows(train, settings, run, tmp_path):
    settings = [*settings, "loss.nli_until=0.5"]
    shorter = train(tmp_path / "run", *settings, recipe="chat-small")
    assert steps(shorter)[:2] == steps(run)[:2]
    for line in steps(shorter)[2:]:
        assert not {"nll_entailed", "unlikelihood"} & line.keys()
        assert line["loss"] == pytest.approx(line["nll"] + 0.25 * line["nll_answer"])
    assert lines(train(rewind(shorter, tmp_path / "resumed", 1), *settings, recipe="chat-small")) == lines(shorter)


def test_accumulation_and_a_resume_change_no_figure(train, settings, run, tmp_path):
    assert_same_metrics(train(tmp_path / "small", *settings, "train.micro_batch_size=1", recipe="chat-small"), run)
    assert lines(train(rewind(run, tmp_path / "resumed", 2), *settings, recipe="chat-small")) == lines(run)


@pytest.mark.slow
def test_two_ranks_give_the_figures_of_one(train, settings, tmp_path):
    settings = [*settings, "loss.nli_until=0.5"]
    train_many(2, [[*settings, "deepspeed=zero3", f"run.dir={tmp_path / 'run'}"]], tmp_path, recipe="chat-small")
    assert_same_metrics(tmp_path / "run", train(tmp_path / "one", *settings, recipe="chat-small"))
