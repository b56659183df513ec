"""The exported model folder. It loads without DeepSpeed, the backbones or the network."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import torch
from pydantic import BaseModel
from safetensors import safe_open
from torch import Tensor

from edu_dist.common import tensorfile
from edu_dist.common.errors import UserError, first_line
from edu_dist.common.files import write_text
from edu_dist.common.hub import download, stored_config
from edu_dist.common.iterables import batched
from edu_dist.common.versioned import parse_versioned
from edu_dist.corpora.examples import Example
from edu_dist.corpora.persona_file import Additions
from edu_dist.export import chat_folder, checksums, own_personas
from edu_dist.export.checksums import TOKENIZER, WEIGHTS
from edu_dist.models import Model, Spec, build
from edu_dist.models.chat.model import Chat
from edu_dist.nn import flash
from edu_dist.nn.precision import avoid_cudnn_attention, for_inference
from edu_dist.tokens.batch import AnyRow
from edu_dist.tokens.tokenizer import Tokenizer

FORMAT_VERSION = 4
CONFIG, CARD = "config.json", "README.md"
DESCRIPTIONS = (CONFIG, chat_folder.SETTINGS, own_personas.FILE)
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+", re.ASCII)


class Provenance(BaseModel):
    """What changes between a run's exports. It lies in the weights file, so that one rename replaces both."""

    step: int
    valid_ppl: float
    replier: str
    trained_decoders: list[str]


# A chat model's. It may come from anywhere, and so need not know its step or score.
_ONE_DECODER = Provenance(step=0, valid_ppl=math.nan, replier="D", trained_decoders=["D"])


@dataclass(frozen=True)
class Bundle:
    model: Model
    tokenizer: Tokenizer
    provenance: Provenance
    personas: Mapping[str, str] = field(default_factory=dict)  # those that it was taught, under their names
    additions: Mapping[str, Additions] = field(default_factory=dict)  # their cards' lore and notes

    def in_character(self, example: Example) -> Example:
        """With the model's own persona if the example has none, and with the lore of the character that it plays."""
        return own_personas.in_character(example, self.personas, self.additions)

    def rows(self, examples: Sequence[Example]) -> list[AnyRow]:
        return self.model.truncation.rows(self.tokenizer, examples)

    def count_cut(self, examples: Iterable[Example]) -> int:
        """How many examples are too long for the model."""
        return sum(self.model.truncation.is_cut(row) for batch in batched(examples, 1024) for row in self.rows(batch))


def write(
    folder: Path,
    model: Model,
    tokenizer: Tokenizer,
    provenance: Provenance,
    trained: Iterable[Tensor],
    fixed: Iterable[tuple[str, Tensor]],
    dtype: torch.dtype,
) -> None:
    """`model` may be on `meta`. The weights are its trained parameters, in order, and the rest by name."""
    folder.mkdir(parents=True, exist_ok=True)
    metadata = {"format": "pt", "provenance": provenance.model_dump_json()}
    if isinstance(model, Chat):
        chat_folder.write(folder, model, trained, fixed, dtype, metadata)
        return
    write_descriptions(folder, model, tokenizer)
    forms = {name: torch.empty_like(each, dtype=dtype, device="meta") for name, each in model.named_parameters()}
    tensorfile.write_sealed(folder / WEIGHTS, forms, trained, metadata | checksums.of_tokenizer(folder))


def write_descriptions(folder: Path, model: Model, tokenizer: Tokenizer) -> None:
    """All but the weights."""
    if isinstance(model, Chat):
        chat_folder.write_descriptions(folder, model)
        return
    config = {"format_version": FORMAT_VERSION, "model": model.spec.to_stored(), "tokenizer": tokenizer.settings()}
    write_text(folder / CONFIG, json.dumps(config, indent=2, ensure_ascii=False))
    write_text(folder / TOKENIZER, tokenizer.backend.to_str())


def read_provenance(folder: Path) -> Provenance:
    with safe_open(folder / WEIGHTS, "pt") as stored:
        return Provenance.model_validate_json(stored.metadata()["provenance"])


def amend_provenance(folder: Path, provenance: Provenance) -> None:
    tensorfile.amend(folder / WEIGHTS, {"provenance": provenance.model_dump_json()})


def load(name: str, precision: str = "auto") -> Bundle:
    """A folder or a Hub name, on the GPU if there is one."""
    loaded = _load(name, precision)
    for weight_name, weight in loaded.model.named_parameters():
        if weight.numel() and not torch.stack(weight.detach().aminmax()).isfinite().all():
            raise UserError(f"{name} is damaged: its weight {weight_name} is not finite.")
    _enable_flash_attention(loaded.model)
    return loaded


def _enable_flash_attention(model: Model) -> None:
    # The vectors, such as the norms' gains, have the dtype of the states. Matrices may be stored in a narrower one.
    for dtype in {weight.dtype for weight in model.parameters() if weight.dim() == 1}:
        flash.enable_where_supported(model.device, dtype, model.head_widths())


