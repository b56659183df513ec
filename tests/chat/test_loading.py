"""On a CPU without bf16, a large model's matrices stay as they were stored, and it still computes in fp32."""

import pytest
import torch

import edu_dist
from edu_dist.export import bundle, chat_loading
from edu_dist.nn import frozen, precision
from tests.support.chat import EXAMPLE, PACKED_FAMILIES, PADDED_FAMILIES, WITH_IMAGES, write_language_model

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="models load on the GPU")


@pytest.fixture(autouse=True)
def every_model_is_large(monkeypatch):
    monkeypatch.setattr(precision, "computes_well", lambda dtype, _: dtype == torch.float32)
    monkeypatch.setattr(chat_loading, "MOST_HELD_WIDE", 0)
    monkeypatch.setattr(frozen, "_TILE_WEIGHTS", 300)


def size(folder, asked):
    return sum(each.nbytes for each in bundle.load(folder, asked).model.parameters())


def test_it_takes_half_the_memory_unless_fp32_is_asked_for(tmp_path):
    folder = str(write_language_model(tmp_path, dtype=torch.bfloat16))
    assert size(folder, "auto") == pytest.approx(size(folder, "fp32") / 2, rel=0.02)


@pytest.mark.parametrize("family", [*PACKED_FAMILIES, *PADDED_FAMILIES, *WITH_IMAGES])
def test_its_scores_and_replies_are_those_of_fp32(tmp_path, family):
    folder = write_language_model(tmp_path, family, dtype=torch.bfloat16)
    narrow, wide = (edu_dist.load(folder, precision=name) for name in ("auto", "fp32"))
    assert narrow.score(*EXAMPLE)["D"] == pytest.approx(wide.score(*EXAMPLE)["D"], abs=1e-4)
    assert narrow.reply(*EXAMPLE[:2], max_new_tokens=8) == wide.reply(*EXAMPLE[:2], max_new_tokens=8)
