"""Attention, NF4, dropout and the LSTM on CUDA."""

import numpy as np
import pytest
import torch

from edu_dist.nn import flash, padded
from edu_dist.nn.buckets import Buckets
from edu_dist.nn.dropout import dropout
from edu_dist.nn.frozen import QuantizedLinear
from edu_dist.nn.recurrent import Recurrent
from edu_dist.tokens.batch import Layout, to_device
from tests.gpu.support import DEVICE, ON_GPU

pytestmark = ON_GPU


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("head_width", [16, 64, 128])
def test_the_flash_kernel_passes_its_check(dtype, head_width):
    if not flash.is_supported(DEVICE, dtype, head_width):
        pytest.skip("flash attention needs Ampere or later")
    flash.check(flash.attend, DEVICE, dtype, head_width)
    flash.check_on_caches(flash.attend_to_cache, DEVICE, dtype, head_width)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_nf4_rounds_each_weight_to_its_blocks_nearest_level(dtype, record_property):
    from bitsandbytes.functional import get_4bit_type

    weight = 0.02 * torch.randn(384, 1024)
    blocks, levels = weight.bfloat16().float().view(-1, 64), get_4bit_type("nf4", device="cpu")
    scales = blocks.abs().amax(1, keepdim=True)
    expected = (levels[((blocks / scales)[..., None] - levels).abs().argmin(2)] * scales).view_as(weight)

    layer = torch.nn.Linear(1024, 384, bias=False)
    QuantizedLinear.convert(layer)
    for name, part in layer.to(DEVICE).quantized(weight.bfloat16()):
        layer.get_buffer(name).copy_(part)
    x = torch.randn(5, 1024).to(DEVICE, dtype).requires_grad_()
    found = layer.widened(x).float().cpu()
    record_property("relative_error", float((found - weight).norm() / weight.norm()))
    assert torch.isclose(found, expected, rtol=0.01, atol=0).float().mean() > 0.999  # the rest lie midway

    output = layer(x)
    output.sum().backward()
    torch.testing.assert_close(output.float().cpu(), x.float().cpu() @ found.T, atol=0.02, rtol=0.02)
    torch.testing.assert_close(x.grad.float().cpu(), found.sum(0).expand(5, -1), atol=0.02, rtol=0.02)


@pytest.mark.parametrize("window", [None, 20])
def test_attention_in_buckets_and_its_gradients_follow_the_cpus(window):
    own = np.array([9, 300, 12, 1, 150])
    queries, keys = Layout.of(own), Layout.of(own + np.array([290, 0, 290, 0, 7]))
    inputs = [torch.randn(len(layout.slots), 4, 64, requires_grad=True) for layout in (queries, keys, keys)]
    expected = padded.attend_at_end(*inputs, queries, keys, 0.0, window)
    halves = [tensor.to(DEVICE, torch.float16) for tensor in inputs]
    found = Buckets(queries, keys, DEVICE).attend(*halves, 0.0, window).float().cpu()
    found, expected = ([out, *torch.autograd.grad(out.square().sum(), inputs)] for out in (found, expected))
    torch.testing.assert_close(found, expected, atol=0.05, rtol=0.02)


@pytest.mark.parametrize("causal", [False, True])
def test_padded_attention_and_its_gradients_follow_the_cpus(causal):
    queries = Layout.of(np.array([5, 1, 33, 12]))
    keys = queries if causal else Layout.of(np.array([70, 9, 1, 20]))
    inputs = [torch.randn(len(layout.slots), 4, 64) for layout in (queries, keys, keys)]

    def run(device, dtype):
        q, k, v = (tensor.to(device, dtype).requires_grad_() for tensor in inputs)
        out = padded.attend(q, k, v, to_device(queries, device), to_device(keys, device), causal, 0.0)
        return [tensor.float().cpu() for tensor in (out, *torch.autograd.grad(out.square().sum(), (q, k, v)))]

    torch.testing.assert_close(
        run(DEVICE, torch.float16), run(torch.device("cpu"), torch.float32), atol=0.05, rtol=0.02
    )


def test_dropout_has_its_rate_and_keeps_the_mean():
    dropped = dropout(torch.ones(1000, 1000, device=DEVICE), 0.1)
    assert (dropped == 0).float().mean().item() == pytest.approx(0.1, abs=0.002)
    assert dropped.mean().item() == pytest.approx(1, abs=0.003)


def test_under_bf16_autocast_an_lstms_small_gradients_survive():
    lstm, layout = Recurrent(32, 32, layers=1, rate=0.0).to(DEVICE), to_device(Layout.of(np.array([5, 9])), DEVICE)
    x = torch.randn(14, 32, device=DEVICE, requires_grad=True)
    with torch.autocast(DEVICE.type, torch.bfloat16):
        half, _ = lstm(x, layout)
    tiny = 1e-9  # zero in fp16
    found, expected = (torch.autograd.grad(tiny * out.float().sum(), x)[0] for out in (half, lstm(x, layout)[0]))
    assert (found - expected).norm() < 0.05 * expected.norm()
