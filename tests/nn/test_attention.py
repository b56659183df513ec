import numpy as np
import pytest
import torch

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
