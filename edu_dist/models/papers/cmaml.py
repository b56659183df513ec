"""CMAML (Song et al. 2020): a network that is fitted to each persona by a few steps on that persona's dialogues.

Its shared part is a sequence-to-sequence model. Beside it is a private MLP, of which each persona trains a part, and a
gate joins the two. Meta-learning is of the first order: the query's gradient at the fitted weights goes to the shared
starting point.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from edu_dist.common.iterables import batched
from edu_dist.models.base import DIALOGUES, Decoding, Model, Output, RowsBySplit, Work
from edu_dist.models.papers.episodes import Episode, EpisodeStream, EpisodeTruncation
from edu_dist.models.papers.lstm import LSTMSeq2Seq, embedded
from edu_dist.models.papers.seq2seq import Batch
from edu_dist.models.spec import Spec
from edu_dist.nn.attention import KVCache, Memory
from edu_dist.nn.basic import Linear
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.recurrent import LSTMState, together
from edu_dist.shards.store import ShardSet
from edu_dist.shards.stream import Stream
from edu_dist.tokens.batch import Row, Sequences, map_tensors, to_device

T = TypeVar("T")
Weights = dict[str, Tensor]
# As in the authors' code.
INNER_RATE = 0.01
INNER_BATCH = 16  # pairs
_SPARSITY = 5e-4  # the weight of the private MLP's L1 norm, in the step that chooses a persona's part
_CONNECTED = 0.05  # a weight above this connects two units
_PRIVATE_LAYERS = 4


class Seq2SPG(LSTMSeq2Seq):
    """Shared, private and gate."""

    def __init__(self, spec: Spec, dropouts: Dropouts) -> None:
        super().__init__(spec, dropouts)
        width = spec.backbone.width
        self.private = nn.ModuleList(Linear(*sizes) for sizes in pairwise([2 * width, *[width] * _PRIVATE_LAYERS]))
        self.gate = Linear(2 * width, 2 * width)

    def _decode(
        self, response: Sequences, memory: Memory, state: LSTMState, cache: KVCache | None = None
    ) -> tuple[Tensor, LSTMState]:
        words = embedded(self.table, response)
        x, next_state = self.decoder(words, response.layout, state)
        shared = self.attended(x, response, memory, cache)

        before = x.roll(1, 0).index_copy(0, response.layout.offsets[:-1].long(), state[0][-1].to(x.dtype))
        *hidden_layers, last_layer = self.private
        private = torch.cat([words, before], 1)
        for layer in hidden_layers:
            private = layer(private).relu()
        private = last_layer(private).tanh()

        shared_share, private_share = self.gate(torch.cat([shared, private], 1)).sigmoid().chunk(2, 1)
        return (shared_share * shared + private_share * private).tanh(), next_state


class _Borrowing(nn.Module):
    """`functional_call` runs only a `forward`. This one's runs anything."""

    def __init__(self, network: Seq2SPG) -> None:
        super().__init__()
        self.network = network

    def forward(self, action: Callable[[], T]) -> T:
        return action()


@dataclass(frozen=True)
class Task:
    support: Sequence[Batch]  # one for each inner step
    query: Batch


@dataclass(frozen=True)
class Tasks:
    tasks: Sequence[Task]


