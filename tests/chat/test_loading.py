"""On a device without bf16, a large model's matrices stay as they were stored, and it still computes in fp32."""

import pytest
import torch

import edu_dist
from edu_dist.export import bundle, chat_loading
from edu_dist.models.chat import quantization
from edu_dist.models.chat.spec import ChatSpec
from edu_dist.nn import frozen, precision
from edu_dist.tokens.template import TemplateOptions
from tests.support.chat import EXAMPLE, PACKED_FAMILIES, PADDED_FAMILIES, WITH_IMAGES, write_language_model
from tests.support.placement import META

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


def test_so_it_does_on_a_gpu_without_bf16(tmp_path, monkeypatch):
    """There is no GPU to move it to, so it stays here. tests/gpu/test_chat.py has the real thing."""
    keep_narrow = quantization.keep_narrow
    monkeypatch.setattr(quantization, "keep_narrow", lambda lm, dtype, _, kind: keep_narrow(lm, dtype, "cpu", kind))
    chat = ChatSpec.from_pretrained(str(write_language_model(tmp_path, dtype=torch.bfloat16)), TemplateOptions())
    lm = chat_loading.for_replying(chat, torch.device("cuda"), "auto")
    assert {(each.dim(), each.dtype) for each in lm.parameters()} == {(2, torch.bfloat16), (1, torch.float32)}
    assert lm.to(META).model.layers[0].mlp(torch.empty(3, 32, device=META)).dtype == torch.float32


@pytest.mark.parametrize("family", [*PACKED_FAMILIES, *PADDED_FAMILIES, *WITH_IMAGES])
def test_its_scores_and_replies_are_those_of_fp32(tmp_path, family):
    folder = write_language_model(tmp_path, family, dtype=torch.bfloat16)
    narrow, wide = (edu_dist.load(folder, precision=name) for name in ("auto", "fp32"))
    assert narrow.score(*EXAMPLE)["D"] == pytest.approx(wide.score(*EXAMPLE)["D"], abs=1e-4)
    assert narrow.reply(*EXAMPLE[:2], max_new_tokens=8) == wide.reply(*EXAMPLE[:2], max_new_tokens=8)
