"""What the trainer, the decoder and the evaluation ask of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from types import MappingProxyType
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from edu_dist.config import Config
from edu_dist.config.schema import Loss
from edu_dist.models.spec import Spec
from edu_dist.nn.attention import Attention
from edu_dist.nn.pretrained import INITIAL_STD, Backbone, Origin, random_weight
from edu_dist.nn.stack import Layer, Stack
from edu_dist.shards.store import ShardSet
from edu_dist.shards.stream import Stream
from edu_dist.tokens.batch import AnyRow, to_device
from edu_dist.tokens.tokenizer import Tokenizer

DIALOGUES = "train"
# What `forward` gives for rows that have a rejected reply. Each such row has one entry in the last two.
PREFERENCE_LOSS, PREFERENCE_ACCURACY = "preference_loss", "preference_accuracy"
MARGIN = "margin"  # log p(chosen) − log p(rejected), less the same under the reference
_ROWS_TO_COUNT_CUTS = 10_000
# Rows under the name of the split that they come from.
RowsBySplit = Mapping[str, Sequence[AnyRow]]
# Float64 tensors on the host that add up over batches and ranks.
Sums = dict[str, Tensor]


class Term(NamedTuple):
    """One term of the loss: a mean over the entries of one split's rows, in the whole global batch."""

    split: str
    coefficient: float = 1.0
    entries: Callable[[AnyRow], int] | None = None  # how many a row has; by default, one for each response token
    normalised_by: str | None = None  # another term, whose count of entries divides this one's sum in the loss
    ramp_steps: int = 0  # over which the coefficient rises from zero


class Decoder(NamedTuple):
    """A part of a model that scores responses."""

    term: str  # the loss term that holds its scores of a dialogue
    metric: str  # what the exponential of their mean is called
    rewrites: str | None = None  # the decoder whose whole draft it rewrites, if it cannot reply token by token


class Decoding(NamedTuple):
    """Incremental decoding of a batch, with its KV cache.

    A *context* is one example's persona and history. A *row* is one reply in progress: under beam search, one beam.
    """

    # step(tokens): takes each row's latest token, at first the start marker, and returns the logits of the next one.
    step: Callable[[Tensor], Tensor]
    # reorder(rows, contexts): beam reordering. New row i continues old row `rows[i]`: rows may be copied or dropped.
    # `contexts` lists the contexts that are not finished, or is None if none has just finished. Afterwards each context
    # must have equally many rows, next to each other.
    reorder: Callable[[Tensor, Tensor | None], None]


class Session:
    """Decoding for a server, where rows come and go. Here, only those that come together share their steps."""

    def __init__(self, model: "Model", decoder: str) -> None:
        self._model = model
        self._decoder = decoder

    def groups(self, rows: Sequence[AnyRow]) -> list[list[int]]:
        """The rows that `start` can take together."""
        return [list(range(len(rows)))]

    def start(self, rows: Sequence[AnyRow]) -> Decoding:
        """Its first step is taken by itself, and the others through `step`."""
        return self._model.start_decoding(rows, self._decoder)

    def step(self, decodings: Sequence[Decoding], tokens: Sequence[Tensor]) -> Sequence[Tensor]:
        return [decoding.step(latest) for decoding, latest in zip(decodings, tokens, strict=True)]


@dataclass(frozen=True)
class Phase:
    """A stretch of training with one loss. The best score and the patience start afresh in each."""

    name: str
    first_step: int
    terms: Mapping[str, Term]
    decoders: Sequence[str]  # those that are computed
    replier: str  # the one that replies, and whose scores select the best model
    extra_rows: Mapping[str, int] = field(default_factory=dict)  # rows a step, from splits other than the dialogues
    extra_rows_until: float = 1.0  # the share of the run's steps, from the first, that have those rows
    frozen: frozenset[str] = frozenset()  # parameter groups
    needs_negatives: bool = False
    optional_splits: frozenset[str] = frozenset()  # where the shards lack one of these, its terms are left out

    def within(self, splits: Collection[str]) -> "Phase":
        """As it runs on shards that have these splits."""
        return self.without(self.optional_splits.difference(splits))

    def without(self, splits: Collection[str]) -> "Phase":
        terms = {name: term for name, term in self.terms.items() if term.split not in splits}
        extra_rows = {split: rows for split, rows in self.extra_rows.items() if split not in splits}
        return replace(self, terms=terms, extra_rows=extra_rows)

    @classmethod
    def whole_run(cls, terms: Mapping[str, Term], needs_negatives: bool = False) -> "Phase":
        """The only phase of a model that has one decoder."""
        return cls("training", first_step=1, terms=terms, decoders=["D"], replier="D", needs_negatives=needs_negatives)


class Output(NamedTuple):
    total: Tensor  # the weighted sum of all the entries' losses
    losses: dict[str, Tensor]  # for each term, each entry's loss, without gradients


class Work(NamedTuple):
    tokens: int  # real input tokens
    flops: int  # the forward and backward passes' matrix arithmetic on them


