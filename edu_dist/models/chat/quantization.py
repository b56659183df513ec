"""A language model's frozen matrices in fewer bits than it computes with: as published, or quantized."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from edu_dist.models.chat import backbone
from edu_dist.nn.frozen import FrozenLinear, StreamedLinear, TiledLinear
from edu_dist.nn.int8 import Int8Linear, round_for_replying

_WIDENED = FrozenLinear, StreamedLinear, TiledLinear, nn.Embedding


def narrow_dtypes(lm: Any, own: torch.dtype, compute: torch.dtype) -> dict[nn.Parameter, torch.dtype]:
    """The frozen parameters that need not be held in fp32. `own` is the precision that they were published in."""
    frozen = [parameter for parameter in lm.parameters() if not parameter.requires_grad and parameter.dim() > 1]
    if compute != torch.float32:  # autocast would round them for every product
        return dict.fromkeys(frozen, compute)
    widened = {layer.weight for layer in lm.modules() if isinstance(layer, _WIDENED)}
    return {parameter: own for parameter in frozen if parameter in widened and own != torch.float32}


def widen_on_use(lm: Any, dtype: Callable[[], torch.dtype], layer_class: type[nn.Linear] = FrozenLinear) -> None:
    """Lets the frozen linear layers and tables be narrow. `dtype` gives that of the states between layers."""
    for layer in lm.modules():
        if type(layer) is nn.Linear and not layer.weight.requires_grad:
            layer.__class__ = layer_class
        elif isinstance(layer, nn.Embedding):
            layer.register_forward_hook(lambda _, __, vectors: vectors.to(dtype()))


def keep_narrow(lm: Any, compute: torch.dtype, device: torch.device, layer_class: type[nn.Linear]) -> None:
    """Freezes a loaded model and moves it to the device, with its matrices no wider than they need to be.

    The matrices of a `StreamedLinear`, but the head's, stay where they are.
    """
    own = lm.dtype
    lm.requires_grad_(False)
    widen_on_use(lm, lambda: torch.float32, layer_class)
    streamed = {layer.weight for layer in streamed_layers(lm)}
    narrow = narrow_dtypes(lm, own, compute)
    for parameter in lm.parameters():
        if parameter not in streamed:
            parameter.data = parameter.data.to(device, narrow.get(parameter, torch.float32))
    for buffer in lm.buffers():
        buffer.data = buffer.data.to(device)


def to_int8(lm: Any, device: torch.device) -> None:
    """As `keep_narrow`, with the linear layers that read text in eight bits."""
    keep_narrow(lm, torch.float32, torch.device("cpu"), TiledLinear)
    for layer in quantizable(lm):
        round_for_replying(layer, device)


def has_int8(lm: Any) -> bool:
    return any(isinstance(layer, Int8Linear) for layer in lm.modules())


def streamed_layers(lm: Any) -> list[nn.Linear]:
    head = lm.get_output_embeddings()
    return [layer for layer in lm.modules() if isinstance(layer, StreamedLinear) and layer is not head]


def stop_streaming(lm: Any, compute: torch.dtype, device: torch.device, room: float) -> None:
    """After `keep_narrow`: moves as many of the streamed matrices to the device as fit in `room` bytes."""
    for layer in streamed_layers(lm):
        dtype = layer.weight.dtype if compute == torch.float32 else compute
        room -= layer.weight.numel() * dtype.itemsize
        if room < 0:
            return
        layer.weight = nn.Parameter(layer.weight.to(device).to(dtype), requires_grad=False)
        layer.__class__ = FrozenLinear


def quantizable(lm: Any) -> list[nn.Linear]:
    """The frozen linear layers that read text, but the head."""
    prefix, head = backbone.text_prefix(lm), lm.get_output_embeddings()
    layers = (layer for name, layer in lm.named_modules() if name.startswith(prefix) and layer is not head)
    return [layer for layer in layers if isinstance(layer, FrozenLinear | TiledLinear)]
