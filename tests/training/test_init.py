"""`model.init`: a new run that starts from an export."""

import pytest

from edu_dist.common.errors import UserError
from edu_dist.corpora import synthetic
from tests.support.builders import make_shards, taken
from tests.support.harness import slow, validations

STANDING_STILL = ["train.lr=0", "train.max_steps=1"]


def best(run):
    return validations(run)[-1]["valid_ppl"]


def test_edu_starts_where_its_export_ended_and_needs_no_backbone(train, small, reference, tmp_path):
    run = train(
        tmp_path,
        *small,
        *STANDING_STILL,
        "train.warmup_epochs=0",
        f"model.init={reference / 'model'}",
        "model.backbone=gone",
    )
    assert best(run) == pytest.approx(best(reference), rel=1e-5)


@pytest.mark.parametrize("kind", ["transformer", *slow("bart", "gpt2", "lstm-seq2seq", "cvae-t")])
def test_other_kinds_do_too(train, small, kinds, tmp_path, kind):
    first = train(tmp_path / "first", *taken([*small, *kinds[kind]]), "train.max_steps=2")
    second = train(
        tmp_path / "second", *taken([*small, *kinds[kind]]), *STANDING_STILL, f"model.init={first / 'model'}"
    )
    assert best(second) == pytest.approx(best(first), rel=1e-5)


@pytest.mark.parametrize("lora", [[], ["model.lora_rank=2"]])
def test_a_chat_model_does_too(train, llama, tmp_path, lora):
    settings = [f"data.shards={make_shards(tmp_path / 'shards', llama, synthetic.dialogues(3, 0))}", "valid.samples=0"]
    settings.append("train.precision=fp32")
    first = train(tmp_path / "first", *settings, f"model.backbone={llama}", "train.lr=1e-2", recipe="chat-small")
    settings += [*STANDING_STILL, *lora, f"model.init={first / 'model'}"]
    assert best(train(tmp_path / "second", *settings, recipe="chat-small")) == pytest.approx(best(first), rel=1e-5)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("model.kind=chat", "trained with model.kind=edu"),
        ("model.stacks=ED", "trained with model.stacks=EDU"),
        ("model.u_residual=false", "trained with model.u_residual=True"),
        ("model.pretrained=false", "from random ones"),
    ],
)
def test_settings_that_disagree_with_the_export_are_refused(train, small, reference, tmp_path, setting, message):
    with pytest.raises(UserError, match=message):
        train(tmp_path, *small, f"model.init={reference / 'model'}", setting)


def test_shards_of_another_tokenizer_are_refused(train, small, reference, llama, tmp_path):
    shards = make_shards(tmp_path / "shards", llama, synthetic.dialogues(1, 0))
    with pytest.raises(UserError, match=r"reads another. Run `edu-dist prepare` again"):
        train(tmp_path / "run", *small, f"model.init={reference / 'model'}", f"data.shards={shards}")


def test_an_export_as_a_backbone_points_to_init(train, small, reference, tmp_path):
    with pytest.raises(UserError, match=r"set model\.init="):
        train(tmp_path, *small, f"model.backbone={reference / 'model'}")
