"""All that is needed to build a model again without its backbones."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from pydantic import InstanceOf, TypeAdapter

from edu_dist.common.errors import UserError
from edu_dist.common.hub import from_pretrained
from edu_dist.config import Config
from edu_dist.config.kinds import FROM_SCRATCH, LSTMS, WRAPPED
from edu_dist.config.schema import Data, Kind
from edu_dist.corpora import LABELS, Dialogue
from edu_dist.models.chat.max_lengths import MaxLengths, Needs, fitted
from edu_dist.models.chat.spec import ChatSpec
from edu_dist.models.chat.truncation import ChatTruncation
from edu_dist.models.truncation import Truncation
from edu_dist.nn.architecture import Architecture
from edu_dist.tokens.tokenizer import Tokenizer

_UNLIMITED_POSITIONS = 1 << 30
# What an exported model's `config.json` calls these fields.
_STORED_NAMES = {
    "truncation": "framing",
    "max_persona_tokens": "persona_cap",
    "max_query_tokens": "query_cap",
    "max_response_tokens": "response_cap",
    "max_context_tokens": "context_cap",
}


@dataclass(frozen=True)
class LatentSpec:
    latent_size: int
    samples: int  # draws of z for the importance-weighted bound
    epsilon: float  # the floor of l_d


@dataclass(frozen=True)
class Spec:
    kind: Kind
    stacks: str
    u_mask: str
    backbone: Architecture
    decoder_backbone: Architecture
    vocabulary: int
    truncation: Truncation
    # Each of these belongs to some kinds alone.
    u_residual: bool = False  # EDU
    nli_as_dialogue: bool = False  # EDU; it matters in training alone, and is not stored
    latent: LatentSpec | None = None  # the models without a backbone; the CVAEs among them use it
    transformers_config: dict[str, Any] | None = None  # BART and T5
    label_tokens: list[int] | None = None  # a referee: the token that stands for each of `LABELS` in its shards
    chat: InstanceOf[ChatSpec] | None = None  # a chat model, whose export is transformers' folder and holds no `Spec`

    @classmethod
    def from_config(cls, config: Config, tokenizer: Tokenizer, init: "Spec | None" = None) -> "Spec":
        """For the papers' models. Reads the backbones' configs, but no weights. `tokenizer` is `tokenizer_for`'s.

        `init` is that of the export under `model.init`, whose shapes stand in for the backbones'.
        """
        model, data = config.model, config.data
        assert data.max_persona_tokens and data.max_response_tokens
        latent = transformers_config = label_tokens = None
        if model.kind in FROM_SCRATCH:
            latent_size = init.latent.latent_size if init and init.latent else model.latent_size
            latent = LatentSpec(latent_size, model.importance_samples, config.loss.epsilon)
        if init:
            backbone, transformers_config = init.backbone, init.transformers_config
        elif model.kind in FROM_SCRATCH:
            backbone = _from_scratch(config)
        elif model.kind in WRAPPED:
            backbone, transformers_config = _wrapped(model.kind, model.backbone)
        else:
            backbone = Architecture.from_pretrained(model.backbone)
        if model.kind == "referee":
            digits = [str(index) for index in range(len(LABELS))]
            label_tokens = [ids[-1] for ids in tokenizer.encode(digits)]
        decoder_backbone = init.decoder_backbone if init else backbone
        if model.decoder_backbone and not init:
            decoder_backbone = Architecture.from_pretrained(model.decoder_backbone)
        _check_positions(config, backbone, decoder_backbone)

        # Where `u_residual` cannot apply it is no error: a recipe that sets it must still take any other model key.
        has_causal_u = model.kind == "edu" and model.stacks == "EDU" and model.u_mask == "causal"
        return cls(
            kind=model.kind,
            stacks=model.stacks,
            u_mask=model.u_mask,
            backbone=backbone,
            decoder_backbone=decoder_backbone,
            vocabulary=tokenizer.size,
            truncation=Truncation(
                tokenizer.markers,
                max_persona_tokens=data.max_persona_tokens,
                max_query_tokens=data.max_query_tokens,
                max_response_tokens=data.max_response_tokens,
                max_context_tokens=data.max_context_tokens,
            ),
            u_residual=model.u_residual and has_causal_u and decoder_backbone == backbone,
            nli_as_dialogue=config.loss.nli_as_dialogue,
            latent=latent,
            transformers_config=transformers_config,
            label_tokens=label_tokens,
        )

    @classmethod
    def fitted_chat(cls, chat: ChatSpec, data: Data, dialogues: Iterable[Dialogue] = ()) -> "Spec":
        """Maximum lengths that `data` leaves unset are fitted to the dialogues, which are read only then."""
        positions = chat.architecture().positions
        is_set = data.max_context_tokens and data.max_response_tokens
        needs = Needs() if is_set else Needs.of(dialogues, chat.template, positions)
        return cls.of_chat(chat, fitted(data, positions, needs))

    @classmethod
    def of_chat(cls, chat: ChatSpec, max_lengths: MaxLengths) -> "Spec":
        architecture = chat.architecture()
        return cls(
            kind="chat",
            stacks="D",
            u_mask="causal",
            backbone=architecture,
            decoder_backbone=architecture,
            vocabulary=chat.config.get_text_config().vocab_size,
            truncation=ChatTruncation.of(chat.template, max_lengths, architecture.positions),
            chat=chat,
        )

    def as_in_run_format_1(self) -> "Spec":
        """For a run that began then, and must go on as it began."""
        return replace(
            self,
            backbone=replace(self.backbone, tied_head=True),
            decoder_backbone=replace(self.decoder_backbone, tied_head=True),
            truncation=replace(self.truncation, version=1),
        )

    def to_stored(self) -> dict[str, Any]:
        """As an exported model's `config.json` has it."""
        fields = {name: value for name, value in asdict(self).items() if value is not None}
        del fields["nli_as_dialogue"]
        return _renamed(fields, _STORED_NAMES)

    @classmethod
    def from_stored(cls, stored: dict[str, Any], format_version: int) -> "Spec":
        current = stored if format_version >= 4 else _migrated(stored)
        field_names = {stored_name: name for name, stored_name in _STORED_NAMES.items()}
        return TypeAdapter(cls).validate_python(_renamed(current, field_names))


