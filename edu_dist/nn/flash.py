"""Variable-length flash attention, which needs no padding. It is used only where it has passed a check."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edu_dist.common.console import warn
from edu_dist.common.errors import first_line
from edu_dist.nn import padded
from edu_dist.tokens.batch import Layout, to_device

Kernel = Callable[[Tensor, Tensor, Tensor, Layout, Layout, bool, float], Tensor]

# The device types, dtypes and head widths for which this process has checked the kernel.
_passed: set[tuple[str, torch.dtype, int]] = set()

_HEADS = 4
_QUERY_LENGTHS = np.array([5, 1, 150, 12])  # 150 is more than one of the kernel's blocks
_KEY_LENGTHS = np.array([140, 9, 1, 20])
_PREFIX_LENGTHS = np.array([0, 140, 33, 7])
_SHORT_LENGTHS = np.array([8, 3, 1, 7] * 8)  # no more than the narrowest head
_RATE = 0.25
_RATE_TOLERANCE = 0.05  # over five standard deviations, for that many probabilities
_TOLERANCE = 0.03  # of an error's norm, relative to the tensor's. Rounding to bf16 gives under 0.01.


def attend(q: Tensor, k: Tensor, v: Tensor, queries: Layout, keys: Layout, causal: bool, rate: float) -> Tensor:
    """As `attention.attend`. Under `causal`, a row may have more keys than queries, which are then its last tokens.

    torch's public `varlen_attn` calls this same operator, but with no dropout.
    """
    output, *_ = torch.ops.aten._flash_attention_forward(
        q, k, v, queries.offsets, keys.offsets, queries.longest, keys.longest, rate, causal, return_debug_mask=False
    )
    return output


def reference(q: Tensor, k: Tensor, v: Tensor, queries: Layout, keys: Layout, causal: bool, rate: float) -> Tensor:
    """What `attend` must give, by the padded path."""
    if causal:
        return padded.attend_at_end(q, k, v, queries, keys, rate)
    return padded.attend(q, k, v, queries, keys, False, rate)


def is_enabled(q: Tensor) -> bool:
    return (q.device.type, q.dtype, q.shape[-1]) in _passed


def is_supported(device: torch.device, dtype: torch.dtype, head_width: int) -> bool:
    """Whether torch should have the kernel: half precision, on Ampere or later."""
    if device.type != "cuda" or dtype == torch.float32 or head_width % 8 or head_width > 256:
        return False
    return torch.cuda.get_device_capability(device) >= (8, 0)


def enable(device: torch.device, dtype: torch.dtype, head_width: int) -> None:
    """Use the kernel from now on if it agrees with the padded path. Otherwise warn, and go on padding."""
    try:
        check(attend, device, dtype, head_width)
    except Exception as error:  # the operator is private, and another torch may fail in any way
        warn(f"flash attention failed its check, so attention is padded, which is slower: {first_line(error)}")
    else:
        _passed.add((device.type, dtype, head_width))


def check(kernel: Kernel, device: torch.device, dtype: torch.dtype, head_width: int) -> None:
    """Raises unless, on small batches, the kernel's outputs and gradients are those of the padded path in fp32."""
    generator = torch.Generator().manual_seed(0)

    def layout(lengths: np.ndarray) -> Layout:
        return to_device(Layout.of(lengths), device)

    def states(rows: Layout) -> Tensor:
        return torch.randn(len(rows.slots), _HEADS, head_width, generator=generator).to(device, dtype)

    queries = layout(_QUERY_LENGTHS)
    cases = {
        "causal attention": (queries, True),
        "cross-attention": (layout(_KEY_LENGTHS), False),
        "attention after a prefix": (layout(_QUERY_LENGTHS + _PREFIX_LENGTHS), True),
    }
    for case, (keys, causal) in cases.items():
        q = states(queries)
        k = states(keys)
        v = states(keys)
        upstream = states(queries)
        options: dict[str, Any] = {"queries": queries, "keys": keys, "causal": causal, "rate": 0.0}
        found = _with_gradients(partial(kernel, **options), q, k, v, upstream)
        expected = _with_gradients(partial(reference, **options), q.float(), k.float(), v.float(), upstream)
        _compare(found, expected, case)

    rows = layout(_SHORT_LENGTHS)
    _check_dropout(kernel, rows, q=states(rows), k=states(rows), upstream=states(rows))


def _check_dropout(kernel: Kernel, rows: Layout, q: Tensor, k: Tensor, upstream: Tensor) -> None:
    """With each key's position, one-hot, as its value, the output is the probabilities: it shows which were dropped."""
    positions = rows.slots % rows.longest
    v = torch.eye(q.shape[-1]).to(q)[positions, None].repeat(1, _HEADS, 1)
    found = _with_gradients(lambda q, k, v: kernel(q, k, v, rows, rows, False, _RATE), q, k, v, upstream)
    kept = found["output"] != 0

    def with_same_mask(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return padded.attend(q, k, v, rows, rows, False, 0.0) * kept / (1 - _RATE)

    expected = _with_gradients(with_same_mask, q.float(), k.float(), v.float(), upstream)
    del expected["value gradient"]  # a mask on the output equals one on the probabilities for these values alone
    _compare(found, expected, "attention with dropout")
    dropped = 1 - int(kept.sum()) / (_HEADS * int(rows.lengths @ rows.lengths))
    if abs(dropped - _RATE) > _RATE_TOLERANCE:
        raise ArithmeticError(f"at a rate of {_RATE:.0%}, it drops {dropped:.0%} of the probabilities")


@torch.enable_grad()
def _with_gradients(
    attention: Callable[[Tensor, Tensor, Tensor], Tensor], q: Tensor, k: Tensor, v: Tensor, upstream: Tensor
) -> dict[str, Tensor]:
    inputs = [tensor.detach().requires_grad_() for tensor in (q, k, v)]
    output = attention(*inputs)
    gradients = torch.autograd.grad(output, inputs, upstream.to(output.dtype))
    names = "output", "query gradient", "key gradient", "value gradient"
    return {name: tensor.detach().float() for name, tensor in zip(names, (output, *gradients), strict=True)}


def _compare(found: dict[str, Tensor], expected: dict[str, Tensor], case: str) -> None:
    for name, tensor in expected.items():
        error = float((found[name] - tensor).norm() / tensor.norm())
        if not error <= _TOLERANCE:  # a NaN fails too
            raise ArithmeticError(f"in {case}, its {name} is off by {error:.0%}")
