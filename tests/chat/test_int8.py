"""Linear layers in eight bits, and adapters on the last layers alone."""

import pytest
import torch
import transformers

import edu_dist
from edu_dist.common.errors import UserError
from edu_dist.nn import int8
from edu_dist.nn.int8 import Int8Linear, PackedInt8Linear
from tests.support.chat import EXAMPLE, LORA, write_language_model
from tests.support.harness import lines, rewind, steps


def rounded(weight, kind=Int8Linear):
    layer = torch.nn.Linear(*weight.shape[::-1], bias=False)
    layer.weight.data = weight
    kind.round(layer, weight.device)
    return layer


def error(found, expected):
    return float(((found - expected).norm() / expected.norm()).detach())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_product_and_its_gradient_are_near_the_exact_ones_even_beside_a_huge_channel(dtype):
    weight, x, slope = torch.randn(96, 256), torch.randn(2, 5, 256), torch.randn(2, 5, 96)
    x[..., 7], weight[:, 7] = 100, 0  # without the rotation, the error would be 23%
    layer = rounded(weight)
    with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
        product = layer(x.requires_grad_())
    product.backward(slope)
    assert product.dtype == dtype
    assert 0 < error(product, x @ weight.T) < 0.1 and error(x.grad, slope @ weight) < 0.02


def test_tiles_change_no_product_and_no_gradient(monkeypatch):
    weight, x = torch.randn(96, 256), torch.randn(10, 256, requires_grad=True)

    def computed():
        product = rounded(weight)(x)
        return product, *torch.autograd.grad(product.square().sum(), x)

    whole = computed()
    monkeypatch.setattr(int8, "_TILE_NUMBERS", 3 * 256)
    monkeypatch.setattr(int8, "_TILE_COLUMNS", 40)
    assert max(map(error, computed(), whole)) < 1e-3


def test_a_token_does_not_depend_on_its_neighbours_nor_on_the_instruction_set(monkeypatch):
    layer, x = rounded(torch.randn(48, 32)), torch.randn(4, 32) * torch.tensor([[1], [1000], [0], [1]])
    monkeypatch.setattr(int8, "is_fast", lambda device: True)
    in_integers = layer(x)
    monkeypatch.setattr(int8, "is_fast", lambda device: False)
    assert torch.allclose(layer(x), in_integers) and not in_integers[2].any()
    assert error(layer(x[:1]), in_integers[:1]) < 0.01


@pytest.mark.skipif(not int8.is_fast(torch.device("cpu")), reason="needs VNNI")
@pytest.mark.parametrize("rows", [1, 7, 300])
def test_a_packed_weight_gives_the_same_product(monkeypatch, rows):
    weight, x = torch.randn(96, 256), torch.randn(1, rows, 256)
    x[0, 0, :128] = 0
    packed = rounded(weight, PackedInt8Linear)
    assert error(packed(x), x @ weight.T) < 0.02 and not packed(x * 0).any()
    monkeypatch.setattr(int8, "computes_well", lambda dtype, device: False)  # so that both rotate in fp32
    assert error(packed(x), rounded(weight)(x)) < 1e-6


def test_it_trains_nearly_as_in_fp32_and_resumes(chat, tmp_path):
    exact = [line["loss"] for line in steps(chat(tmp_path / "exact", *LORA))]
    run = chat(tmp_path / "run", *LORA, "model.quantize=int8")
    found = [line["loss"] for line in steps(run)]
    assert found != exact and found == pytest.approx(exact, rel=0.01)
    assert lines(chat(rewind(run, tmp_path / "resumed", 2), *LORA, "model.quantize=int8")) == lines(run)


def test_a_model_replies_in_it(llama):
    exact, found = (edu_dist.load(llama, precision).score(*EXAMPLE)["D"] for precision in ("fp32", "int8"))
    assert found != exact and found == pytest.approx(exact, abs=0.15)
    first_words = [edu_dist.load(llama, each).reply(*EXAMPLE[:2], max_new_tokens=1) for each in ("fp32", "int8")]
    assert first_words[0] == first_words[1]


@pytest.mark.parametrize(("family", "first"), [("llama", 2), ("gpt2", 2), ("mixtral", 0)])
def test_only_the_last_layers_change_unless_they_have_experts(chat, tmp_path, family, first):
    backbone = write_language_model(tmp_path / "backbone", family, num_hidden_layers=12)
    run = chat(tmp_path / "run", *LORA, f"model.backbone={backbone}", "model.lora_layers=10", "train.max_steps=2")
    before, after = (
        transformers.AutoModelForCausalLM.from_pretrained(each).state_dict() for each in (backbone, run / "model")
    )
    changed = {name.split(".")[2] for name in before if not torch.equal(before[name], after[name]) and "." in name}
    assert changed == set(map(str, range(first, 12)))


def test_the_last_layers_need_a_rank(chat, tmp_path):
    with pytest.raises(UserError, match="lora_rank"):
        chat(tmp_path, "model.lora_layers=1")
