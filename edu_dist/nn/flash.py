"""Variable-length flash attention, which needs no padding. It is used only where it has passed a check."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from edu_dist.common.console import warn
from edu_dist.common.errors import first_line
from edu_dist.nn import padded
from edu_dist.tokens.batch import Layout, to_device


class Spans(NamedTuple):
    """Where each row's keys lie in a flat cache. There may be gaps between the rows."""

    offsets: Tensor  # (rows + 1,) int32: each row's first place, in rising order, and then the cache's size
    lengths: Tensor  # (rows,) int32
    longest: int


Kernel = Callable[[Tensor, Tensor, Tensor, Layout, Layout, bool, float], Tensor]
CacheKernel = Callable[[Tensor, Tensor, Tensor, Spans], Tensor]

# The device types, dtypes and head widths for which this process has checked `attend`, and `attend_to_cache`.
_passed: set[tuple[str, torch.dtype, int]] = set()
_passed_on_caches: set[tuple[str, torch.dtype, int]] = set()

_HEADS = 4
_QUERY_LENGTHS = np.array([5, 1, 150, 12])  # 150 is more than one of the kernel's blocks
_KEY_LENGTHS = np.array([140, 9, 1, 20])
_PREFIX_LENGTHS = np.array([0, 140, 33, 7])
_SHORT_LENGTHS = np.array([8, 3, 1, 7] * 8)  # no more than the narrowest head
_CACHE_OFFSETS = np.array([3, 20, 21, 700, 900])
_CACHE_LENGTHS = np.array([9, 1, 600, 130])  # 600 is enough for the kernel to split a row among its blocks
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


def attend_to_cache(q: Tensor, keys: Tensor, values: Tensor, spans: Spans) -> Tensor:
    """One query for each row, `(rows, heads, head width)`, sees its span of `(places, key heads, head width)`."""
    one_each = torch.arange(len(q) + 1, dtype=torch.int32, device=q.device)
    output, *_ = torch.ops.aten._flash_attention_forward(
        q, keys, values, one_each, spans.offsets, 1, spans.longest, 0.0, False, False, seqused_k=spans.lengths
    )
    return output


def cache_reference(q: Tensor, keys: Tensor, values: Tensor, spans: Spans) -> Tensor:
    """What `attend_to_cache` must give, by the padded path."""
    columns = torch.arange(spans.longest, device=q.device)
    places = spans.offsets[:-1, None] + torch.minimum(columns, spans.lengths[:, None] - 1)
    return padded.attend_to_cache(q, keys[places], values[places], columns < spans.lengths[:, None])


def is_enabled(q: Tensor) -> bool:
    return (q.device.type, q.dtype, q.shape[-1]) in _passed


def reads_caches(q: Tensor, v: Tensor) -> bool:
    """Whether `attend_to_cache` is enabled."""
    return (q.device.type, q.dtype, q.shape[-1]) in _passed_on_caches and v.shape[-1] == q.shape[-1]


def is_supported(device: torch.device, dtype: torch.dtype, head_width: int) -> bool:
    """Whether torch should have the kernel: half precision, on Ampere or later."""
    if device.type != "cuda" or dtype == torch.float32 or head_width % 8 or head_width > 256:
        return False
    return torch.cuda.get_device_capability(device) >= (8, 0)


def enable_where_supported(device: torch.device, dtype: torch.dtype, head_widths: Iterable[int]) -> None:
    for head_width in head_widths:
        if is_supported(device, dtype, head_width):
            enable(device, dtype, head_width)


def enable(device: torch.device, dtype: torch.dtype, head_width: int) -> None:
    """From now on, take each use of the kernel that agrees with the padded path. Of any other, warn."""
    uses = [
        ("attention", _passed, partial(check, attend)),
        ("decoding", _passed_on_caches, partial(check_on_caches, attend_to_cache)),
    ]
    for use, passed, run_check in uses:
        if (device.type, dtype, head_width) in passed:
            continue
        try:
            with torch.inference_mode(False):  # a model may be loaded under it, and the check needs gradients
                run_check(device, dtype, head_width)
        except Exception as error:  # the operator is private, and another torch may fail in any way
            warn(f"flash attention failed its check, so {use} is padded, which is slower: {first_line(error)}")
        else:
            passed.add((device.type, dtype, head_width))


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


def check_on_caches(kernel: CacheKernel, device: torch.device, dtype: torch.dtype, head_width: int) -> None:
    """The same for a step of decoding, with and without shared key heads, which take different paths in the kernel."""
    generator = torch.Generator().manual_seed(0)

    def states(count: int, heads: int) -> Tensor:
        return torch.randn(count, heads, head_width, generator=generator).to(device, dtype)

    for rows in (len(_CACHE_LENGTHS), 1):
        offsets = torch.tensor(_CACHE_OFFSETS[-rows - 1 :], dtype=torch.int32, device=device)
        lengths = torch.tensor(_CACHE_LENGTHS[-rows:], dtype=torch.int32, device=device)
        spans = Spans(offsets, lengths, int(_CACHE_LENGTHS[-rows:].max()))
        for key_heads in (_HEADS, _HEADS // 2, 1):
            q = states(rows, _HEADS)
            keys = states(int(_CACHE_OFFSETS[-1]), key_heads)
            values = states(int(_CACHE_OFFSETS[-1]), key_heads)
            found = kernel(q, keys, values, spans).float()
            expected = cache_reference(q.float(), keys.float(), values.float(), spans)
            for row in range(rows):  # one by one, since a long row's output is small beside a short one's
                _compare({"output": found[row]}, {"output": expected[row]}, "attention to a cache")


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
