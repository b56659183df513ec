"""All that is needed to build a model again without its backbones."""

from dataclasses import dataclass, field, replace
from typing import Any

from edu_dist.common.errors import UserError
from edu_dist.common.hub import from_pretrained
from edu_dist.config import Config
from edu_dist.config.schema import Kind
from edu_dist.models.framing import Framing
from edu_dist.nn.architecture import Architecture
from edu_dist.tokens.tokenizer import Tokenizer

FROM_SCRATCH = ("cvae-t", "transformer", "lstm-seq2seq", "lstm-cvae")
WRAPPED = ("bart", "t5")
_SIZE_KEYS = ("layers", "width", "heads", "inner_width")


@dataclass(frozen=True)
class Spec:
    kind: Kind
    stacks: str
    u_mask: str
    backbone: Architecture
    decoder_backbone: Architecture
    vocabulary: int
    framing: Framing
    # What only some need: a CVAE's settings, a wrapped model's transformers config, label tokens, a residual U.
    details: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_config(cls, config: Config, tokenizer: Tokenizer) -> "Spec":
        """Reads the backbones' configs, but no weights. `tokenizer` is what `tokenizer_for` gave."""
        model, data = config.model, config.data
        _refuse_unused_keys(config)
        caps = data.max_persona_tokens, data.max_query_tokens, data.max_response_tokens, data.max_context_tokens
        framing = Framing(tokenizer.markers, *caps)
        details: dict[str, Any] = {}
        if model.kind in FROM_SCRATCH:
            backbone = _from_scratch(config)
            details = {"latent_size": model.latent_size, "samples": model.importance_samples}
            details["epsilon"] = config.loss.epsilon
        elif model.kind in WRAPPED:
            backbone, details = _wrapped(model.kind, model.backbone)
        else:
            backbone = Architecture.from_pretrained(model.backbone)
        if model.kind == "referee":
            details = {"label_tokens": [ids[-1] for ids in tokenizer.encode(["0", "1", "2"])]}
        decoder = Architecture.from_pretrained(model.decoder_backbone) if model.decoder_backbone else backbone
        # Where it cannot apply it is no error: a recipe that sets it must still take any other model key.
        if model.u_residual and (model.kind, model.stacks, model.u_mask, decoder) == ("edu", "EDU", "causal", backbone):
            details = {"u_residual": True}
        _check_positions(config, backbone, decoder)
        return cls(model.kind, model.stacks, model.u_mask, backbone, decoder, tokenizer.size, framing, details)


def tokenizer_for(config: Config, stored: Tokenizer) -> Tokenizer:
    """The shards' tokenizer, with any markers that this kind of model adds. No stored id changes."""
    return stored.with_own_markers() if config.model.kind in FROM_SCRATCH else stored


def _refuse_unused_keys(config: Config) -> None:
    model, defaults = config.model, Config().model
    unused = [*(() if model.kind in FROM_SCRATCH else _SIZE_KEYS)]
    unused += () if model.kind == "edu" else ("stacks", "u_mask", "decoder_backbone")
    for key in unused:
        if getattr(model, key) != getattr(defaults, key):
            raise UserError(f"model.{key} has no effect on model.kind={model.kind}. Leave it out.")
    if config.train.compile and model.kind in (*WRAPPED, "lstm-seq2seq", "lstm-cvae"):
        raise UserError(f"train.compile has no effect on model.kind={model.kind}. Leave it out.")
    if config.data.max_context_tokens and model.kind in ("edu", "referee"):
        raise UserError(f"data.max_context_tokens has no effect on model.kind={model.kind}. Leave it out.")


def _from_scratch(config: Config) -> Architecture:
    model, data = config.model, config.data
    if model.width % model.heads and not model.kind.startswith("lstm"):
        raise UserError(f"model.width={model.width} is not a multiple of model.heads={model.heads}.")
    context = data.max_context_tokens or data.max_persona_tokens + data.max_query_tokens
    sizes = model.layers, model.width, model.heads, model.inner_width, context + data.max_response_tokens
    return Architecture(model.kind, "scratch", *sizes, "relu", 1e-5)


def _wrapped(kind: str, name: str) -> tuple[Architecture, dict[str, Any]]:
    config = from_pretrained("AutoConfig", name)
    if config.model_type != kind:
        raise UserError(f"{name} is a {config.model_type} model, and model.kind={kind} needs a {kind} checkpoint.")
    shape = Architecture(name, kind, config.num_hidden_layers, config.d_model, config.num_attention_heads, 0, 0, "", 0)
    positions = config.max_position_embeddings if kind == "bart" else 1 << 30  # T5's positions are relative
    stored = {key: value for key, value in config.to_dict().items() if key not in ("id2label", "label2id")}
    return replace(shape, positions=positions), stored


def _check_positions(config: Config, backbone: Architecture, decoder: Architecture) -> None:
    data, response = config.data, ["max_response_tokens"]
    context = ["max_context_tokens"] if data.max_context_tokens else ["max_persona_tokens", "max_query_tokens"]
    one_stack = config.model.stacks == "E" or config.model.kind in ("gpt2", "referee")
    needs = [(backbone, context), (backbone, response), (decoder, response)]
    for shape, caps in [(backbone, context + response)] if one_stack else needs:
        if (length := sum(getattr(data, cap) for cap in caps)) > shape.positions:
            keys = " + ".join(f"data.{cap}" for cap in caps)
            raise UserError(f"{keys} is {length}, but {shape.name} has only {shape.positions} positions.")
