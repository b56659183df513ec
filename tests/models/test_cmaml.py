"""CMAML's fitting, against plain SGD on a copy, and its episodes."""

import copy
import json

import pytest
import torch

import edu_dist
from edu_dist.common.errors import UserError
from edu_dist.corpora import Dialogue, synthetic
from edu_dist.corpora.examples import Example
from edu_dist.corpora.support import with_support
from edu_dist.models.papers.cmaml import INNER_BATCH, INNER_RATE
from edu_dist.models.papers.episodes import Episode, EpisodeStream
from edu_dist.shards.store import ShardSet
from tests.support.builders import make_model, make_shards, random_rows, taken, write_records
from tests.support.harness import assert_same_metrics, train_many, validations

SMALL = ["model.kind=cmaml", "model.layers=1", "model.width=16", "data.max_context_tokens=40", "model.dropout=0"]
PETS = synthetic.TOPICS[0].values[:4]
QUERIES = ["any pets?", "hello", "how are you?"]


@pytest.fixture
def model(bert):
    return make_model(bert, *SMALL, spread=0.1)


def dialogues():
    """Three for each persona, which always names its pet."""
    return [
        Dialogue.of_exchanges([query, f"yes, {pet}."], (f"i have two {pet}.",)) for pet in PETS for query in QUERIES
    ]


@pytest.fixture(scope="module")
def settings(small, bert, tmp_path_factory):
    shards = make_shards(tmp_path_factory.mktemp("episodes"), bert, dialogues())
    return taken([*small, *SMALL, f"data.shards={shards}", "train.batch_size=4", "train.max_steps=3"])


@pytest.fixture(scope="module")
def run(train, settings, tmp_path_factory):
    return train(tmp_path_factory.mktemp("cmaml"), *settings)


def test_the_gradient_is_the_querys_at_the_weights_that_sgd_reaches_on_the_support(model):
    support, query = random_rows(5, 0), random_rows(3, 1)
    fitted = copy.deepcopy(model.network)
    batch = fitted.collate({"train": support}, ["D"])
    sparsity = 5e-4 * sum(weight.abs().sum() for weight in fitted.private.parameters())
    (fitted(batch, {"nll": 1 / len(batch.targets)}).total + sparsity).backward()
    torch.optim.SGD(fitted.parameters(), INNER_RATE).step()
    fitted.zero_grad()
    fitted(fitted.collate({"train": query}, ["D"]), {"nll": 1.0}).total.backward()

    before = copy.deepcopy(model.state_dict())
    model(model.collate({"train": [Episode(support, query)]}, ["D"]), {"nll": 1.0}).total.backward()
    for found, expected in zip(model.network.parameters(), fitted.parameters(), strict=True):
        torch.testing.assert_close(found.grad, expected.grad, rtol=1e-4, atol=1e-5)
    torch.testing.assert_close(model.state_dict(), before)


def test_after_the_first_step_a_unit_that_is_not_connected_is_left_alone(model):
    model.network.private[-1].weight.data[:, 0] = 0
    model.network.private[-2].bias.data[0] = 5  # so that it is active, and has a gradient
    episode = Episode(random_rows(3 * INNER_BATCH, 0), random_rows(1, 1))
    support = model.collate({"train": [episode]}, ["D"]).tasks[0].support
    first, last = (model.fitted_changes(each)["network.private.3.weight"] for each in (support[:1], support))
    assert torch.equal(first[:, 0], last[:, 0]) and not torch.equal(first[:, 1:], last[:, 1:])


def test_a_dialogue_is_supported_by_its_personas_others_and_never_by_itself_or_a_copy():
    def example(dialogue, persona, query):
        return Example(persona=[persona], history=[query], response="yes", dialogue=dialogue)

    data = [
        example(0, "a", "x"),
        example(0, "a", "y"),
        example(1, "a", "z"),
        example(2, "a", "y"),
        example(3, "b", "w"),
    ]
    supports = [[each.dialogue for each in given.support] for given in with_support(data, data)]
    assert supports == [[1], [1], [0, 0, 2], [1], []]


def test_a_training_episode_holds_one_personas_dialogues_and_not_its_text(bert, tmp_path):
    shards = ShardSet(str(make_shards(tmp_path, bert, dialogues())))
    episodes = list(EpisodeStream(shards, "train", 0, None))
    assert len(episodes) == len(PETS) * len(QUERIES)
    for episode in episodes:
        rows = [*episode.support, *episode.query]
        assert sorted(shards.tokenizer.decode(row.query) for row in rows) == sorted(QUERIES)
        assert len({shards.tokenizer.decode(row.response) for row in rows}) == 1
        assert not any(len(row.persona) for row in rows)


def test_evaluate_fits_as_validation_does_and_gains_by_it(run, cli, tmp_path):
    def perplexity(*flags):
        data = write_records(tmp_path / "test.jsonl", dialogues())
        code, out, err = cli("evaluate", run / "model", "--data", data, "--json", *flags)
        assert code == 0, err
        return json.loads(out)["ppl"]

    assert perplexity() == pytest.approx(validations(run)[-1]["valid_ppl"], rel=1e-3)
    assert perplexity("--skip=replies") < perplexity("--skip=replies", "--persona=none")


@pytest.mark.parametrize("beams", [1, 3])
def test_contexts_decoded_together_get_the_replies_that_they_get_alone(run, cli, tmp_path, beams):
    words = "generate", run / "model", "--data", write_records(tmp_path / "test.jsonl", dialogues()[:5])
    together, alone = (cli(*words, f"--num-beams={beams}", "--max-new-tokens=4", f"--batch-size={n}") for n in (5, 1))
    assert together[:2] == alone[:2] and len(alone[1].splitlines()) == 5
    assert isinstance(edu_dist.load(run / "model").reply([], ["hello"], max_new_tokens=2), str)


def test_stage_3_is_refused(train, settings, tmp_path):
    with pytest.raises(UserError, match="deepspeed=zero2"):
        train(tmp_path, *settings, "deepspeed=zero3")


@pytest.mark.slow
def test_two_ranks_give_the_losses_and_gradients_of_one(run, settings, tmp_path):
    train_many(2, [[*settings, "deepspeed=zero2", "train.micro_batch_size=1", f"run.dir={tmp_path / 'run'}"]], tmp_path)
    assert_same_metrics(tmp_path / "run", run)