class TokenCost(NamedTuple):
    """The bytes that a micro-batch's activations take."""

    kept: float  # for each token
    recomputed: float  # the same, under activation checkpointing
    constant: float


class Model(nn.Module, ABC):
    """The defaults suit a model with one decoder and one loss term, which starts from random weights."""

    decoders: Mapping[str, Decoder] = MappingProxyType({"D": Decoder("nll", "ppl_d")})
    search_defaults: Mapping[str, Any] = MappingProxyType({})
    latent = False  # whether a row's seed changes what the model predicts
    speaks = True
    library = "edu-dist"  # that loads its export
    reads_text = False  # whether it tokenizes the shards' text itself, and so needs none of their ids
    fits_personas = False  # whether it is fitted to an example's `support` before it reads the example
    reads_rejected = False  # whether it can learn from rejected replies, and score them
    highest_zero_stage = 3
    # Without gradients a batch needs little memory, so a tiny micro-batch need not slow validation down.
    smallest_validation_batch = 16

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec, self.truncation = spec, spec.truncation
        self.loss_settings = Loss()  # a run puts its own here

    def phases(self, config: Config, steps_per_epoch: int) -> list[Phase]:
        """In order. The first starts at step 1."""
        return [Phase.whole_run({self.decoders["D"].term: Term(DIALOGUES)})]

    def stream(self, shards: ShardSet, split: str, seed: int = 0, max_dialogues: int | None = None) -> Stream:
        """A split's rows, as this model takes them."""
        return Stream(shards, split, seed, max_dialogues)

    def preference_rows(self, shards: ShardSet, split: str) -> Iterable[AnyRow]:
        """A split's rows that have a `rejected` reply. Each has a `pair_key`, and a field `reference_margin`."""
        return ()

    def describe_cuts(self, shards: ShardSet, split: str, max_dialogues: int | None) -> list[str]:
        """What truncation takes from a split. It may have millions of pairs, so the first of them stand for all."""
        rows = list(islice(self.stream(shards, split, 0, max_dialogues), _ROWS_TO_COUNT_CUTS))
        cut = sum(map(self.truncation.is_cut, rows))
        first = "the first " if len(rows) == _ROWS_TO_COUNT_CUTS else ""
        return [f"in {cut:,} of {first}{len(rows):,} pairs {self.truncation.describe_limits()}"] if cut else []

    @abstractmethod
    def collate(self, rows: RowsBySplit, decoders: Sequence[str]) -> Any:
        """A batch on the host, as nested dataclasses of tensors.

        There is at least one dialogue. Any other split may be absent, or have no rows.
        """

    @abstractmethod
    def forward(self, batch: Any, weights: Mapping[str, float]) -> Output:
        """`weights` gives, for each term, the weight of one entry's loss, which may be 0. In evaluation it is empty."""

    @abstractmethod
    def work(self, batch: Any) -> Work: ...

    def kept_values(self, batch: Any) -> float:
        """About how many activations the forward pass keeps for the backward pass."""
        # For each token, a layer of width d does 24 d² operations in its forward pass and keeps about 24 d values.
        return self.work(batch).flops / 3 / self.spec.backbone.width

    def batch_tokens(self, rows: Sequence[AnyRow]) -> int:
        """What the rows count for in one micro-batch."""
        return sum(map(self.truncation.length, rows))

    def token_cost(self, compute: torch.dtype, device: torch.device) -> TokenCost | None:
        """A model that knows this, and its `longest_rows`, has its micro-batches fitted to the device."""
        return None

    def ways_to_save_memory(self, config: Config) -> list[str]:
        """For a message, the most effective first."""
        return [
            "a lower train.micro_batch_size",
            "train.activation_checkpointing=true",
            "more ranks under deepspeed=zero3",
        ]

    def longest_rows(self, shards: ShardSet, split: str, max_dialogues: int | None) -> Sequence[AnyRow]:
        """A few, among which is the longest or one nearly as long."""
        return ()

    @abstractmethod
    def start_decoding(self, rows: Sequence[AnyRow], decoder: str) -> Decoding:
        """Reads the rows' personas and histories."""

    def open_session(self, decoder: str) -> Session:
        return Session(self, decoder)

    def rewrite(self, rows: Sequence[AnyRow]) -> Tensor:
        """For a decoder that rewrites: the logits at every target of the rows' responses."""
        raise NotImplementedError

    def response_losses(self, rows: Sequence[AnyRow], decoders: Sequence[str]) -> dict[str, Tensor]:
        """Under each decoder, the losses of the rows' targets, from which perplexity is computed."""
        return self._decoder_losses(self.collate({DIALOGUES: rows}, decoders), decoders)

    def token_losses(self, rows: Sequence[AnyRow], decoders: Sequence[str]) -> dict[str, Tensor]:
        """The same, for those who read them token by token."""
        return self.response_losses(rows, decoders)

    @torch.inference_mode()
    def _decoder_losses(self, batch: Any, decoders: Sequence[str]) -> dict[str, Tensor]:
        losses = self(to_device(batch, self.device), {}).losses
        return {name: losses[self.decoders[name].term].cpu() for name in decoders}

    def validation_sums(self, rows: Sequence[AnyRow], losses: Mapping[str, Tensor], phase: Phase) -> Sums:
        """`losses` are those of `forward`, as float64 on the host."""
        sums = {name: losses[self.decoders[name].term].sum() for name in phase.decoders}
        return sums | {"entries": torch.tensor(len(losses[self.decoders[phase.replier].term]), dtype=torch.float64)}

    def validation_metrics(self, sums: Sums, phase: Phase) -> dict[str, float]:
        """With `ppl`, which by default selects the best model."""
        scores = {name: float((sums[name] / sums["entries"]).exp()) for name in phase.decoders}
        return {"ppl": scores[phase.replier]} | {self.decoders[name].metric: score for name, score in scores.items()}

    def trained_parameters(self) -> dict[str, nn.Parameter]:
        """Those that the optimizer and the checkpoints hold."""
        return {name: parameter for name, parameter in self.named_parameters() if parameter.requires_grad}

    def parameter_groups(self) -> Mapping[str, Iterable[nn.Module | None]]:
        """The child modules under each name by which a phase can freeze them. Checkpoints store these names."""
        return {"all": self.children()}

    def group_of_each_parameter(self) -> dict[str, str]:
        groups = {module: group for group, modules in self.parameter_groups().items() for module in modules}
        return {name: groups[self._child_and_rest(name)[0]] for name in self.trained_parameters()}

    def _child_and_rest(self, parameter: str) -> tuple[nn.Module, str]:
        """The child module that holds a parameter, and the parameter's name within it."""
        child, _, rest = parameter.partition(".")
        return self.get_submodule(child), rest

    def head_widths(self) -> set[int]:
        """Those with which it calls `attend`."""
        return {module.head_width for module in self.modules() if isinstance(module, Attention)}

    def choose_kernels(self, agree: Callable[[Tensor], Tensor]) -> str | None:
        """Called once the weights are in. Ranks share a figure through `agree`. Returns anything worth telling."""
        return None

    def enable_adapters(self, enabled: bool) -> None:
        """LoRA's, if it has any. At step 0 they add nothing, and only take time."""

    def checkpoint_activations(self) -> None:
        for module in self.modules():
            if isinstance(module, Stack):
                module.recompute = True

    def compile_layers(self) -> None:
        for module in self.modules():
            if isinstance(module, Layer):
                module.compiles = True

    def origins(self) -> Mapping[nn.Module, Origin]:
        """The child modules that start from a backbone. The others start random."""
        return {}

    def zero_initialised(self) -> Iterable[nn.Module]:
        """The modules, at any depth, that start at zero."""
        return ()

    def initial_weights(
        self, tokenizer: Tokenizer, seed: int, pretrained: bool, sample: Iterable[AnyRow] = ()
    ) -> Iterator[Tensor]:
        """Each trained parameter's starting value in turn. Reads only names and shapes, so the model may be on `meta`.

        `sample` gives training rows, the same on every rank, to a model that starts from their statistics.
        """
        origins = self.origins() if pretrained else {}
        architectures = {origin.architecture for origin in origins.values()}
        backbones = {architecture: Backbone(architecture, tokenizer, seed) for architecture in architectures}
        zeros = {parameter for module in self.zero_initialised() for parameter in module.parameters()}

        for name, parameter in self.named_parameters():
            child, name_in_child = self._child_and_rest(name)
            weight = None
            if parameter in zeros:
                weight = torch.zeros(parameter.shape)
            elif origin := origins.get(child):
                weight = backbones[origin.architecture].get(origin.part, name_in_child)
            if weight is None:
                std = _scratch_std(name, parameter) if self.spec.backbone.family == "scratch" else INITIAL_STD
                weight = random_weight(name, parameter.shape, seed, std)
            yield weight

        for backbone in backbones.values():
            backbone.check_all_placed()

    def fixed_weights(self, seed: int, pretrained: bool) -> Iterator[tuple[str, Tensor]]:
        """The tensors that are never trained, by name. No checkpoint holds them, so every start reads them anew."""
        yield from ()

    def narrow_dtypes(self, compute: torch.dtype) -> Mapping[str, torch.dtype]:
        """The frozen parameters that may be held in half precision while the trained ones are in fp32."""
        return {}

    def quantizable(self) -> Sequence[nn.Linear]:
        """The frozen layers that are to be held in four bits."""
        return ()

    @property
    def export_dtype(self) -> torch.dtype:
        """Unless `export.dtype` is set."""
        return torch.float32

    @property
    def device(self) -> Any:
        return next(self.parameters()).device


def _scratch_std(name: str, weight: Tensor) -> float:
    """By fan-in, since with no backbone small weights take many steps to pass any signal.

    A residual branch still starts small. Otherwise the norms after it squeeze the tokens out, and for hundreds of steps
    the model predicts only word frequencies.
    """
    ends_a_branch = ".block.out." in name or ".block.down." in name
    return float(weight.shape[-1] ** -0.5) * (0.1 if ends_a_branch else 1)