def _renamed(fields: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    """The spec's own fields, and those of its truncation."""
    renamed = {}
    for name, value in fields.items():
        if name in names:
            value = {names.get(inner, inner): each for inner, each in value.items()}
        renamed[names.get(name, name)] = value
    return renamed


def _migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """Up to format 3, a kind's own fields lay under `details`, and a truncation of version 1 did not say so."""
    fields = stored | {"framing": {"version": 1} | stored["framing"]}
    details = fields.pop("details", {})
    if fields["kind"] in FROM_SCRATCH:
        return fields | {"latent": details or None}
    if fields["kind"] in WRAPPED:
        return fields | {"transformers_config": details}
    return fields | dict(details)


def tokenizer_for(config: Config, stored: Tokenizer) -> Tokenizer:
    """The shards' tokenizer, with any markers that this kind of model adds. No stored id changes."""
    return stored.with_own_markers() if config.model.kind in FROM_SCRATCH else stored


def _from_scratch(config: Config) -> Architecture:
    model, data = config.model, config.data
    assert data.max_persona_tokens and data.max_response_tokens
    if model.kind not in LSTMS and model.width % model.heads != 0:
        raise UserError(f"model.width={model.width} is not a multiple of model.heads={model.heads}.")
    context_tokens = data.max_context_tokens or data.max_persona_tokens + data.max_query_tokens
    return Architecture(
        name=model.kind,
        family="scratch",
        layers=model.layers,
        width=model.width,
        heads=model.heads,
        inner_width=model.inner_width,
        positions=context_tokens + data.max_response_tokens,
        activation="relu",
        norm_eps=1e-5,
    )


def _wrapped(kind: str, name: str) -> tuple[Architecture, dict[str, Any]]:
    """The sizes that the trainer asks about, and the config from which transformers builds the model."""
    config = from_pretrained("AutoConfig", name)
    if config.model_type != kind:
        raise UserError(f"{name} is a {config.model_type} model, and model.kind={kind} needs a {kind} checkpoint.")
    architecture = Architecture(
        name=name,
        family=kind,
        layers=config.num_hidden_layers,
        width=config.d_model,
        heads=config.num_attention_heads,
        positions=config.max_position_embeddings if kind == "bart" else _UNLIMITED_POSITIONS,  # T5's are relative
        # Only our own layers read these three.
        inner_width=0,
        activation="",
        norm_eps=0,
    )
    stored = {key: value for key, value in config.to_dict().items() if key not in ("id2label", "label2id")}
    return architecture, stored


def _check_positions(config: Config, backbone: Architecture, decoder_backbone: Architecture) -> None:
    """Every sequence that the maximum lengths allow must fit the position table of the stack that reads it."""
    data = config.data
    context = ["max_context_tokens"] if data.max_context_tokens else ["max_persona_tokens", "max_query_tokens"]
    response = ["max_response_tokens"]
    if config.model.stacks == "E" or config.model.kind in ("gpt2", "referee"):  # one stack reads everything
        needs = [(backbone, context + response)]
    else:
        needs = [(backbone, context), (backbone, response), (decoder_backbone, response)]
    for architecture, limits in needs:
        length = sum(getattr(data, limit) for limit in limits)
        if length > architecture.positions:
            keys = " + ".join(f"data.{limit}" for limit in limits)
            raise UserError(f"{keys} is {length}, but {architecture.name} has only {architecture.positions} positions.")
