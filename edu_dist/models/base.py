"""What the trainer and the decoder ask of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from torch import Tensor, nn

from edu_dist.batch import NO_IDS, Row
from edu_dist.config import Config
from edu_dist.models.spec import Spec
from edu_dist.nn.architecture import Architecture
from edu_dist.nn.pretrained import Backbone, random_weight
from edu_dist.tokenizer import Tokenizer

DIALOGUES = "train"
# Rows under the name of the split that they come from.
Rows = Mapping[str, Sequence[Row]]
# Takes each row's next token, beginning with the start marker, and gives the logits of the one after it.
DecodeStep = Callable[[Tensor], Tensor]
# Stands in, at weight zero, on a rank that has no dialogue: under ZeRO every rank must run every module.
FILLER = Row(NO_IDS, [], NO_IDS)


class Term(NamedTuple):
    """One term of the loss: a mean over the response tokens of one split's rows, in the whole global batch."""

    split: str
    coefficient: float = 1.0


class Decoder(NamedTuple):
    """A part of a model that scores responses."""

    term: str  # the loss term that holds its scores of a dialogue
    metric: str  # what the exponential of their mean is called


@dataclass(frozen=True)
class Phase:
    """A stretch of training with one loss. The best score and the patience start afresh in each."""

    name: str
    first_step: int
    terms: Mapping[str, Term]
    decoders: Sequence[str]  # those that are computed
    replier: str  # the one that replies, and whose perplexity selects the best model
    extra_rows: Mapping[str, int] = field(default_factory=dict)  # rows a step, from splits other than the dialogues
    frozen: frozenset[str] = frozenset()  # parameter groups


class Output(NamedTuple):
    total: Tensor  # the weighted sum of all the tokens' losses
    losses: dict[str, Tensor]  # for each term, each token's loss, without gradients


class Work(NamedTuple):
    tokens: int  # real input tokens
    flops: int  # the forward and backward passes' matrix arithmetic on them


class Model(nn.Module, ABC):
    decoders: Mapping[str, Decoder]

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec, self.framing = spec, spec.framing

    @abstractmethod
    def phases(self, config: Config, steps_per_epoch: int) -> list[Phase]:
        """In order. The first starts at step 1."""

    @abstractmethod
    def collate(self, rows: Rows, decoders: Sequence[str]) -> Any:
        """A batch on the host, as nested dataclasses of tensors. Any split may be absent or have no rows."""

    @abstractmethod
    def forward(self, batch: Any, weights: Mapping[str, float]) -> Output:
        """`weights` gives, for each term, the weight of one token's loss; an absent term has weight zero."""

    @abstractmethod
    def work(self, batch: Any) -> Work: ...

    @abstractmethod
    def start_decoding(self, rows: Sequence[Row], decoder: str) -> DecodeStep:
        """Reads the rows' personas and histories. The step keeps its own keys and values."""

    @abstractmethod
    def origin(self, parameter: str) -> tuple[Architecture, str]:
        """The backbone that a parameter starts from, and the name under which to ask it."""

    def group(self, parameter: str) -> str:
        """The name under which a phase can freeze a parameter."""
        return "all"

    def rewrite(self, rows: Sequence[Row]) -> Tensor | None:
        """For a model that revises its drafts: the logits at every target of the rows' responses."""
        return None

    def initial_weights(self, tokenizer: Tokenizer, seed: int, pretrained: bool) -> Iterator[Tensor]:
        """Each parameter's starting value in turn. Reads only names and shapes, so this model may be on `meta`."""
        backbone = cache(lambda shape: Backbone(shape, tokenizer, seed))
        for name, parameter in self.named_parameters():
            shape, stored_name = self.origin(name)
            weight = backbone(shape).get(stored_name) if pretrained else None
            yield random_weight(name, parameter.shape, seed) if weight is None else weight

    @property
    def device(self) -> Any:
        return next(self.parameters()).device