def load_dialogue_model(name: str, precision: str = "auto") -> Bundle:
    loaded = load(name, precision)
    if not loaded.model.speaks:
        raise UserError(f"{name} is a referee, not a dialogue model. Pass it to --judge, --referee or --rerank.")
    return loaded


def _load(name: str, precision: str) -> Bundle:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    avoid_cudnn_attention()
    folder = locate(name, DESCRIPTIONS)
    if is_transformers(folder):
        model = chat_folder.read(read_chat_spec(name, folder), device, precision)
        taught = own_personas.read(folder), own_personas.read_additions(folder)
        return Bundle(model, model.truncation.template.tokenizer, _ONE_DECODER, *taught)
    loaded = read(locate(name))
    loaded.model.to(device)
    for parameter in loaded.model.parameters():
        parameter.data = parameter.data.to(for_inference(precision, parameter.dtype, device))
    return loaded


def read_chat_spec(name: str, folder: Path) -> Spec:
    """`folder` is where `locate` found its `DESCRIPTIONS`. An export of ours is checked."""
    if (folder / chat_folder.SETTINGS).exists():
        _check_sums(locate(name))
    return chat_folder.read_spec(str(folder) if folder == Path(name).expanduser() else name, folder)


def locate(name: str, files: Sequence[str] = (CONFIG, TOKENIZER, WEIGHTS)) -> Path:
    """The folder itself; or for a Hub name, the one in the Hub's cache, with these files."""
    folder = Path(name).expanduser()
    if _HUB_NAME.fullmatch(name) and not folder.parent.exists():
        return download(name, list(files))
    return folder


def is_transformers(folder: Path) -> bool:
    """Whether it is in transformers' layout, as a chat model is, and not in ours."""
    return (folder / CONFIG).is_file() and "model_type" in stored_config(str(folder))


def read(folder: Path) -> Bundle:
    spec, tokenizer = read_spec(folder)
    with _reading(folder / CONFIG), torch.device("meta"):
        model = build(spec)
    parameters = dict(model.named_parameters())
    weights = stored_weights(folder, {name: parameter.shape for name, parameter in parameters.items()})
    filled = dict(zip(parameters.values(), map(torch.nn.Parameter, weights), strict=True))
    for module in model.modules():
        for name, parameter in list(module.named_parameters(recurse=False)):
            setattr(module, name, filled[parameter])  # so tied weights stay tied
    with _reading(folder / WEIGHTS):
        return Bundle(model.eval(), tokenizer, read_provenance(folder))


def check_whole(folder: Path) -> None:
    """Raises unless it is a sound export of ours. It builds no model."""
    if is_transformers(folder):
        _check_files(folder)
        _check_sums(folder)
    else:
        read_spec(folder)


def _check_sums(folder: Path) -> None:
    # A chat model that transformers has saved again may have several files of weights, and no checksum.
    if (folder / WEIGHTS).exists() and (folder / TOKENIZER).exists():
        with _reading(folder / TOKENIZER):
            json.loads((folder / TOKENIZER).read_bytes())
        with _reading(folder / WEIGHTS):
            checksums.check(folder)


def _check_files(folder: Path) -> None:
    if not folder.exists():
        raise UserError(f"{folder}: no such model folder.")
    for name in (CONFIG, TOKENIZER, WEIGHTS):
        if not (folder / name).is_file():
            hint = f" Did you mean {folder / 'model'}?" if (folder / "model" / WEIGHTS).is_file() else ""
            raise UserError(f"{folder} is not an exported model: it has no {name}.{hint}")


def read_spec(folder: Path) -> tuple[Spec, Tokenizer]:
    _check_files(folder)
    described = read_descriptions(folder)
    _check_sums(folder)
    return described


def read_descriptions(folder: Path) -> tuple[Spec, Tokenizer]:
    with _reading(folder / CONFIG):
        config = parse_versioned((folder / CONFIG).read_bytes(), folder / CONFIG, FORMAT_VERSION, dict)
        spec = Spec.from_stored(config["model"], config["format_version"])
    with _reading(folder / TOKENIZER):
        return spec, Tokenizer.restore(config["tokenizer"], (folder / TOKENIZER).read_text(encoding="utf-8"))


def stored_weights(folder: Path, shapes: Mapping[str, torch.Size]) -> Iterator[Tensor]:
    with _reading(folder / WEIGHTS), safe_open(folder / WEIGHTS, "pt") as stored:
        for name, shape in shapes.items():
            weight = stored.get_tensor(name)
            if weight.shape != shape:
                raise ValueError(f"{name} is {list(weight.shape)}, and the config says {list(shape)}")
            yield weight


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (UserError, OSError):
        raise
    except Exception as error:  # json, pydantic, tokenizers and safetensors share no base class
        raise UserError(f"{path} is damaged: {first_line(error)}") from error
