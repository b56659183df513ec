"""What the trained models do."""

import math
import re

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import edu_dist
from edu_dist.corpora import Dialogue, synthetic
from edu_dist.text.chinese import CJK
from tests.support.builders import CHINESE_BERT, TINY_BERT, make_shards, pair
from tests.support.harness import lines, slow, steps, train_many, validations

FAST = ["deepspeed=zero0", "checkpoint.every_steps=9999", "valid.every_steps=9999", "loss.nli=false"]


@pytest.mark.parametrize(
    "setting", ["model.stacks=EDU", *slow("model.stacks=ED", "model.stacks=E", "model.u_mask=bidirectional")]
)
def test_eight_pairs_are_learned_and_decoded_exactly(train, small, bert, tmp_path, setting):
    pets = synthetic.TOPICS[0].values
    cases = [([f"i have two {pet}."], "any pets?", "yes, " * (index % 3) + f"{pet}.") for index, pet in enumerate(pets)]
    shards = make_shards(tmp_path / "shards", bert, [pair(*case) for case in cases])
    run = train(
        tmp_path / "run", *small, *FAST, setting, f"data.shards={shards}", "train.max_steps=200", "train.lr=5e-3"
    )
    model = edu_dist.load(run / "model")
    assert [model.reply(persona, [query]) for persona, query, _ in cases] == [response for *_, response in cases]


@pytest.mark.parametrize("mask", ["causal", "bidirectional"])
@pytest.mark.slow
def test_only_a_u_that_reads_its_target_beats_the_entropy_of_markov_text(train, small, bert, tmp_path, mask):
    draw, letters, length = np.random.RandomState(0), np.array(list("abcdefghijklmnop")), 12

    def texts(count):  # each letter, the first included, is one of four
        return [pair([], "", " ".join(letters[draw.randint(4, size=length).cumsum() % 16])) for _ in range(count)]

    shards = make_shards(tmp_path / "shards", bert, texts(6400), texts(400))
    settings = [f"data.shards={shards}", f"model.u_mask={mask}", "train.batch_size=32", "train.warmup_epochs=0"]
    (scores,) = validations(train(tmp_path / "run", *small, *FAST, *settings, "train.max_steps=200", "train.lr=1e-2"))

    floor = 4 ** (length / (length + 1))  # the end token is certain
    assert 0.995 * floor < scores["valid_ppl_d"] < 1.1 * floor
    if mask == "causal":
        assert 0.995 * floor < scores["valid_ppl"] == scores["valid_ppl_u"] < 1.1 * floor
    else:
        assert scores["valid_reconstruction"] < 0.7 * floor and scores["valid_ppl"] == scores["valid_ppl_d"]


@pytest.mark.slow
def test_bf16_zero3_on_chinese_with_an_english_backbone_leaves_u_alone_until_it_joins(tmp_path):
    cities = ["北京", "昆明", "成都", "杭州"]
    dialogues = [pair([f"地点：{city}"], "你住在哪里？", f"我住在{city}。") for city in cities * 2]
    nli = [
        (label, Dialogue.of_statement("地点：北京", f"我在{said}"))
        for label, said in [("entailment", "北京"), ("contradiction", "成都")]
    ]
    shards = make_shards(tmp_path / "shards", CHINESE_BERT, dialogues, extra=nli)
    settings = [
        f"data.shards={shards}",
        f"run.dir={tmp_path / 'run'}",
        f"model.backbone={TINY_BERT}",
        "deepspeed=zero3",
    ]
    settings += ["train.precision=bf16", "train.batch_size=4", "train.nli_batch_size=2", "train.epochs=2"]
    train_many(2, [[*settings, "checkpoint.every_steps=1", "checkpoint.keep=9"]], tmp_path)

    assert ["nll_u" in line for line in steps(tmp_path / "run")] == [False, False, True, True]
    assert all(math.isfinite(value) for line in lines(tmp_path / "run") for value in line.values())
    first, second, third = (
        load_file(tmp_path / f"run/checkpoints/step-{n:08d}/weights.safetensors") for n in (1, 2, 3)
    )
    for name in (name for name in first if name.endswith("weight")):
        assert torch.equal(first[name], second[name]) == name.startswith("u"), name
        assert not torch.equal(second[name], third[name]), name
    reply = edu_dist.load(tmp_path / "run/model").reply(["地点：北京"], ["你住在哪里？"])
    assert reply and not re.search(f"[{CJK}] | [{CJK}]", reply)


def test_ablations_log_only_their_terms(train, small, tmp_path):
    common = {"step", "loss", "lr", "grad_norm", "nll_d"}
    assert steps(train(tmp_path / "a", *small, "loss.nli=false"))[-1].keys() == common | {"nll_u"}
    assert steps(train(tmp_path / "b", *small, "model.stacks=ED"))[-1].keys() == common


def test_patience_starts_afresh_when_u_joins(train, small, tmp_path, capsys):
    settings = [*small, "train.lr=0", "train.patience=2", "valid.every_steps=1", "model.u_residual=false"]
    scores = validations(train(tmp_path, *settings))
    assert [line["step"] for line in scores] == list(range(1, 9))
    assert [line["valid_ppl"] == line["valid_ppl_d"] for line in scores] == [True] * 5 + [False] * 3
    assert "(step 6," in capsys.readouterr().out


def test_validation_does_not_depend_on_the_batch_size(train, small, tmp_path):
    settings = [*small, "train.lr=0", "train.max_steps=1", "train.warmup_epochs=0"]
    one, many = (validations(train(tmp_path / str(n), *settings, f"train.batch_size={n}"))[0] for n in (1, 64))
    assert one == pytest.approx(many, rel=1e-4)
