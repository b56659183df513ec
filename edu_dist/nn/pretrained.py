"""A transformers checkpoint's weights, under our names."""

import zlib
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from edu_dist.common.errors import UserError
from edu_dist.common.hub import from_pretrained
from edu_dist.nn.architecture import Architecture
from edu_dist.nn.stack import TOKEN_TYPES
from edu_dist.nn.transplant import Transplant
from edu_dist.tokens.tokenizer import Tokenizer

INITIAL_STD = 0.02

_BERT_LAYER = {
    "attention.0.block.qkv": ["attention.self.query", "attention.self.key", "attention.self.value"],
    "attention.0.block.out": ["attention.output.dense"],
    "attention.0.norm": ["attention.output.LayerNorm"],
    "feed_forward.block.up": ["intermediate.dense"],
    "feed_forward.block.down": ["output.dense"],
    "feed_forward.norm": ["output.LayerNorm"],
}
_GPT_LAYER = {
    "attention.0.block.qkv": ["attn.c_attn"],
    "attention.0.block.out": ["attn.c_proj"],
    "attention.0.norm": ["ln_1"],
    "feed_forward.block.up": ["mlp.c_fc"],
    "feed_forward.block.down": ["mlp.c_proj"],
    "feed_forward.norm": ["ln_2"],
}
_BERT_EMBEDDINGS = {
    "table": "embeddings.word_embeddings",
    "embeddings.positions": "embeddings.position_embeddings",
    "embeddings.types": "embeddings.token_type_embeddings",
    "embeddings.norm": "embeddings.LayerNorm",
}
_OUTSIDE_LAYERS = {
    "bert": _BERT_EMBEDDINGS
    | {
        "head": "cls.predictions",
        "head.dense": "cls.predictions.transform.dense",
        "head.norm": "cls.predictions.transform.LayerNorm",
    },
    "roberta": _BERT_EMBEDDINGS | {"head": "lm_head", "head.dense": "lm_head.dense", "head.norm": "lm_head.layer_norm"},
    "openai-gpt": {"table": "tokens_embed", "embeddings.positions": "positions_embed"},
    "gpt2": {"table": "wte", "embeddings.positions": "wpe", "norm": "ln_f"},
}


def seeded(seed: int, name: str) -> torch.Generator:
    """A generator for one tensor, so that its values depend neither on the other tensors nor on the rank."""
    return torch.Generator().manual_seed(zlib.crc32(f"{seed} {name}".encode()))


def random_weight(name: str, shape: Sequence[int], seed: int, spread: float = INITIAL_STD) -> Tensor:
    if len(shape) == 1:  # a bias, or a norm's gain
        return torch.zeros(shape) if "bias" in name.rpartition(".")[2] else torch.ones(shape)
    return torch.empty(shape).normal_(0, spread, generator=seeded(seed, name))


class Backbone:
    """Gives one tensor at a time. transformers maps the file into memory, so ranks on a node share one copy."""

    def __init__(self, shape: Architecture, tokenizer: Tokenizer, seed: int) -> None:
        self._shape, self._tokenizer, self._seed = shape, tokenizer, seed
        auto_class = "AutoModelForMaskedLM" if shape.bert_like else "AutoModelForCausalLM"
        model, report = from_pretrained(auto_class, shape.name, dtype="auto", output_loading_info=True)
        prefix, missing = f"{model.base_model_prefix}.", set(report["missing_keys"])
        # A checkpoint may come without its vocabulary head, but not without part of its stack.
        if absent := sorted(key for key in missing if key.startswith(prefix)):
            raise UserError(f"{shape.name} lacks {len(absent)} of its weights, such as {absent[0]}.")
        self._stored = {key.removeprefix(prefix): v for key, v in model.state_dict().items() if key not in missing}

    @cached_property
    def _transplant(self) -> Transplant:
        return Transplant(Tokenizer.from_pretrained(self._shape.name), self._tokenizer)

    def get(self, name: str) -> Tensor | None:
        """`table.weight`, `head.…`, or a name within a `Stack`. None where the backbone has nothing to give."""
        module, _, kind = name.rpartition(".")
        if module.startswith("layers."):
            return self._layer_weight(module, kind)
        if module == "embeddings.types" and not self._shape.bert_like:
            return torch.zeros(TOKEN_TYPES, self._shape.width)
        tensor: Tensor | None = self._stored.get(f"{_OUTSIDE_LAYERS[self._shape.family].get(module)}.{kind}")
        if tensor is None:
            return None
        if module in ("table", "head"):
            return self._transplant(tensor, seeded(self._seed, name))
        if module == "embeddings.types":  # RoBERTa has one type; both of ours start as that
            return tensor[[0, min(1, len(tensor) - 1)]]
        return tensor[-self._shape.positions :] if module == "embeddings.positions" else tensor

    def _layer_weight(self, module: str, kind: str) -> Tensor | None:
        _, index, block = module.split(".", 2)
        names, layers = (_BERT_LAYER, "encoder.layer") if self._shape.bert_like else (_GPT_LAYER, "h")
        if block not in names:
            return None
        tensor = torch.cat([self._stored[f"{layers}.{index}.{part}.{kind}"] for part in names[block]])
        return tensor if self._shape.bert_like else tensor.t()  # the GPTs store matrices as (inputs, outputs)
