"""No weight of a backbone is silently left behind."""

import shutil

import pytest
from safetensors.torch import load_file, save_file

from edu_dist.common.errors import UserError
from edu_dist.models.papers.edu import EDU
from edu_dist.nn import pretrained
from tests.support.builders import make_model


@pytest.fixture
def with_weights(bert, tmp_path):
    def write(change):
        path = shutil.copytree(bert, tmp_path / "bert") / "model.safetensors"
        save_file(change(load_file(bert / "model.safetensors")), path, {"format": "pt"})
        return path.parent

    return write


def test_a_weight_that_no_module_takes_is_refused(bert, monkeypatch):
    origins = EDU.origins
    monkeypatch.setattr(EDU, "origins", lambda model: {m: o for m, o in origins(model).items() if m is not model.table})
    with pytest.raises(UserError, match=r"no place in this model, such as embeddings\.word_embeddings"):
        make_model(bert)


def test_a_module_of_ours_under_an_unknown_name_is_an_error(bert, monkeypatch):
    monkeypatch.delitem(pretrained._BERT_LAYER, "feed_forward.block.up")
    with pytest.raises(KeyError, match=r"feed_forward\.block\.up"):
        make_model(bert)


def test_a_head_under_other_names_is_refused(with_weights):
    folder = with_weights(lambda weights: {k.replace("transform.dense", "dense"): v for k, v in weights.items()})
    with pytest.raises(UserError, match=r"no place in this model, such as cls\.predictions\.dense"):
        make_model(folder)


def test_a_checkpoint_without_a_head_gets_a_random_one(with_weights):
    model = make_model(with_weights(lambda weights: {k: v for k, v in weights.items() if not k.startswith("cls.")}))
    assert model.d_head.dense.weight.std().item() == pytest.approx(pretrained.INITIAL_STD, rel=0.1)
