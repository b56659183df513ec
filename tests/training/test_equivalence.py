"""One global batch gives one loss and one gradient, however it is split, and a checkpoint loads under any split."""

import pytest
import torch

from edu_dist.config import load_config
from edu_dist.corpora import Dialogue
from edu_dist.nn.stack import Layer
from edu_dist.shards import write
from edu_dist.shards.store import ShardSet
from edu_dist.training.feed import Feed, balanced_parts
from edu_dist.training.plan import Plan
from tests.support.builders import make_shards, nli_rows
from tests.support.harness import STAGES, assert_same_metrics, rewind, slow, steps, train_many

SPLITS = [(stage, micro) for stage in STAGES for micro in (8, 3)]
QUICK_SPLITS = [("zero0", 3), ("zero1", 3), ("zero2", 3), ("zero3", 3)]
MAIN_STAGES = ["zero0", "zero2", "zero3"]
PAPERS_U = "model.u_residual=false"


@pytest.fixture(scope="module")
def uneven(bert, tmp_path_factory):
    """Settings for shards of 50, 7 and 1 pairs. An epoch's last batch has one row, and so has the validation set."""
    dialogues = [
        Dialogue.of_turns([f"{t} dogs" for t in range(n + 1)], {t + 1: ("i am",) for t in range(n)}, [0] * (n + 1))
        for n in (50, 7, 1)
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(write, "BLOCK_EXAMPLES", 1)
        patch.setattr(write, "SHARD_BLOCKS", 1)
        shards = make_shards(tmp_path_factory.mktemp("uneven"), bert, dialogues, dialogues[2:], nli_rows(1))
    assert len(ShardSet(str(shards)).manifest.splits["train"].shards) == 3
    sizes = ["train.batch_size=19", "train.nli_batch_size=1", "train.max_steps=9", "checkpoint.every_steps=99"]
    return [f"data.shards={shards}", *sizes]


@pytest.fixture(scope="module")
def two_ranks(small, uneven, reference, tmp_path_factory):
    """One launch of `deepspeed` serves all of this file's runs on two ranks."""
    folder, runs = tmp_path_factory.mktemp("two-ranks"), []
    for stage, micro in SPLITS:
        runs.append([f"deepspeed={stage}", f"train.micro_batch_size={micro}", f"run.dir={folder / stage}-{micro}"])
    for stage in STAGES:
        runs.append([f"deepspeed={stage}", f"run.dir={rewind(reference, folder / f'resumed-{stage}', 4)}"])
    for precision in ("bf16", "fp16"):
        for stage in ("zero0", "zero2", "zero3"):
            runs.append([f"deepspeed={stage}", f"train.precision={precision}", f"run.dir={folder / stage}-{precision}"])
    runs += [[f"deepspeed={stage}", PAPERS_U, f"run.dir={folder / stage}-paper"] for stage in ("zero2", "zero3")]
    runs += [[*uneven, f"deepspeed={stage}", f"run.dir={folder / stage}-uneven"] for stage in MAIN_STAGES]
    train_many(2, [[*small, "checkpoint.every_steps=7", *run] for run in runs], folder)
    return folder


def test_the_trainer_is_plain_adamw_with_clipping_on_the_mean_losses(small, reference):
    plan = Plan.make(load_config("bob-tiny", small), 1)
    model, feed = plan.build_model(), Feed(plan, 0, pin_memory=False)
    for parameter, weight in zip(model.parameters(), model.initial_weights(plan.tokenizer, 0, True), strict=True):
        parameter.data.copy_(weight)
    matrices, vectors = ([p for p in model.parameters() if p.dim() == dims] for dims in (2, 1))
    adam = torch.optim.AdamW([{"params": matrices, "weight_decay": 0.01}, {"params": vectors, "weight_decay": 0}])

    assert [line["step"] for line in steps(reference)] == list(range(1, 13))
    for step, line in enumerate(steps(reference), 1):
        terms = {"nll_d": 1} | ({"nll_u": 0.8, "nll_entailed": 1, "unlikelihood": 0.01} if step > 5 else {})
        batch = model.collate(feed.global_batch(step), ["D", "U"] if step > 5 else ["D"])
        tokens = model(batch, {}).losses
        loss = model(batch, {term: weight / len(tokens[term]) for term, weight in terms.items()}).total
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        lr = 3e-3 * min(1, (13 - step) / 11)  # a ramp of one step, then linear decay
        for group in adam.param_groups:
            group["lr"] = lr
        adam.step()
        adam.zero_grad()
        means = {term: tokens[term].mean().item() for term in terms}
        assert line == pytest.approx(
            {"step": step, "loss": loss.item(), "lr": lr, "grad_norm": norm.item(), **means}, 1e-4
        )


@pytest.mark.parametrize(
    "split",
    [*QUICK_SPLITS, *slow(*(split for split in SPLITS[1:] if split not in QUICK_SPLITS), ("zero2", 1))],
    ids=str,
)
def test_one_rank(train, small, reference, tmp_path, split):
    stage, micro = split
    settings = [f"deepspeed={stage}", f"train.micro_batch_size={micro}", "checkpoint.every_steps=99"]
    assert_same_metrics(train(tmp_path, *small, *settings), reference)


@pytest.mark.parametrize("stage", ["zero0", "zero2", "zero3"])
def test_activation_checkpointing_recomputes_layers_and_changes_no_figure(train, small, tmp_path, monkeypatch, stage):
    blocks, passes = Layer._blocks, []

    def counted_blocks(layer, *arguments):
        passes.append(layer.training)
        return blocks(layer, *arguments)

    monkeypatch.setattr(Layer, "_blocks", counted_blocks)
    settings = [*small, "model.dropout=0.2", f"deepspeed={stage}", "train.max_steps=7", "checkpoint.every_steps=99"]
    plain = train(tmp_path / "plain", *settings)
    plain_passes = sum(passes)
    assert_same_metrics(train(tmp_path / "recomputed", *settings, "train.activation_checkpointing=true"), plain, 1e-5)
    assert sum(passes) - plain_passes == 2 * plain_passes > 0


@pytest.mark.parametrize(("stage", "micro"), SPLITS)
@pytest.mark.slow
def test_two_ranks(two_ranks, reference, stage, micro):
    assert_same_metrics(two_ranks / f"{stage}-{micro}", reference)


@pytest.mark.slow
def test_two_ranks_with_the_papers_u(two_ranks, train, small, tmp_path):
    expected = train(tmp_path, *small, PAPERS_U)
    for stage in ("zero2", "zero3"):
        assert_same_metrics(two_ranks / f"{stage}-paper", expected)


@pytest.mark.slow
def test_two_ranks_with_nli_rows_as_dialogues(train, small, tmp_path):
    settings = [*small, "loss.nli_as_dialogue=true", "train.max_steps=7", "checkpoint.every_steps=99"]
    train_many(2, [[*settings, "deepspeed=zero3", f"run.dir={tmp_path / 'two'}"]], tmp_path)
    assert_same_metrics(tmp_path / "two", train(tmp_path / "one", *settings))


@pytest.mark.parametrize("stage", ["zero0", "zero2", "zero3"])
@pytest.mark.parametrize(("precision", "tolerance"), [("bf16", 3e-2), ("fp16", 1e-2)])
@pytest.mark.slow
def test_half_precision_follows_fp32(two_ranks, reference, stage, precision, tolerance):
    for line, expected in zip(steps(two_ranks / f"{stage}-{precision}"), steps(reference), strict=True):
        assert line["loss"] == pytest.approx(expected["loss"], rel=tolerance) and line["loss"] != expected["loss"]
        assert line["grad_norm"] == pytest.approx(expected["grad_norm"], rel=5 * tolerance)
        assert ("loss_scale" in line) == (precision == "fp16")


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.slow
def test_one_ranks_checkpoint_goes_on_with_two(two_ranks, reference, stage):
    assert_same_metrics(two_ranks / f"resumed-{stage}", reference)


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.slow
def test_two_ranks_checkpoint_goes_on_with_one(two_ranks, train, small, reference, tmp_path, stage):
    run = rewind(two_ranks / f"{stage}-8", tmp_path / "run", 7)
    assert_same_metrics(train(run, *small, f"deepspeed={stage}"), reference)


@pytest.mark.slow
def test_uneven_shards_and_ranks_without_a_row(train, two_ranks, small, uneven, tmp_path):
    runs = [[*small, *uneven, f"deepspeed={stage}", f"run.dir={tmp_path / stage}"] for stage in MAIN_STAGES]
    train_many(3, runs, tmp_path)
    expected = train(tmp_path / "one", *small, *uneven)
    for stage in MAIN_STAGES:
        assert_same_metrics(two_ranks / f"{stage}-uneven", expected)
        assert_same_metrics(tmp_path / stage, expected)


def test_micro_batches_are_balanced_by_tokens():
    lengths = torch.randint(20, 120, (64,)).tolist()
    parts = balanced_parts(lengths, 4)
    totals = [sum(lengths[index] for index in part) for part in parts]
    assert sorted(index for part in parts for index in part) == list(range(64))
    assert max(totals) < 1.02 * min(totals)
