"""How fast this machine runs a model. One matrix of its size and precision is timed, so no weights are read."""

import math
import time
from collections.abc import Sequence
from functools import cache

import torch
from torch import nn

from edu_dist.config import load_config
from edu_dist.export import bundle
from edu_dist.export.chat_loading import gains_from_int8
from edu_dist.inference.local import MOST_ROWS
from edu_dist.models.chat import backbone
from edu_dist.models.chat.spec import ChatSpec
from edu_dist.nn.int8 import round_for_replying
from edu_dist.nn.precision import FASTEST, INT8, for_inference
from edu_dist.processes.hardware import device_for
from edu_dist.processes.placement import Placement
from edu_dist.teach.training import RECIPE

_MANY_TOKENS = 512
_LONGEST_TO_MEAN = 2  # a batch of replies lasts as long as its longest
_TIMINGS = 3
_INT8_SHARE = 0.45  # of a real pass that its products take in int8, where attention and the norms are no faster


def replying_seconds(model: str, precision: str, requests: int, read: int, written: int) -> float:
    chat = _chat_model(model)
    if not chat or not requests:
        return 0  # the papers' models are small
    is_int8 = precision == INT8 or (precision == FASTEST and gains_from_int8(chat, device_for(Placement())))
    batches = math.ceil(requests / MOST_ROWS)
    rows = math.ceil(requests / batches)
    steps = batches * written / requests * (_LONGEST_TO_MEAN if rows > 1 else 1)
    return read * _pass_seconds(chat, is_int8, _MANY_TOKENS) / _MANY_TOKENS + steps * _pass_seconds(chat, is_int8, rows)


def training_seconds(chat: ChatSpec, settings: Sequence[str], tokens: int) -> float:
    model, layers = load_config(RECIPE, settings).model, chat.architecture().layers
    backward = min(model.lora_layers or layers, layers) / layers if model.lora_rank else 2
    return (1 + backward) * tokens * _pass_seconds(chat, model.quantize == INT8, _MANY_TOKENS) / _MANY_TOKENS


@cache
def _chat_model(name: str) -> ChatSpec | None:
    return ChatSpec.from_pretrained(name) if bundle.is_transformers(bundle.locate(name, [bundle.CONFIG])) else None


def _pass_seconds(chat: ChatSpec, is_int8: bool, tokens: int) -> float:
    """Of all layers and the head, over so many tokens at once."""
    sizes = chat.architecture()
    dtype = for_inference("auto", backbone.stored_dtype(chat.config), device_for(Placement()))
    in_layers = sizes.layers * (3 + 4 * sizes.width / sizes.inner_width)  # as so many of the timed matrix
    in_head = chat.config.get_text_config().vocab_size / sizes.inner_width
    seconds = _product_seconds(tokens, sizes.width, sizes.inner_width, torch.int8 if is_int8 else dtype)
    return float((in_layers + in_head) * seconds / (_INT8_SHARE if is_int8 else 1))


@cache
@torch.no_grad()
def _product_seconds(tokens: int, width: int, inner_width: int, dtype: torch.dtype) -> float:
    device = device_for(Placement())
    layer = nn.Linear(width, inner_width, bias=False, device="meta").to_empty(device=device)
    layer.weight.fill_(1)
    if dtype == torch.int8:
        round_for_replying(layer, device)
    else:
        layer.to(dtype)
    states = torch.ones(tokens, width, dtype=layer.weight.dtype, device=device)
    times = []
    for _ in range(_TIMINGS):
        started = time.perf_counter()
        layer(states)[0, 0].item()  # which waits for a GPU
        times.append(time.perf_counter() - started)
    return min(times)
