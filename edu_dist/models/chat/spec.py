"""What a chat model takes from its backbone's folder, short of the weights."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any

from edu_dist.common.errors import UserError
from edu_dist.common.hub import from_pretrained
from edu_dist.config.schema import Model
from edu_dist.models.chat.backbone import read_config
from edu_dist.nn.architecture import Architecture
from edu_dist.tokens.template import Template, TemplateOptions

_POSITIONS_IF_UNLIMITED = 1 << 17


@dataclass(frozen=True)
class ChatSpec:
    name: str  # of the model whose weights it has
    config: Any  # transformers'
    template: Template
    end_tokens: list[int]  # the template's, and then any other at which transformers' `generate` stops
    lora_rank: int | None = None

    @classmethod
    def from_config(cls, model: Model, today: date | None = None, version: int = 2) -> "ChatSpec":
        arguments = json.loads(model.template_args or "{}")
        options = TemplateOptions(model.chat_template, arguments, today or date.today(), version)
        return cls.from_pretrained(model.init or model.backbone, options, model.lora_rank)

    @classmethod
    def from_pretrained(
        cls, name: str, options: TemplateOptions | None = None, lora_rank: int | None = None, folder: str | None = None
    ) -> "ChatSpec":
        """`folder` holds the config and the tokenizer, if they are not to be the named model's."""
        location = folder or name
        config = read_config(location)
        template = Template(location, options, name)
        others = getattr(config.get_text_config(), "eos_token_id", None)
        with suppress(UserError):  # a model need not have this file
            others = from_pretrained("GenerationConfig", location).eos_token_id
        others = others if isinstance(others, list) else [others]
        special = [token for token in others if token in template.tokenizer.special_ids]
        return cls(name, config, template, list(dict.fromkeys([template.tokenizer.markers.end, *special])), lora_rank)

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
