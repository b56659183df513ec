"""Frozen linear layers whose weights are held in less room than they are computed in.

A weight is widened for each product, and again in the backward pass, so only one is ever wide at a time.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edu_dist.common.mapped import page_out
from edu_dist.nn.autocast import autocast_dtype, without_autocast
from edu_dist.nn.basic import linear, replace_weight
from edu_dist.nn.int8 import Int8Linear

_TILE_WEIGHTS = 1 << 22
_GPU_TILE_WEIGHTS = 1 << 26  # so that only a vocabulary's matrix is split
_BLOCK = 64  # weights that share one scale
QUANTIZED_BYTES = {"nf4": 1 / 2 + 4 / _BLOCK, "int8": 1.0}  # for each weight


class FrozenLinear(nn.Linear):
    """Its weight may be in half precision."""

    def forward(self, x: Tensor) -> Tensor:
        if self.weight.dtype == x.dtype or autocast_dtype(x.device):
            return F.linear(x, self.weight, self.bias)
        return _product(x, self.widened, self.bias)

    def widened(self, like: Tensor) -> Tensor:
        return self.weight.to(like)


class TiledLinear(nn.Linear):
    """For replying in fp32, with a weight in half precision."""

    def forward(self, x: Tensor) -> Tensor:
        return tiled_linear(x, self.weight, self.bias)


def tiled_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """A narrow weight is widened some rows at a time, which a CPU then finds in its cache.

    For the few tokens of a decoding step, widening all of it at once would take several times as long as the product.
    A GPU takes larger tiles, which only limit the memory.
    """
    if weight.dtype == x.dtype:
        return linear(x, weight, bias)
    tiles = weight.split(max(1, (_TILE_WEIGHTS if x.is_cpu else _GPU_TILE_WEIGHTS) // weight.shape[1]))
    product = torch.cat([linear(x, tile.to(x.dtype), None) for tile in tiles], -1)
    return product if bias is None else product + bias.to(product.dtype)


class StreamedLinear(nn.Linear):
    """Its weight stays mapped from its file, and each product takes a copy."""

    def forward(self, x: Tensor) -> Tensor:
        return _product(x, self.widened, self.bias)

    def widened(self, like: Tensor) -> Tensor:
        if not like.is_cpu:  # the host may keep the pages, so that the disk is read only once
            return self.weight.to(like.device).to(like.dtype)
        weight = self.weight.to(like, copy=True)
        page_out(self.weight)
        return weight


class QuantizedLinear(nn.Linear):
    """Its weight is in bitsandbytes' NF4: four bits each, and a scale for each block."""

    codes: Tensor
    scales: Tensor

    @classmethod
    def convert(cls, layer: nn.Module) -> None:
        """In place. What `quantized` gives is yet to be filled in."""
        assert isinstance(layer, nn.Linear)
        count = layer.weight.numel()
        codes = torch.empty((count + 1) // 2, 1, dtype=torch.uint8)
        scales = torch.empty(-(-count // _BLOCK), dtype=torch.float32)
        replace_weight(layer, codes, scales)
        layer.__class__ = cls

    def quantized(self, weight: Tensor) -> Iterator[tuple[str, Tensor]]:
        """Under the names of this layer's buffers."""
        from bitsandbytes.functional import quantize_4bit

        codes, state = quantize_4bit(weight.to(self.codes.device), blocksize=_BLOCK, quant_type="nf4")
        yield "codes", codes
        yield "scales", state.absmax

    def forward(self, x: Tensor) -> Tensor:
        return _product(x, self.widened, self.bias)

    def widened(self, like: Tensor) -> Tensor:
        from bitsandbytes.functional import QuantState, dequantize_4bit

        shape = torch.Size([self.out_features, self.in_features])
        state = QuantState(self.scales, shape, blocksize=_BLOCK, quant_type="nf4", dtype=like.dtype)
        weight: Tensor = dequantize_4bit(self.codes, state)
        return weight.view(shape)


QUANTIZED: dict[str, type[QuantizedLinear | Int8Linear]] = {"nf4": QuantizedLinear, "int8": Int8Linear}


def as_held(model: nn.Module, weights: Iterable[tuple[str, Tensor]]) -> Iterator[tuple[str, Tensor]]:
    """The model's frozen weights, with those of its quantized layers in their parts."""
    for name, weight in weights:
        path, _, kind = name.rpartition(".")
        layer = model.get_submodule(path)
        if isinstance(layer, QuantizedLinear | Int8Linear) and kind == "weight":
            yield from ((f"{path}.{part}", tensor) for part, tensor in layer.quantized(weight))
        else:
            yield name, weight


def _product(x: Tensor, widened: Callable[[Tensor], Tensor], bias: Tensor | None) -> Tensor:
    x = x.to(autocast_dtype(x.device) or x.dtype)
    product: Tensor = _Product.apply(x, widened)
    return product if bias is None else product + bias.to(product.dtype)


class _Product(torch.autograd.Function):
    """Autograd's own would keep the wide weight until the backward pass."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, widened: Callable[[Tensor], Tensor]) -> Tensor:
        ctx.widened = widened
        with without_autocast(x.device):
            return x @ widened(x).T

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient @ ctx.widened(gradient), None
