"""Several shard sets in `data.shards`."""

import math
from collections import Counter
from fractions import Fraction

import pytest

from edu_dist.common.errors import UserError
from edu_dist.config import load_config
from edu_dist.shards.mixture import shard_list
from edu_dist.training.feed import Feed
from edu_dist.training.plan import Plan
from tests.support.builders import make_shards, pair
from tests.support.harness import assert_same_metrics, lines, rewind, train_many, validations

SHORT = ["train.max_steps=4", "train.warmup_epochs=0"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a:3, b:.5", [("a", 3), ("b", Fraction(1, 2))]),
        ("a,b", [("a", None), ("b", None)]),
        ("http://127.0.0.1:8000", [("http://127.0.0.1:8000", None)]),
        ("s3://bucket/a,b", [("s3://bucket/a,b", None)]),
        ("s3://bucket/a:2,http://127.0.0.1:80/b:1", [("s3://bucket/a", 2), ("http://127.0.0.1:80/b", 1)]),
        ("odd,name:2", [("odd,name:2", None)]),
    ],
)
def test_a_list_is_told_from_one_name(text, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "odd,name:2").mkdir()
    assert shard_list(text) == expected


@pytest.mark.parametrize(("text", "message"), [("a:3,b", "every set a weight"), ("a:0,b:1", "above 0")])
def test_bad_weights_are_refused(text, message):
    with pytest.raises(UserError, match=message):
        shard_list(text)


@pytest.fixture(scope="module")
def sets(bert, tmp_path_factory):
    """A set's responses, NLI rows included, all have one length: that tells where a row came from."""
    folder = tmp_path_factory.mktemp("sets")
    for name, response, count in (("a", "dogs", 4), ("b", "two cats", 12)):
        pairs = [pair([], "hello " * (number + 1), response) for number in range(count)]
        nli = [(label, pairs[0]) for label in ("entailment", "contradiction")]
        make_shards(folder / name, bert, pairs, extra=nli)
    return folder


def plan_of(small, shards):
    return Plan.make(load_config("bob-tiny", [*small, *SHORT, "train.nli_batch_size=4", f"data.shards={shards}"]), 1)


def test_weights_hold_in_every_step_for_dialogues_and_nli_rows(small, sets):
    feed = Feed(plan_of(small, f"{sets}/a:3,{sets}/b:1"), 0, pin_memory=False)
    for step in (7, 1, 2):
        batch = feed.global_batch(step)
        assert Counter(len(row.response) for row in batch["train"]) == {1: 6, 2: 2}
        assert Counter(len(row.response) for row in batch["contradiction"]) == {1: 3, 2: 1}


def test_without_weights_an_epoch_has_every_row_once(small, sets):
    feed = Feed(plan_of(small, f"{sets}/a,{sets}/b"), 0, pin_memory=False)
    rows = [row for step in (3, 4) for row in feed.global_batch(step)["train"]]
    assert len({(len(row.query), len(row.response)) for row in rows}) == len(rows) == 16


def test_sets_with_different_tokenizers_are_refused(small, sets, llama, tmp_path):
    other = make_shards(tmp_path / "other", llama, [pair([], "hello", "hi")])
    with pytest.raises(UserError, match="must share one"):
        plan_of(small, f"{sets}/a,{other}")


@pytest.fixture(scope="module")
def settings(small, sets):
    return [*small, *SHORT, f"data.shards={sets}/a:3,{sets}/b:2"]


@pytest.fixture(scope="module")
def run(train, settings, tmp_path_factory):
    return train(tmp_path_factory.mktemp("run"), *settings)


def test_validation_is_reported_for_each_set_and_for_all(run):
    last = validations(run)[-1]
    tokens = {"a": 4 * 2, "b": 12 * 3}
    mean = sum(count * math.log(last[f"valid_ppl/{name}"]) for name, count in tokens.items()) / sum(tokens.values())
    assert last["valid_ppl/a"] != last["valid_ppl/b"] and last["valid_ppl"] == pytest.approx(math.exp(mean))


def test_a_run_resumes_bit_for_bit_and_not_with_other_weights(train, settings, sets, run, tmp_path):
    assert lines(train(rewind(run, tmp_path / "run", 1), *settings)) == lines(run)
    with pytest.raises(UserError, match="holds other data"):
        train(tmp_path / "run", *settings, f"data.shards={sets}/a:1,{sets}/b:2")


@pytest.mark.slow
def test_two_ranks_give_the_figures_of_one(settings, run, tmp_path):
    train_many(2, [[*settings, f"run.dir={tmp_path / 'run'}"]], tmp_path)
    assert_same_metrics(tmp_path / "run", run)
