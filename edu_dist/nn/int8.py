"""Frozen linear layers in eight-bit integers, which a CPU with VNNI multiplies several times as fast as floats.

The weight has a scale for each row, and the input one for each token. A language model's states have a few channels
that are far larger than the rest, and those would leave the others no precision. So the input and the weight are both
rotated first, by a Hadamard matrix, which spreads such channels out and leaves the product as it is (QuaRot, arXiv
2404.00456).
"""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from edu_dist.common.mapped import page_out
from edu_dist.nn.autocast import autocast_dtype, without_autocast
from edu_dist.nn.basic import replace_weight
from edu_dist.nn.precision import computes_well

_ROTATED_TOGETHER = 128  # channels, at most
_LARGEST_CODE = 127
_UNSIGNED_ZERO = 128
# Numbers that are rounded at a time, and columns of a product that are scaled at a time. They stay in a CPU's cache.
_TILE_NUMBERS, _TILE_COLUMNS = 1 << 19, 1024


def is_fast(device: torch.device) -> bool:
    """Elsewhere the same integers are multiplied as floats, which only saves memory."""
    return device.type == "cpu" and torch.cpu._is_vnni_supported()


def pays(device: torch.device) -> bool:
    """A CPU with AMX has matrix units for bf16, and so less to gain for the rounding."""
    return is_fast(device) and not torch.cpu._is_amx_tile_supported()


class Int8Linear(nn.Linear):
    codes: Tensor
    scales: Tensor

    @classmethod
    def convert(cls, layer: nn.Module) -> None:
        """In place. What `quantized` gives is yet to be filled in."""
        assert isinstance(layer, nn.Linear)
        codes = torch.empty(layer.out_features, layer.in_features, dtype=torch.int8)
        scales = torch.empty(layer.out_features, dtype=torch.float32)
        replace_weight(layer, codes, scales)
        layer.__class__ = cls

    @classmethod
    def round(cls, layer: nn.Linear, device: torch.device) -> None:
        """`convert`, for a layer that has its weight."""
        weight = layer.weight.data
        with torch.device(device):
            cls.convert(layer)
        assert isinstance(layer, cls)
        for name, tensor in layer.quantized(weight):
            layer.register_buffer(name, tensor)
        page_out(weight)

    def quantized(self, weight: Tensor) -> Iterator[tuple[str, Tensor]]:
        """Under the names of this layer's buffers."""
        codes, scales = _rounded(weight, lambda rows: _rotated(rows.to(self.codes.device, torch.float32)))
        yield "codes", codes
        yield "scales", scales[:, 0]

    def forward(self, x: Tensor) -> Tensor:
        dtype = autocast_dtype(x.device) or x.dtype
        rotated_in = torch.bfloat16 if dtype == torch.bfloat16 else torch.float32
        with without_autocast(x.device):
            product: Tensor = _Product.apply(x.flatten(0, -2).to(rotated_in), self.codes, self.scales)
        product = product.unflatten(0, x.shape[:-1]).to(dtype)
        return product if self.bias is None else product + self.bias.to(dtype)


class PackedInt8Linear(Int8Linear):
    """For replying on a CPU with VNNI. It has no gradient.

    oneDNN rearranges a weight for every product, which takes longer than multiplying the few rows of a decoding step.
    Here that is done once.
    """

    _packed: Tensor
    _zero_points: Tensor

    @classmethod
    def round(cls, layer: nn.Linear, device: torch.device) -> None:
        super().round(layer, device)
        assert isinstance(layer, cls)
        layer._packed = torch.ops.onednn.qlinear_prepack(layer.codes, None)
        layer._zero_points = torch.zeros_like(layer.scales, dtype=torch.long)
        del layer.codes

    def forward(self, x: Tensor) -> Tensor:
        rotated_in = torch.bfloat16 if computes_well(torch.bfloat16, x.device) else torch.float32
        with without_autocast(x.device):
            codes, scales = _rounded(x.detach().flatten(0, -2), lambda rows: _rotated(rows.to(rotated_in)).float())
        # oneDNN is fast for unsigned inputs alone: with signed ones, it takes a thousand times as long.
        unsigned = codes.view(torch.uint8).bitwise_xor_(_UNSIGNED_ZERO)
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            qx=unsigned,
            x_scale=1.0,
            x_zero_point=_UNSIGNED_ZERO,
            qw=self._packed,
            w_scale=self.scales,
            w_zero_point=self._zero_points,
            bias=None,
            output_scale=1.0,
            output_zero_point=0,
            output_dtype=torch.float32,
            post_op_name="none",
            post_op_args=[],
            post_op_algorithm="",
        )
        product = product.mul_(scales).unflatten(0, x.shape[:-1]).to(x.dtype)
        return product if self.bias is None else product + self.bias.to(x.dtype)


def round_for_replying(layer: nn.Linear, device: torch.device) -> None:
    (PackedInt8Linear if is_fast(device) else Int8Linear).round(layer, device)


class _Product(torch.autograd.Function):
    """The gradient is rounded to eight bits too."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, codes: Tensor, scales: Tensor) -> Tensor:
        ctx.save_for_backward(codes, scales)
        rounded = _rounded(x, lambda rows: _rotated(rows).float())
        product = x.new_empty(len(x), len(codes))
        for start in range(0, len(codes), _TILE_COLUMNS):
            columns = slice(start, start + _TILE_COLUMNS)
            product[:, columns] = _times(*rounded, codes[columns].T).mul_(scales[columns])
        return product

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        codes, scales = ctx.saved_tensors
        with without_autocast(gradient.device):
            rounded = _rounded(gradient, lambda rows: rows * scales)
            return _rotated(_times(*rounded, codes).to(gradient.dtype)), None, None


def _times(codes: Tensor, scales: Tensor, matrix: Tensor) -> Tensor:
    product = torch._int_mm(codes, matrix).float() if is_fast(codes.device) else codes.float() @ matrix.float()
    return product.mul_(scales)


def _rounded(rows: Tensor, prepare: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
    """`_to_codes` of what `prepare` makes of the rows, which is a new tensor."""
    tiles = rows.split(max(1, _TILE_NUMBERS // rows.shape[1]))
    codes, scales = zip(*(_to_codes(prepare(tile)) for tile in tiles), strict=True)
    return torch.cat(codes), torch.cat(scales)


def _to_codes(rows: Tensor) -> tuple[Tensor, Tensor]:
    """With each row's scale. `rows` are overwritten."""
    largest = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
    scales = (largest / _LARGEST_CODE).clamp_(min=torch.finfo(torch.float32).tiny)
    return rows.div_(scales).round_().to(torch.int8), scales


def _rotated(rows: Tensor) -> Tensor:
    """A new tensor. The rotation is its own inverse."""
    size = math.gcd(rows.shape[1], _ROTATED_TOGETHER)
    return (rows.reshape(-1, size) @ _hadamard(size, rows.device, rows.dtype)).view(rows.shape)


@cache
def _hadamard(size: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    with torch.inference_mode(False):
        matrix = torch.ones(1, 1, dtype=torch.float32, device=device)
        while len(matrix) < size:
            matrix = torch.cat([torch.cat([matrix, matrix], 1), torch.cat([matrix, -matrix], 1)])
        return (matrix / math.sqrt(size)).to(dtype)
