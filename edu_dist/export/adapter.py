"""What a LoRA run has trained, in a folder as peft's `save_pretrained` writes one."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from safetensors import SafetensorError, safe_open
from torch import Tensor

from edu_dist.common import tensorfile
from edu_dist.common.errors import UserError, first_line
from edu_dist.common.files import write_text
from edu_dist.models.chat import lora
from edu_dist.models.chat.model import PREFIX, Chat

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
_PEFT_PREFIX = "base_model.model."


def write(folder: Path, model: Chat, trained: Iterable[Tensor], metadata: Mapping[str, str]) -> None:
    """`trained` are the model's trained parameters, in order."""
    folder.mkdir(parents=True, exist_ok=True)
    config = model.lm.peft_config["default"].to_dict()
    config |= {"base_model_name_or_path": model.spec.backbone.name, "inference_mode": True}
    if model.trained_rows:
        config["trainable_token_indices"] = {each.table: each.ids for each in model.trained_rows}
    write_text(folder / CONFIG, json.dumps(config, indent=2, default=sorted))
    forms = dict(zip(_stored_names(model), model.trained_parameters().values(), strict=True))
    tensorfile.write_sealed(folder / WEIGHTS, forms, trained, {"format": "pt", **metadata})


def read_metadata(folder: Path) -> dict[str, str]:
    """Raises unless the weights are sound."""
    path = folder / WEIGHTS
    try:
        with safe_open(path, "pt") as stored:
            metadata = dict(stored.metadata() or {})
    except (OSError, SafetensorError) as error:
        raise UserError(f"{path} is damaged: {first_line(error)}") from None
    if metadata.get(tensorfile.DATA_CHECKSUM) != tensorfile.data_checksum(path):
        raise UserError(f"{path} is damaged: it fails its checksum.")
    return metadata


def read(folder: Path, model: Chat) -> list[Tensor]:
    """The reverse of `write`."""
    with safe_open(folder / WEIGHTS, "pt") as stored:
        return [stored.get_tensor(name).clone() for name in _stored_names(model)]


def merged(model: Chat, trained: Iterable[Tensor], fixed: Iterable[tuple[str, Tensor]]) -> Iterator[tuple[str, Tensor]]:
    """The language model's weights, under the names that it has without adapters."""
    parameters = dict(zip(model.trained_parameters(), trained, strict=True))
    adapters = {name.removeprefix(PREFIX): tensor for name, tensor in parameters.items()}
    rows = {
        f"{each.table}.weight": (each.ids, parameters[f"token_rows.{index}.rows"])
        for index, each in enumerate(model.trained_rows)
    }
    for name, weight in lora.merged(model.lm, of_backbone(fixed), adapters):
        if name in rows:
            ids, values = rows[name]
            weight = weight.to(values.dtype, copy=True)
            weight[ids] = values
        yield name, weight


def of_backbone(tensors: Iterable[tuple[str, Tensor]]) -> Iterator[tuple[str, Tensor]]:
    """Those of a chat model's that belong to transformers' model, under its names."""
    return ((lora.plain_name(name.removeprefix(PREFIX)), each) for name, each in tensors if name.startswith(PREFIX))


def _stored_names(model: Chat) -> list[str]:
    rows = {
        f"token_rows.{index}.rows": f"{each.table}.token_adapter.trainable_tokens_delta"
        for index, each in enumerate(model.trained_rows)
    }
    names = (rows.get(name) or name.removeprefix(PREFIX) for name in model.trained_parameters())
    return [_PEFT_PREFIX + name.replace(".default.", ".") for name in names]
