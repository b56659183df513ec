import pytest
import torch

from edu_dist.nn import losses, tiles
from edu_dist.nn.dropout import dropout
from edu_dist.nn.losses import Boosts, Part, Targets, vocabulary_loss


@pytest.mark.parametrize("chunk_logits", [100, 1 << 20])
@pytest.mark.parametrize("boosted", [False, True])
@pytest.mark.parametrize("tile_words", [4, 1000])
def test_losses_and_gradients_equal_the_plain_formulas(chunk_logits, boosted, tile_words, monkeypatch):
    monkeypatch.setattr(tiles, "_CPU_TILE_WORDS", tile_words)
    monkeypatch.setattr(losses, "_CPU_CHUNK_LOGITS", chunk_logits)
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(11, 8), (30, 8), (30,)]]
    ids, logits = torch.arange(11), torch.nn.functional.linear(*inputs)
    boosts = Boosts(torch.randint(11, (11, 6)), torch.randn(11, 6, requires_grad=True)) if boosted else None
    targets = Targets(ids, [Part(7, 0.3), Part(0, 1.0), Part(4, 0.05, unlikely=True)])
    total, each = vocabulary_loss(*inputs, targets, boosts)

    if boosts:  # of so few ids, some repeat and some are targets
        logits = logits + (torch.eye(30)[boosts.ids] * boosts.values[:, :, None]).sum(1)
        inputs.append(boosts.values)
    p = logits.double().softmax(1)[torch.arange(11), ids]
    expected = torch.cat([-p[:7].log(), -(1 - p[7:]).log()]).float()
    expected_total = 0.3 * expected[:7].sum() + 0.05 * expected[7:].sum()
    torch.testing.assert_close((total, each), (expected_total, expected))
    torch.testing.assert_close(torch.autograd.grad(3 * total, inputs), torch.autograd.grad(3 * expected_total, inputs))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_unlikelihood_of_a_certain_token_is_finite_and_still_pushes(dtype):
    states, table = (torch.zeros(shape, dtype=dtype, requires_grad=True) for shape in [(1, 4), (9, 4)])
    bias = torch.tensor([0.0] * 8 + [50.0], dtype=dtype, requires_grad=True)
    total, _ = vocabulary_loss(states, table, bias, Targets(torch.tensor([8]), [Part(1, 1.0, unlikely=True)]))
    total.backward()
    assert total.item() == pytest.approx(50 - torch.tensor(8.0).log().item(), rel=1e-4)
    assert bias.grad.tolist() == pytest.approx([-1 / 8] * 8 + [1], rel=1e-2)
    assert states.grad.isfinite().all() and table.grad.isfinite().all()


@pytest.mark.parametrize("residual", [None, torch.zeros(301, 333)])
def test_dropout_has_its_rate_keeps_the_mean_and_follows_the_seed(residual):
    x = torch.ones(301, 333, requires_grad=True)
    torch.manual_seed(1)
    first, second = dropout(x, 0.1, residual), dropout(x, 0.1, residual)
    torch.manual_seed(1)
    assert torch.equal(dropout(x, 0.1, residual), first) and not torch.equal(first, second)
    assert (first == 0).float().mean().item() == pytest.approx(0.1, abs=0.004)
    assert first.max().item() == pytest.approx(1 / 0.9, rel=1e-4)
    torch.testing.assert_close(torch.autograd.grad(first.sum(), x)[0], first)
