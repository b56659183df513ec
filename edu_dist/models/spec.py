"""All that is needed to build a model again without its backbones."""

from dataclasses import dataclass

from edu_dist.config import Config
from edu_dist.errors import UserError
from edu_dist.models.framing import Framing
from edu_dist.nn.architecture import Architecture
from edu_dist.tokenizer import Tokenizer


@dataclass(frozen=True)
class Spec:
    stacks: str
    u_mask: str
    backbone: Architecture
    decoder_backbone: Architecture
    vocabulary: int
    framing: Framing

    @classmethod
    def from_config(cls, config: Config, tokenizer: Tokenizer) -> "Spec":
        """Reads the backbones' configs, but no weights."""
        model, data = config.model, config.data
        backbone = Architecture.from_pretrained(model.backbone)
        decoder = Architecture.from_pretrained(model.decoder_backbone) if model.decoder_backbone else backbone
        framing = Framing(tokenizer.markers, data.max_persona_tokens, data.max_query_tokens, data.max_response_tokens)

        context, response = ["max_persona_tokens", "max_query_tokens"], ["max_response_tokens"]
        needs = [(backbone, context), (backbone, response), (decoder, response)]
        for shape, caps in [(backbone, context + response)] if model.stacks == "E" else needs:
            if (length := sum(getattr(data, cap) for cap in caps)) > shape.positions:
                keys = " + ".join(f"data.{cap}" for cap in caps)
                raise UserError(f"{keys} is {length}, but {shape.name} has only {shape.positions} positions.")
        return cls(model.stacks, model.u_mask, backbone, decoder, tokenizer.size, framing)
