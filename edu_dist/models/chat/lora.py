"""peft's LoRA adapters in a language model: adding them, starting them, and merging them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from edu_dist.common.errors import UserError, first_line
from edu_dist.nn.pretrained import seeded

# peft puts a frozen layer under `base_layer`, and names each adapter.
_FROZEN_LAYER, _DOWN, _UP = ".base_layer", ".lora_A.default.weight", ".lora_B.default.weight"
SCALE = 2  # LoRA's alpha over its rank


def add_adapters(
    model: Any, rank: int, dropout: float, prefix: str, with_experts: bool, last_layers: int | None = None
) -> None:
    """On every linear layer under `prefix` but the head, and on the experts of a mixture. All else is frozen."""
    from peft import LoraConfig, inject_adapter_in_model
    from transformers.pytorch_utils import Conv1D

    layers = {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, nn.Linear | Conv1D) and module is not model.get_output_embeddings()
    }
    kinds = sorted({name.rpartition(".")[2] for name in layers if name.startswith(prefix)})
    experts = sorted({".".join(name.split(".")[-2:]) for name in _experts(model)}) if with_experts else []
    modules = rf"{re.escape(prefix)}(.*\.)?({'|'.join(kinds)})" if prefix else kinds
    depth = model.config.get_text_config().num_hidden_layers
    # In a mixture of experts, peft keeps only the last part of a name, and so cannot tell the layers apart.
    if last_layers and last_layers < depth and not any(_experts(model)):
        numbers = "|".join(map(str, range(depth - last_layers, depth)))
        modules = rf"{re.escape(prefix)}(.*\.)?({numbers})\.(.*\.)?({'|'.join(kinds)})"
    config = LoraConfig(
        task_type="CAUSAL_LM",
        r=rank,
        lora_alpha=SCALE * rank,
        lora_dropout=dropout,
        target_modules=modules,
        target_parameters=experts or None,
        fan_in_fan_out=any(isinstance(layer, Conv1D) for layer in layers.values()),  # GPT-2's are transposed
    )
    try:
        inject_adapter_in_model(config, model)
    except ValueError as error:
        raise UserError(f"peft cannot adapt this model: {first_line(error)} Leave model.lora_rank out.") from None
    for _, layer in _adapted_layers(model):
        layer.cast_input_dtype_enabled = False  # autocast would only cast it back, and keep the copy


def _experts(model: Any) -> Iterator[str]:
    """transformers holds all of a layer's experts in one tensor, which is no linear layer."""
    for name, parameter in model.named_parameters():
        if ".experts." in name and len(getattr(parameter, "ds_shape", parameter.shape)) == 3:
            yield name


def _adapted_layers(model: Any) -> Iterator[tuple[str, Any]]:
    return ((name, module) for name, module in model.named_modules() if hasattr(module, "lora_A"))


def enable_adapters(model: Any, enabled: bool) -> None:
    for _, layer in _adapted_layers(model):
        layer.enable_adapters(enabled)


def plain_name(name: str) -> str:
    """A frozen weight's name in the model without adapters."""
    return name.replace(_FROZEN_LAYER, "")


def is_adapter(name: str) -> bool:
    return name.endswith((_DOWN, _UP))


def initial_adapter(name: str, shape: torch.Size, seed: int) -> Tensor:
    """As peft starts one: the product is zero, so the model starts as its backbone."""
    if name.endswith(_UP):
        return torch.zeros(shape)
    bound = shape[1] ** -0.5
    return torch.empty(shape).uniform_(-bound, bound, generator=seeded(seed, name))


def merged(
    model: Any, weights: Iterable[tuple[str, Tensor]], adapters: Mapping[str, Tensor]
) -> Iterator[tuple[str, Tensor]]:
    """Each of `weights`, which have their plain names, with its adapter added in. `model` may be on `meta`."""
    layers = {
        plain_name(f"{name}.{getattr(layer, 'parameter_name', 'weight')}"): (name, layer)
        for name, layer in _adapted_layers(model)
    }
    for name, weight in weights:
        if name in layers:
            path, layer = layers[name]
            weight = _change(layer, adapters[path + _DOWN], adapters[path + _UP]).mul_(SCALE).add_(weight)
        yield name, weight


def _change(layer: Any, down: Tensor, up: Tensor) -> Tensor:
    experts = getattr(layer, "num_experts", 1)
    if experts == 1:
        return (up @ down).T if layer.fan_in_fan_out else up @ down
    change = torch.einsum("ore,eri->eoi", up.unflatten(1, (-1, experts)), down.unflatten(0, (experts, -1)))
    return change.transpose(1, 2) if getattr(layer.get_base_layer(), "is_transposed", False) else change