class CMAML(Model):
    fits_personas = True
    highest_zero_stage = 2  # the inner steps run the network a different number of times on each rank
    smallest_validation_batch = 1

    def __init__(self, spec: Spec, dropouts: Dropouts) -> None:
        super().__init__(spec)
        self.truncation = EpisodeTruncation(**vars(spec.truncation))
        self.network = Seq2SPG(spec, dropouts)

    def stream(self, shards: ShardSet, split: str, seed: int = 0, max_dialogues: int | None = None) -> Stream:
        return EpisodeStream(shards, split, seed, max_dialogues)

    def collate(self, rows: RowsBySplit, decoders: Sequence[str]) -> Tasks:
        tasks = []
        for episodes in _sharing_support(rows[DIALOGUES]):
            query = self._batch([pair for episode in episodes for pair in episode.query])
            tasks.append(Task(self._inner_batches(episodes[0]), query))
        return Tasks(tasks)

    def forward(self, batch: Tasks, weights: Mapping[str, float]) -> Output:
        names, parameters = zip(*self.named_parameters(), strict=True)
        start = dict(zip(names, together(parameters), strict=True))
        outputs = []
        for task in batch.tasks:
            changes = self.fitted_changes(task.support)  # constants, which is what makes it of the first order
            fitted = {name: weight + changes[name] for name, weight in start.items()} if changes else start
            outputs.append(self._with(fitted, partial(self.network, task.query, weights)))
        total = torch.stack([output.total for output in outputs]).sum()
        return Output(total, {"nll": torch.cat([output.losses["nll"] for output in outputs])})

    @torch.inference_mode(False)
    @torch.enable_grad()
    def fitted_changes(self, support: Sequence[Batch]) -> Weights:
        """What SGD on these batches adds to each weight. The first step chooses the private weights to train."""
        start = {name: parameter.detach() for name, parameter in self.named_parameters()}
        changes = {name: torch.zeros_like(weight) for name, weight in start.items()} if support else {}
        masks: Weights = {}
        for batch in support:
            batch = map_tensors(batch, torch.clone)  # one that was made for inference cannot be differentiated
            weights = {name: (weight + changes[name]).requires_grad_() for name, weight in start.items()}
            loss = self._with(weights, partial(self.network, batch, {"nll": 1 / len(batch.targets)})).total
            if not masks:
                loss = loss + _SPARSITY * sum(each.abs().sum() for name, each in weights.items() if ".private." in name)
            for name, gradient in zip(weights, torch.autograd.grad(loss, list(weights.values())), strict=True):
                changes[name] -= INNER_RATE * gradient * masks.get(name, 1)
            masks = masks or _private_part({name: weight + changes[name] for name, weight in start.items()})
        return changes

    def start_decoding(self, rows: Sequence[Episode], decoder: str) -> Decoding:
        """Each context has its own weights, and so its own steps."""
        decodings = []
        for episodes in _sharing_support(rows):
            changes = self.fitted_changes(to_device(self._inner_batches(episodes[0]), self.device))
            fitted = {name: weight + changes[name] for name, weight in self.named_parameters() if changes}
            decodings += [self._decoding(fitted, episode.query[0], decoder) for episode in episodes]
        return _side_by_side(decodings)

    def work(self, batch: Tasks) -> Work:
        parts = [self.network.work(each) for task in batch.tasks for each in (*task.support, task.query)]
        return Work(sum(part.tokens for part in parts), sum(part.flops for part in parts))

    def _decoding(self, fitted: Weights, row: Row, decoder: str) -> Decoding:
        own = self._with(fitted, partial(self.network.start_decoding, [row], decoder))
        return Decoding(lambda ids: self._with(fitted, partial(own.step, ids)), own.reorder)

    def _with(self, weights: Weights, action: Callable[[], Any]) -> Any:
        return torch.func.functional_call(_Borrowing(self.network), weights, (action,)) if weights else action()

    def _inner_batches(self, episode: Episode) -> list[Batch]:
        return list(map(self._batch, batched(episode.support, INNER_BATCH)))

    def _batch(self, pairs: Sequence[Row]) -> Batch:
        return self.network.collate({DIALOGUES: pairs}, ["D"])


def _sharing_support(episodes: Sequence[Episode]) -> list[list[Episode]]:
    """Runs of them, for which one fit serves."""
    return [list(run) for _, run in groupby(episodes, key=lambda each: id(each.support) if each.support else None)]


def _private_part(weights: Weights) -> Weights:
    """Masks for the private MLP. From its output down, a unit is kept if it is connected to one that is."""
    masks: Weights = {}
    kept = None
    for layer in reversed(range(_PRIVATE_LAYERS)):
        name = f"network.private.{layer}"
        is_connected = weights[f"{name}.weight"].abs() > _CONNECTED
        kept = torch.ones_like(is_connected[:, 0]) if kept is None else kept
        kept_below = (is_connected & kept[:, None]).any(0)
        masks |= {f"{name}.weight": kept[:, None] & kept_below, f"{name}.bias": kept}
        kept = kept_below
    return masks


def _side_by_side(decodings: list[Decoding]) -> Decoding:
    """One from those of single contexts."""
    rows_each = 1

    def step(ids: Tensor) -> Tensor:
        return torch.cat([each.step(own) for each, own in zip(decodings, ids.split(rows_each), strict=True)])

    def reorder(rows: Tensor, contexts: Tensor | None) -> None:
        nonlocal rows_each
        if contexts is not None:
            decodings[:] = [decodings[index] for index in contexts.tolist()]
        for each, own in zip(decodings, rows.chunk(len(decodings)), strict=True):
            each.reorder(own % rows_each, None)
        rows_each = len(rows) // len(decodings)

    return Decoding(step, reorder)
