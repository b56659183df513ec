"""A language model's weights, held as suits replying on this device."""

from typing import Any

import torch
from torch import nn

from edu_dist.models.chat import backbone, parity, quantization
from edu_dist.models.chat.spec import ChatSpec
from edu_dist.nn import int8
from edu_dist.nn.basic import Linear
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.frozen import TiledLinear
from edu_dist.nn.precision import FASTEST, INT8, for_inference

# Above this many parameters, half the memory is worth a slower step.
MOST_HELD_WIDE = 1_000_000_000


def for_replying(chat: ChatSpec, device: torch.device, precision: str) -> Any:
    """transformers' model, which may still have to be moved to the device.

    Where the device cannot compute in the stored precision, as a T4 cannot in bf16, a large model computes in fp32 but
    keeps its matrices as they are stored.
    """
    stored = backbone.stored_dtype(chat.config)
    if precision == FASTEST:
        precision = INT8 if gains_from_int8(chat, device) else "auto"
    if precision == INT8:
        lm = backbone.load(chat.name, chat.config, stored)
        quantization.to_int8(lm, device)
        return lm
    compute = for_inference(precision, stored, device)
    if precision == "auto" and compute != stored and _should_stay_narrow(chat):
        lm = backbone.load(chat.name, chat.config, stored)
        quantization.keep_narrow(lm, torch.float32, device, TiledLinear)
        return lm
    lm = backbone.load(chat.name, chat.config, compute)
    for module in lm.modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear  # the same layer, faster on the few rows of a decoding step
    return lm


def gains_from_int8(chat: ChatSpec, device: torch.device) -> bool:
    return int8.pays(device) and _should_stay_narrow(chat)


def _should_stay_narrow(chat: ChatSpec) -> bool:
    with torch.device("meta"):
        lm = backbone.build(chat.config, Dropouts())
    # Layers other than attention may use a linear layer's weight without calling the layer.
    computes_in_layers = parity.why_never_packed(lm) is None
    # A table of another class, such as Gemma's, scales its vectors in its own precision.
    has_plain_table = type(lm.get_input_embeddings()) is nn.Embedding
    return lm.num_parameters() > MOST_HELD_WIDE and computes_in_layers and has_plain_table
