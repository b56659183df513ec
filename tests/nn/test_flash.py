"""The start-up check of the flash kernel. A CPU has no such kernel, so the check is tried on sound and faulty ones."""

import numpy as np
import pytest
import torch

from edu_dist.nn import flash, padded
from edu_dist.nn.attention import attend
from edu_dist.tokens.batch import Layout, to_device
from tests.support.placement import META, OneDevice

CPU = torch.device("cpu")


def without_the_causal_mask(q, k, v, queries, keys, causal, rate):
    return padded.attend(q, k, v, queries, keys, False, rate)


def with_queries_aligned_to_the_start(q, k, v, queries, keys, causal, rate):
    return padded.attend(q, k, v, queries, keys, causal, rate)


def without_a_key_gradient(q, k, v, queries, keys, causal, rate):
    return padded.attend(q, k.detach() + 0 * k, v, queries, keys, causal, rate)


def without_dropout(q, k, v, queries, keys, causal, rate):
    return flash.reference(q, k, v, queries, keys, causal, 0.0) / (1 - rate)


def with_another_mask_in_the_backward_pass(*tensors, **options):
    forward, backward = flash.reference(*tensors, **options), flash.reference(*tensors, **options)
    return forward.detach() + (backward - backward.detach())


def with_nans(*tensors, **options):
    return padded.attend(*tensors, **options) * torch.nan


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("head_width", [8, 64])
def test_a_sound_half_precision_kernel_is_enabled_for_what_was_checked(dtype, head_width, monkeypatch, capsys):
    monkeypatch.setattr(flash, "attend", flash.reference)
    monkeypatch.setattr(flash, "attend_to_cache", flash.cache_reference)
    monkeypatch.setattr(flash, "_passed", set())
    monkeypatch.setattr(flash, "_passed_on_caches", set())
    with torch.inference_mode():
        flash.enable(CPU, dtype, head_width)
    q = torch.zeros(3, 2, head_width, dtype=dtype)
    assert flash.is_enabled(q) and not flash.is_enabled(q.float()) and not flash.is_enabled(q[..., :4])
    assert flash.reads_caches(q, q) and not flash.reads_caches(q, q[..., :4])
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (without_the_causal_mask, "in causal attention, its output"),
        (with_queries_aligned_to_the_start, "in attention after a prefix, its output"),
        (without_a_key_gradient, "its key gradient"),
        (without_dropout, "it drops 0%"),
        (with_another_mask_in_the_backward_pass, "with dropout, its query gradient"),
        (with_nans, "off by nan"),
    ],
)
def test_a_faulty_kernel_fails_the_check(kernel, message):
    with pytest.raises(ArithmeticError, match=message):
        flash.check(kernel, CPU, torch.bfloat16, 64)


def reading_up_to_the_next_row(q, keys, values, spans):
    lengths = spans.offsets.diff()
    return flash.cache_reference(q, keys, values, flash.Spans(spans.offsets, lengths, int(lengths.max())))


def with_key_heads_dealt_in_turn(q, keys, values, spans):
    group = q.shape[1] // keys.shape[1]
    return flash.cache_reference(q, keys.repeat(1, group, 1), values.repeat(1, group, 1), spans)


def losing_the_end_of_a_long_row(q, keys, values, spans):
    return flash.cache_reference(q, keys, values, spans._replace(lengths=spans.lengths.clamp(max=512)))


@pytest.mark.parametrize(
    "kernel", [reading_up_to_the_next_row, with_key_heads_dealt_in_turn, losing_the_end_of_a_long_row]
)
def test_a_kernel_that_misreads_a_cache_fails_its_check(kernel):
    with pytest.raises(ArithmeticError, match="in attention to a cache"):
        flash.check_on_caches(kernel, CPU, torch.bfloat16, 64)


def test_where_the_real_operator_raises_attention_warns_and_stays_padded(capsys):
    flash.enable(CPU, torch.bfloat16, 16)
    assert "WARNING: flash attention failed its check" in capsys.readouterr().err
    layout, inputs = Layout.of(np.array([3, 2])), torch.randn(3, 5, 2, 16).bfloat16()
    assert torch.equal(attend(*inputs, layout, layout, True, 0.0), padded.attend(*inputs, layout, layout, True, 0.0))


def test_with_dropout_the_real_operator_takes_packed_rows_and_nothing_is_padded(monkeypatch):
    monkeypatch.setattr(flash, "_passed", {("meta", torch.bfloat16, 64)})
    queries, keys = (to_device(Layout.of(np.array(lengths)), META) for lengths in ([3, 9], [20, 1]))
    q, k, v = (torch.empty(n, 4, 64, device=META, dtype=torch.bfloat16, requires_grad=True) for n in (12, 21, 21))
    with OneDevice() as seen:
        attend(q, k, v, queries, keys, False, 0.1).sum().backward()
    assert {"_flash_attention_forward", "_flash_attention_backward"} <= seen.operators
    assert "index_select" not in seen.operators
    assert [tensor.grad.shape for tensor in (q, k, v)] == [q.shape, k.shape, v.shape]
