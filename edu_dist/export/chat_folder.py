"""A chat model's folder, which is transformers' own, with our maximum lengths in one more file."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date
from itertools import chain
from pathlib import Path

import torch
from pydantic import BaseModel, NonNegativeInt, PositiveInt
from torch import Tensor

from edu_dist.common.files import write_text
from edu_dist.common.versioned import parse_versioned
from edu_dist.config.schema import Model
from edu_dist.export import adapter, chat_files, chat_loading, chat_weights, checksums
from edu_dist.export.checksums import WEIGHTS
from edu_dist.models import Spec
from edu_dist.models.chat.max_lengths import MaxLengths, within
from edu_dist.models.chat.model import Chat
from edu_dist.models.chat.quantization import has_int8
from edu_dist.models.chat.spec import ChatSpec, Tuning
from edu_dist.nn.dropout import Dropouts
from edu_dist.tokens.template import TemplateOptions
from edu_dist.tokens.tokenizer import Tokenizer

FORMAT_VERSION = 2  # it is also the version of the model's `TemplateOptions`, and of a run's `Tuning`
SETTINGS, ADAPTER = "edu_dist.json", "adapter"


class Settings(BaseModel):
    """The defaults are for a model that edu-dist did not train."""

    format_version: int = FORMAT_VERSION
    max_persona_tokens: PositiveInt = 2048
    max_context_tokens: PositiveInt = 4096
    max_response_tokens: PositiveInt = 512
    trained_tokens: tuple[NonNegativeInt, ...] = ()


def write(
    folder: Path,
    model: Chat,
    trained: Iterable[Tensor],
    fixed: Iterable[tuple[str, Tensor]],
    dtype: torch.dtype,
    metadata: Mapping[str, str],
) -> None:
    """`trained` and `fixed` are in the model's order. Adapters are merged in."""
    write_descriptions(folder, model, dtype)
    state = model.state_dict()
    forms = [(name, state[name]) for name in model.fixed_names()]
    if model.chat.tuning.lora_rank:
        weights = adapter.merged(model, trained, fixed)
    else:
        forms = [*model.trained_parameters().items(), *forms]
        weights = adapter.of_backbone(chain(zip(model.trained_parameters(), trained, strict=True), fixed))
    metadata = {**metadata, **checksums.of_tokenizer(folder)}
    chat_weights.write(folder / WEIGHTS, model.lm, adapter.of_backbone(forms), weights, dtype, metadata)


def copy(spec: Spec, source: Path, folder: Path) -> None:
    """Of any chat model, with its files and names as an export has them. An export's own weights are linked."""
    with torch.device("meta"):
        model = Chat(spec, Dropouts())
    if (source / SETTINGS).exists() and (source / WEIGHTS).exists():
        write_descriptions(folder, model)
        with suppress(OSError):  # some file systems have no links
            (folder / WEIGHTS).symlink_to((source / WEIGHTS).resolve())
            return
    weights = model.backbone_weights(seed=0, pretrained=True)
    fixed = [(name, weights[name]) for name in model.fixed_names()]
    trained = (weights[name] for name in model.trained_parameters())
    write(folder, model, trained, fixed, model.export_dtype, {"format": "pt"})


def write_descriptions(folder: Path, model: Chat, dtype: torch.dtype | None = None) -> None:
    """All but the weights, which are in the backbone's precision unless `dtype` is given."""
    chat, truncation = model.chat, model.truncation
    chat_files.write(folder, model, dtype or model.export_dtype)
    settings = Settings(
        format_version=chat.template.options.version,
        max_persona_tokens=truncation.max_persona_tokens,
        max_context_tokens=truncation.max_context_tokens,
        max_response_tokens=truncation.max_response_tokens,
        trained_tokens=chat.tuning.tokens,
    )
    write_text(folder / SETTINGS, settings.model_dump_json(indent=2))


def read_start(folder: Path, model: Model, today: date) -> tuple[Spec, Tokenizer]:
    """A run's model, from what `write_descriptions` wrote when it began."""
    settings = _read_settings(folder / SETTINGS)
    options = TemplateOptions(today=today, version=settings.format_version)
    tuning = Tuning.of(model, settings.trained_tokens, settings.format_version)
    chat = ChatSpec.from_pretrained(model.init or model.backbone, options, tuning, str(folder))
    return _spec(chat, settings), chat.template.tokenizer


def read_spec(name: str, folder: Path) -> Spec:
    """Of any decoder-only model of transformers: a folder, or a Hub name with its folder in the cache."""
    settings = _read_settings(folder / SETTINGS) if (folder / SETTINGS).exists() else Settings()
    return _spec(ChatSpec.from_pretrained(name, TemplateOptions(version=settings.format_version)), settings)


def _read_settings(path: Path) -> Settings:
    return parse_versioned(path.read_bytes(), path, FORMAT_VERSION, Settings.model_validate)


def _spec(chat: ChatSpec, settings: Settings) -> Spec:
    max_lengths = MaxLengths(settings.max_persona_tokens, settings.max_context_tokens, settings.max_response_tokens)
    return Spec.of_chat(chat, within(chat.architecture().positions, max_lengths))


def read(spec: Spec, device: torch.device, precision: str) -> Chat:
    assert spec.chat
    model = Chat(spec, Dropouts(), chat_loading.for_replying(spec.chat, device, precision)).to(device).eval()
    model.choose_kernels(torch.clone)
    if model.packs and has_int8(model.lm):
        model.head.reply_in_int8()
    return model
