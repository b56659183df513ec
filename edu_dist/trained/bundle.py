"""The exported model folder. It loads without DeepSpeed, the backbones or the network."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from pydantic import BaseModel
from safetensors import safe_open
from torch import Tensor

from edu_dist.common import tensorfile
from edu_dist.common.errors import UserError, first_line
from edu_dist.common.files import write_text
from edu_dist.common.hub import download
from edu_dist.common.versioned import parse_versioned
from edu_dist.models import Model, Spec, build
from edu_dist.tokens.tokenizer import Tokenizer

FORMAT_VERSION = 2  # 1 had no residual U, and reads as it is
CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
CARD = "README.md"
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+", re.ASCII)


class Provenance(BaseModel):
    """What changes between a run's exports. It lies in the weights file, so that one rename replaces both."""

    step: int
    valid_ppl: float
    replier: str
    trained_decoders: list[str]


@dataclass(frozen=True)
class Bundle:
    model: Model
    tokenizer: Tokenizer
    provenance: Provenance


def write(
    folder: Path,
    spec: Spec,
    tokenizer: Tokenizer,
    provenance: Provenance,
    shapes: Mapping[str, Sequence[int]],
    weights: Iterable[Tensor],
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    config = {"format_version": FORMAT_VERSION, "model": spec.to_stored(), "tokenizer": tokenizer.settings()}
    write_text(folder / CONFIG, json.dumps(config, indent=2, ensure_ascii=False))
    write_text(folder / TOKENIZER, tokenizer.backend.to_str())
    tensorfile.write(folder / WEIGHTS, shapes, weights, {"format": "pt", "provenance": provenance.model_dump_json()})


def read_provenance(folder: Path) -> Provenance:
    with safe_open(folder / WEIGHTS, "pt") as stored:
        return Provenance.model_validate_json(stored.metadata()["provenance"])


def load(name: str) -> Bundle:
    """A folder or a Hub name, on the GPU if there is one."""
    folder = Path(name).expanduser()
    if _HUB_NAME.fullmatch(name) and not folder.parent.exists():
        folder = download(name, [CONFIG, TOKENIZER, WEIGHTS])
    loaded = read(folder)
    loaded.model.to("cuda" if torch.cuda.is_available() else "cpu")
    return loaded


def read(folder: Path) -> Bundle:
    if not folder.exists():
        raise UserError(f"{folder}: no such model folder.")
    for name in (CONFIG, TOKENIZER, WEIGHTS):
        if not (folder / name).is_file():
            hint = f" Did you mean {folder / 'model'}?" if (folder / "model" / WEIGHTS).is_file() else ""
            raise UserError(f"{folder} is not an exported model: it has no {name}.{hint}")
    reading = CONFIG
    try:
        config = parse_versioned((folder / CONFIG).read_bytes(), folder / CONFIG, FORMAT_VERSION, dict)
        spec = Spec.from_stored(config["model"])
        with torch.device("meta"):
            model = build(spec)
        reading = TOKENIZER
        tokenizer = Tokenizer.restore(config["tokenizer"], (folder / TOKENIZER).read_text(encoding="utf-8"))
        reading = WEIGHTS
        _fill(model, folder / WEIGHTS)
        return Bundle(model.eval(), tokenizer, read_provenance(folder))
    except (UserError, OSError):
        raise
    except Exception as error:  # json, pydantic, tokenizers and safetensors share no base class
        raise UserError(f"{folder / reading} is damaged: {first_line(error)}") from error


def _fill(model: Model, path: Path) -> None:
    with safe_open(path, "pt") as stored:
        filled = {}
        for name, parameter in model.named_parameters():
            weight = stored.get_tensor(name)
            if weight.shape != parameter.shape:
                raise ValueError(f"{name} is {list(weight.shape)}, and the config says {list(parameter.shape)}")
            filled[parameter] = torch.nn.Parameter(weight)
    for module in model.modules():
        for name, parameter in list(module.named_parameters(recurse=False)):
            setattr(module, name, filled[parameter])  # so tied weights stay tied
