"""A chat model's folder, which is transformers' own, with our caps in one more file."""

import json
import shutil
from collections.abc import Iterable, Mapping
from datetime import date
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel, PositiveInt
from torch import Tensor, nn

from edu_dist.common import tensorfile
from edu_dist.common.files import publish, write_text
from edu_dist.common.versioned import parse_versioned
from edu_dist.models import Spec
from edu_dist.models.chat import backbone
from edu_dist.models.chat.caps import Caps, within
from edu_dist.models.chat.model import PREFIX, Chat
from edu_dist.models.chat.spec import ChatSpec
from edu_dist.nn.basic import Linear
from edu_dist.nn.dropout import Dropouts
from edu_dist.tokens.template import TemplateOptions
from edu_dist.trained import checksums
from edu_dist.trained.checksums import WEIGHTS

FORMAT_VERSION = 2  # it is also the version of the model's template; see `TemplateOptions`
SETTINGS, ADAPTER = "edu_dist.json", "adapter"


class Settings(BaseModel):
    """The defaults are for a model that edu-dist did not train."""

    format_version: int = FORMAT_VERSION
    max_persona_tokens: PositiveInt = 2048
    max_context_tokens: PositiveInt = 4096
    max_response_tokens: PositiveInt = 512


def write(
    folder: Path, model: Chat, trained: Iterable[Tensor], fixed: Mapping[str, Tensor], metadata: Mapping[str, str]
) -> None:
    assert model.spec.chat
    write_descriptions(folder, model)
    metadata = {**metadata, **checksums.of_tokenizer(folder)}
    shapes = {name.removeprefix(PREFIX): parameter.shape for name, parameter in model.trained_parameters().items()}
    fixed = {backbone.published_name(name.removeprefix(PREFIX)): tensor for name, tensor in fixed.items()}
    fixed_shapes = {name: tensor.shape for name, tensor in fixed.items()}
    if rank := model.spec.chat.lora_rank:
        adapters = {name: tensor.cpu() for name, tensor in zip(shapes, trained, strict=True)}
        config = backbone.lora_config(model.lm, rank)
        _write_adapter(folder / ADAPTER, config, model.spec.backbone.name, adapters)
        tensorfile.write_sealed(
            folder / WEIGHTS, fixed_shapes, backbone.merged(fixed, adapters, config.fan_in_fan_out), metadata
        )
    else:
        tensorfile.write_sealed(folder / WEIGHTS, shapes | fixed_shapes, chain(trained, fixed.values()), metadata)


def write_descriptions(folder: Path, model: Chat) -> None:
    """All but the weights. These files are the same at every export of a run."""
    chat, framing = model.spec.chat, model.framing
    assert chat
    staging = folder / ".partial"
    shutil.rmtree(staging, ignore_errors=True)
    chat.template.source.save_pretrained(staging)
    for path in staging.iterdir():
        if not (path.is_dir() and (folder / path.name).exists()):  # further chat templates lie in a folder
            publish(path, folder / path.name)
    shutil.rmtree(staging)

    config = json.loads(chat.config.to_json_string())
    config |= {"architectures": [type(model.lm).__name__], "dtype": "float32"}
    generation = {
        "do_sample": False,
        "max_new_tokens": framing.response_cap - 1,
        "eos_token_id": chat.end_tokens,
        "pad_token_id": chat.end_tokens[0],
        # Our search never picks another control token, and with this transformers' does not either.
        "suppress_tokens": sorted(chat.template.tokenizer.special_ids - set(chat.end_tokens)) or None,
    }
    settings = Settings(
        format_version=chat.template.options.version,
        max_persona_tokens=framing.persona_cap,
        max_context_tokens=framing.context_cap,
        max_response_tokens=framing.response_cap,
    )
    write_text(folder / "config.json", json.dumps(config, indent=2))
    write_text(folder / "generation_config.json", json.dumps(generation, indent=2))
    write_text(folder / SETTINGS, settings.model_dump_json(indent=2))


def _write_adapter(folder: Path, config: Any, base: str, adapters: Mapping[str, Tensor]) -> None:
    """As peft's `save_pretrained` writes one."""
    folder.mkdir(exist_ok=True)
    stored = config.to_dict() | {"base_model_name_or_path": base, "inference_mode": True}
    write_text(folder / "adapter_config.json", json.dumps(stored, indent=2, default=sorted))
    shapes = {f"base_model.model.{name.replace('.default.', '.')}": tensor.shape for name, tensor in adapters.items()}
    tensorfile.write(folder / "adapter_model.safetensors", shapes, adapters.values(), {"format": "pt"})


def read_spec(folder: Path, name: str, lora_rank: int | None, today: date) -> Spec:
    """From what `write_descriptions` wrote, for the weights of the named model."""
    settings = _read_settings(folder / SETTINGS)
    options = TemplateOptions(today=today, version=settings.format_version)
    return _spec(ChatSpec.from_pretrained(name, options, lora_rank, str(folder)), settings)


def _read_settings(path: Path) -> Settings:
    return parse_versioned(path.read_bytes(), path, FORMAT_VERSION, Settings.model_validate)


def _spec(chat: ChatSpec, settings: Settings) -> Spec:
    caps = Caps(settings.max_persona_tokens, settings.max_context_tokens, settings.max_response_tokens)
    return Spec.of_chat(chat, within(chat.architecture().positions, caps))


def read(name: str, settings_file: Path | None, device: torch.device) -> Chat:
    """Any decoder-only model of transformers: a folder or a Hub name."""
    settings = _read_settings(settings_file) if settings_file else Settings()
    spec = _spec(ChatSpec.from_pretrained(name, TemplateOptions(version=settings.format_version)), settings)
    # Most CPUs only emulate half precision.
    loaded = backbone.load(name, torch.float32 if device.type == "cpu" else "auto")
    for module in loaded.modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear  # the same layer, faster on the few rows of a decoding step
    model = Chat(spec, Dropouts(), loaded).to(device).eval()
    model.choose_kernels(torch.clone)
    return model
