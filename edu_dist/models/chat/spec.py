"""What a chat model takes from its backbone's folder, short of the weights."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from edu_dist.common.errors import UserError
from edu_dist.common.hub import download, from_pretrained
from edu_dist.config.schema import Model
from edu_dist.models.chat import backbone, token_rows
from edu_dist.nn.architecture import Architecture
from edu_dist.tokens.template import Template, TemplateOptions

_POSITIONS_IF_UNLIMITED = 1 << 17
_OWN_FILES = [
    *("config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json", "tokenizer.model"),
    *("special_tokens_map.json", "added_tokens.json", "vocab.json", "merges.txt", "tekken.json"),
    *("preprocessor_config.json", "processor_config.json", "video_preprocessor_config.json"),
]


@dataclass(frozen=True)
class Tuning:
    """What of the backbone is trained, and how the rest is held."""

    lora_rank: int | None = None
    quantize: str | None = None
    tokens: tuple[int, ...] = ()  # under LoRA, those whose rows in the token tables are trained too
    # Under version 1, a vision tower is trained too, and experts get neither adapters nor a balancing loss. Runs that
    # began with it keep it.
    version: int = 2
    lora_layers: int | None = None

    @classmethod
    def of(cls, model: Model, tokens: tuple[int, ...], version: int) -> "Tuning":
        return cls(model.lora_rank, model.quantize, tokens, version, model.lora_layers)


@dataclass(frozen=True)
class ChatSpec:
    name: str  # of the model whose weights it has
    location: str  # of its other files
    config: Any  # transformers'
    template: Template
    end_tokens: list[int]  # the template's, and then any other at which transformers' `generate` stops
    tuning: Tuning

    @classmethod
    def from_config(cls, model: Model, today: date | None = None, version: int = 2) -> "ChatSpec":
        arguments = json.loads(model.template_args or "{}")
        options = TemplateOptions(model.chat_template, arguments, today or date.today(), version, model.lookup)
        return cls.from_pretrained(model.init or model.backbone, options, Tuning.of(model, (), version))

    @classmethod
    def from_pretrained(
        cls, name: str, options: TemplateOptions | None = None, tuning: Tuning | None = None, folder: str | None = None
    ) -> "ChatSpec":
        """`folder` holds the config and the tokenizer, if they are not to be the named model's."""
        location = folder or name
        config = backbone.read_config(location)
        template = Template(location, options, name)
        others = getattr(config.get_text_config(), "eos_token_id", None)
        with suppress(UserError):  # a model need not have this file
            others = from_pretrained("GenerationConfig", location).eos_token_id
        others = others if isinstance(others, list) else [others]
        special = [token for token in others if token in template.tokenizer.special_ids]
        end_tokens = list(dict.fromkeys([template.tokenizer.markers.end, *special]))
        return cls(name, location, config, template, end_tokens, tuning or Tuning())

    @cached_property
    def own_files(self) -> dict[str, bytes]:
        """An export starts from these, which other programs and other releases of transformers can read."""
        folder = Path(self.location) if Path(self.location).exists() else download(self.location, _OWN_FILES)
        return {name: (folder / name).read_bytes() for name in _OWN_FILES if (folder / name).is_file()}

    def with_untrained_tokens(self) -> "ChatSpec":
        """Reads the weights, to find the template's control tokens that LoRA alone could not teach."""
        table = backbone.load(self.name, self.config, "auto").get_output_embeddings().weight.detach()
        tokens = token_rows.untrained(table, self.template.control_tokens())
        return replace(self, tuning=replace(self.tuning, tokens=tuple(tokens)))

    def architecture(self) -> Architecture:
        """The sizes that the trainer asks about."""
        config = self.config.get_text_config()
        inner_width = getattr(config, "intermediate_size", None)
        return Architecture(
            name=self.name,
            family=config.model_type,
            layers=config.num_hidden_layers,
            width=config.hidden_size,
            heads=getattr(config, "num_attention_heads", 1),
            inner_width=inner_width if isinstance(inner_width, int) else 4 * config.hidden_size,
            positions=getattr(config, "max_position_embeddings", None) or _POSITIONS_IF_UNLIMITED,
            # Only our own layers read these two.
            activation="",
            norm_eps=0,
        )
