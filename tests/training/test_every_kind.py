"""CVAE-T and the baselines on the trainer."""

import math
import shutil
from functools import cache

import pytest

import edu_dist
from edu_dist.config import load_config
from edu_dist.corpora import synthetic
from tests.support.builders import OTHER_KINDS, make_shards, pair, taken
from tests.support.harness import arguments, assert_same_metrics, lines, rewind, steps, train_many, validations

SHORT = [
    "train.max_steps=5",
    "valid.every_steps=99",
    "valid.samples=1",
    "data.max_response_tokens=8",
    "valid.max_examples=9",
]
GREEDY = {"num_beams": 1, "no_repeat_ngram_size": 0, "encoder_no_repeat_ngram_size": 0}


@pytest.fixture(scope="module")
def alone(train, small, kinds, tmp_path_factory):
    """Gives a kind's run on one rank, which is trained when it is first asked for."""
    return cache(lambda kind: train(tmp_path_factory.mktemp(kind), *taken([*small, *SHORT, *kinds[kind]])))


@pytest.fixture(scope="module")
def spread(small, kinds, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spread")
    variants = {"zero2": ["train.micro_batch_size=2"], "zero3": []}
    runs = [
        [*taken([*small, *SHORT, *kinds[kind]]), *extra, f"deepspeed={stage}", f"run.dir={folder / kind / stage}"]
        for kind in kinds
        for stage, extra in variants.items()
    ]
    train_many(2, [[*run, "checkpoint.every_steps=99"] for run in runs], folder)
    return folder


@pytest.mark.parametrize("stage", ["zero2", "zero3"])
@pytest.mark.parametrize("kind", OTHER_KINDS)
@pytest.mark.slow
def test_two_ranks_give_the_losses_and_gradients_of_one(alone, spread, kind, stage):
    assert_same_metrics(spread / kind / stage, alone(kind))


@pytest.mark.parametrize("kind", OTHER_KINDS)
@pytest.mark.slow
def test_eight_pairs_are_learned_exported_and_decoded(train, small, kinds, bert, tmp_path, kind):
    cases = [([f"i have two {pet}."], "any pets?", f"yes, {pet}.") for pet in synthetic.TOPICS[0].values]
    shards = make_shards(tmp_path / "shards", bert, [pair(*case) for case in cases])
    length = 500 if kind == "lstm-cvae" else 200  # there the persona passes through three LSTMs
    settings = [f"data.shards={shards}", f"train.max_steps={length}", "train.lr=5e-3", "train.optimizer=adamw"]
    settings += ["loss.l_d=false", "loss.nli=false", "checkpoint.every_steps=999", "valid.every_steps=999"]
    model = edu_dist.load(train(tmp_path / "run", *taken([*small, *kinds[kind], *settings])) / "model")
    assert [model.reply(persona, [query], **GREEDY) for persona, query, _ in cases] == [case[2] for case in cases]


@pytest.mark.parametrize("stage", ["zero0", "zero3"])
@pytest.mark.parametrize("kind", OTHER_KINDS)
@pytest.mark.slow
def test_bf16_stays_close_to_fp32(train, small, kinds, alone, tmp_path, kind, stage):
    run = train(
        tmp_path,
        *taken([*small, *SHORT, *kinds[kind]]),
        "train.precision=bf16",
        f"deepspeed={stage}",
        "train.max_steps=1",
    )
    assert steps(run)[0]["loss"] == pytest.approx(steps(alone(kind))[0]["loss"], rel=0.02)


def test_a_cvae_under_adamax_resumes_bit_for_bit(train, small, kinds, alone, tmp_path):
    run = train(rewind(alone("cvae-t"), tmp_path / "run", 3), *taken([*small, *SHORT, *kinds["cvae-t"]]))
    assert lines(run) == lines(alone("cvae-t"))


def test_a_cvae_logs_its_terms_and_anneals_its_kl(train, small, kinds, alone, tmp_path):
    assert {"nll", "kl_pos", "kl_neg", "bow", "l_d"} < steps(alone("cvae-t"))[0].keys()
    assert {"valid_ppl_bound", "valid_kl_pos", "valid_kl_neg", "valid_active_units"} < {
        *validations(alone("cvae-t"))[0]
    }
    shards = make_shards(
        tmp_path / "shards", load_config("bob-tiny", small).model.backbone, [pair([], "hello", "two dogs")]
    )
    run = train(
        tmp_path / "run", *taken([*small, *SHORT, *kinds["lstm-cvae"]]), f"data.shards={shards}", "loss.l_d=false"
    )
    for line in steps(run):
        assert not {"kl_neg", "l_d"} & line.keys()
        kl_for_each_token = min(line["step"] / 4, 1) * line["kl_pos"] / 3
        assert line["loss"] == pytest.approx(line["nll"] + line["bow"] + kl_for_each_token)


@pytest.mark.parametrize("kind", ["cvae-t", "lstm-cvae"])
def test_the_bag_of_words_starts_at_the_frequencies_of_the_responses(train, small, kinds, bert, tmp_path, kind):
    shards = make_shards(tmp_path / "shards", bert, [pair([], "hello", "two dogs")] * 99)
    settings = [f"data.shards={shards}", "loss.l_d=false", "train.max_steps=1"]
    first = steps(train(tmp_path / "run", *taken([*small, *SHORT, *kinds[kind]]), *settings))[0]
    assert first["bow"] == pytest.approx(math.log(3), abs=1) and first["nll"] > 4


def test_l_d_without_negatives_is_refused_with_the_command_that_adds_them(cli, bert, tmp_path):
    shards = make_shards(tmp_path / "shards", bert, [pair([], "hello", "hi")])
    code, _, err = cli("train", *arguments([f"data.shards={shards}", f"run.dir={tmp_path / 'run'}"], "cvae-t-tiny"))
    assert code == 1 and "edu-dist prepare" in err and "--negatives" in err


@pytest.mark.optin
@pytest.mark.parametrize("recipe", OTHER_KINDS)
def test_one_step_at_full_size(train, tmp_path, recipe):
    config = load_config(recipe)
    tokenizer = config.model.backbone if recipe in ("bart", "t5") else "openai-community/gpt2"
    shards = make_shards(tmp_path / "shards", tokenizer, [pair(["I sail."], "Do you sail?", "I do.", ["I swim."])] * 4)
    run = train(tmp_path / "run", f"data.shards={shards}", "train.max_steps=1", "valid.samples=0", recipe=recipe)
    assert [math.isfinite(line["loss"]) for line in steps(run)] == [True]
    model, example = edu_dist.load(run / "model"), (["I sail."], ["Do you sail?"])
    assert model.reply(*example, min_new_tokens=3, max_new_tokens=5)
    if "cvae" not in recipe:  # whose validation reports a bound
        scores = model.score(*example, "I do.")["D"]
        assert math.exp(-sum(scores) / len(scores)) == pytest.approx(validations(run)[-1]["valid_ppl"], rel=0.05)
    shutil.rmtree(run)
