"""Attention, dropout and the LSTM on CUDA."""

import numpy as np
import pytest
import torch

from edu_dist.nn import flash, padded
from edu_dist.nn.dropout import dropout
from edu_dist.nn.recurrent import Recurrent
from edu_dist.tokens.batch import Layout, to_device

pytestmark = pytest.mark.gpu
CUDA = torch.device("cuda")


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("head_width", [16, 64, 128])
def test_the_flash_kernel_passes_its_check(dtype, head_width):
    if not flash.is_supported(CUDA, dtype, head_width):
        pytest.skip("flash attention needs Ampere or later")
    flash.enable(CUDA, dtype, head_width)
    assert flash.is_enabled(torch.empty(1, 1, head_width, device=CUDA, dtype=dtype))


@pytest.mark.parametrize("causal", [False, True])
def test_padded_attention_and_its_gradients_follow_the_cpus(causal):
    queries = Layout.of(np.array([5, 1, 33, 12]))
    keys = queries if causal else Layout.of(np.array([70, 9, 1, 20]))
    inputs = [torch.randn(len(layout.slots), 4, 64) for layout in (queries, keys, keys)]

    def run(device, dtype):
        q, k, v = (tensor.to(device, dtype).requires_grad_() for tensor in inputs)
        out = padded.attend(q, k, v, to_device(queries, device), to_device(keys, device), causal, 0.0)
        return [tensor.float().cpu() for tensor in (out, *torch.autograd.grad(out.square().sum(), (q, k, v)))]

    torch.testing.assert_close(run(CUDA, torch.float16), run(torch.device("cpu"), torch.float32), atol=0.05, rtol=0.02)


def test_dropout_has_its_rate_and_keeps_the_mean():
    dropped = dropout(torch.ones(1000, 1000, device=CUDA), 0.1)
    assert (dropped == 0).float().mean().item() == pytest.approx(0.1, abs=0.002)
    assert dropped.mean().item() == pytest.approx(1, abs=0.003)


def test_under_bf16_autocast_an_lstms_small_gradients_survive():
    lstm, layout = Recurrent(32, 32, layers=1, rate=0.0).to(CUDA), to_device(Layout.of(np.array([5, 9])), CUDA)
    x = torch.randn(14, 32, device=CUDA, requires_grad=True)
    with torch.autocast(CUDA.type, torch.bfloat16):
        half, _ = lstm(x, layout)
    tiny = 1e-9  # zero in fp16
    found, expected = (torch.autograd.grad(tiny * out.float().sum(), x)[0] for out in (half, lstm(x, layout)[0]))
    assert (found - expected).norm() < 0.05 * expected.norm()
