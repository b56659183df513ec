import numpy as np
import pytest
import torch

from edu_dist.nn import padded
from edu_dist.nn.attention import attend
from edu_dist.tokens.batch import Layout


@pytest.mark.parametrize("lengths", [[3, 9, 1], [3, 300, 1]], ids=["on a grid", "row by row"])
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("rate", [0, 1e-9])
def test_values_and_gradients_are_those_of_the_formula(lengths, causal, rate):
    layout, inputs = Layout.of(np.array(lengths)), torch.randn(3, sum(lengths), 2, 8, requires_grad=True)
    rows = torch.from_numpy(np.repeat(range(3), lengths))
    allowed = (rows[:, None] == rows).tril() if causal else rows[:, None] == rows
    q, k, v = inputs.transpose(1, 2)
    expected = ((q @ k.mT / 8**0.5).masked_fill(~allowed, -torch.inf).softmax(-1) @ v).transpose(0, 1)
    found = attend(*inputs, layout, layout, causal, rate)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each.square().sum(), inputs) for each in (found, expected)))


@pytest.mark.parametrize("window", [None, 5])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
def test_plain_products_of_grouped_heads_give_what_the_fused_kernel_does(dtype, tolerance, window):
    queries, keys = Layout.of(np.array([9, 30, 1])), Layout.of(np.array([29, 30, 8]))
    q = torch.randn(len(queries.slots), 6, 8, requires_grad=True)
    k, v = (torch.randn(len(keys.slots), 2, 8, requires_grad=True) for _ in range(2))
    found = padded.attend_by_plain_products(q.to(dtype), k.to(dtype), v.to(dtype), queries, keys, window).float()
    expected = padded.attend_at_end(q, k.repeat_interleave(3, 1), v.repeat_interleave(3, 1), queries, keys, 0, window)
    with_gradients = ((each, *torch.autograd.grad(each.square().sum(), (q, k, v))) for each in (found, expected))
    for one, other in zip(*with_gradients, strict=True):
        assert (one - other).norm() < tolerance * other.norm()
