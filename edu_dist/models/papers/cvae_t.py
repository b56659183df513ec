"""CVAE-T: a Transformer conditional VAE whose z learns to tell a response from a near miss. See `latent` for its loss.

c, [c; y], [c; y⁻] ─► encoder ─► pooling ─► prior, recognition ─► z ─► 6 vectors
                        │ c's states                                     │
response, shifted ─► decoder, whose one cross-attention reads first these, then those ─► head
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import torch
from torch import Tensor, nn

from edu_dist.models.base import Decoding, Work
from edu_dist.models.papers.latent import Batch, Encoded, LatentModel
from edu_dist.models.spec import Spec
from edu_dist.models.truncation import Turn
from edu_dist.nn.attention import KVCache, Memory
from edu_dist.nn.basic import Embedding, Linear
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.stack import Stack
from edu_dist.tokens.batch import Ids, Layout, Row, Sequences, join, to_device, to_grid

QUERIES, LATENT_VECTORS = 4, 6
TURNS = 64  # earlier turns share the last embedding


@dataclass(frozen=True)
class Inputs:
    text: Sequences  # every c, then every [c; y] and [c; y⁻]; a token's type is its speaker's role
    turns: Tensor
    contexts: Layout  # of the c alone


class Pooling(nn.Module):
    """Each learned query attends to a sequence, and a linear map joins what they read."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.queries = Linear(width, QUERIES, bias=False)
        self.join = Linear(QUERIES * width, width)

    def forward(self, states: Tensor, layout: Layout) -> Tensor:
        scores = to_grid(self.queries(states), layout).masked_fill(~layout.real[..., None], -torch.inf)
        return self.join((scores.softmax(1).mT @ to_grid(states, layout)).flatten(1))


class CVAET(LatentModel):
    def __init__(self, spec: Spec, dropouts: Dropouts) -> None:
        architecture = spec.backbone
        super().__init__(spec, pair_width=architecture.width)
        self.turns = Embedding(TURNS, architecture.width)
        self.encoder = Stack(architecture, dropouts)
        self.decoder = Stack(architecture, dropouts, [architecture.width])
        self.pooling = Pooling(architecture.width)
        self.spread = Linear(self.size, LATENT_VECTORS * architecture.width)

    def _responder(self, row: Row) -> int:
        return self.truncation.role(row, len(row.history))

    def _inputs(self, rows: Sequence[Row], answers: Sequence[tuple[int, Ids]]) -> Inputs:
        contexts = [self.truncation.context(row) for row in rows]
        # Turns are numbered backwards: the context's last is 1, and an answer is 0.
        sequences = [list(zip(range(len(context), 0, -1), context, strict=True)) for context in contexts]
        for row, ids in answers:
            answer = Turn(ids, self._responder(rows[row]))
            sequences.append([*sequences[row], (0, answer)])
        text = Sequences.pack([np.concatenate([turn.ids for _, turn in sequence]) for sequence in sequences])

        # Each token gets its turn's number and role.
        turns = [numbered_turn for sequence in sequences for numbered_turn in sequence]
        lengths = [len(turn.ids) for _, turn in turns]
        numbers = np.repeat([min(number, TURNS - 1) for number, _ in turns], lengths)
        roles = np.repeat([turn.role for _, turn in turns], lengths)
        context_layout = Layout.of(text.layout.lengths[: len(rows)])
        return Inputs(replace(text, types=join([roles])), join([numbers]), context_layout)

    def _shifted(self, rows: Sequence[Row]) -> Sequences:
        response = super()._shifted(rows)
        return replace(response, types=join([np.repeat(list(map(self._responder, rows)), response.layout.lengths)]))

    def _encode(self, inputs: Inputs) -> Encoded:
        text = inputs.text
        rows = len(inputs.contexts.lengths)
        x = self.encoder.embeddings(self.table(text.ids) + self.turns(inputs.turns), text)
        states = self.encoder(x, text.layout, causal=False)
        vectors = self.pooling(states, text.layout)
        memory = Memory(states[: len(inputs.contexts.slots)], inputs.contexts, causal=False)
        return Encoded(memory, vectors[:rows], vectors[rows:])

    def _memories(self, encoded: Encoded, z: Tensor) -> list[Memory]:
        layout = to_device(Layout.of(np.full(len(z), LATENT_VECTORS)), z.device)
        return [encoded.memory, Memory(self.spread(z).view(len(z) * LATENT_VECTORS, -1), layout, causal=False)]

    def _states(self, response: Sequences, memories: list[Memory], cache: KVCache | None = None) -> Tensor:
        x = self.decoder.embeddings(self.table(response.ids) + self.turns(response.ids.new_zeros(1)), response)
        return self.decoder(x, response.layout, causal=True, memories=memories, cache=cache)

    def _decode(self, encoded: Encoded, z: Tensor, response: Sequences) -> Tensor:
        return self._states(response, self._memories(encoded, z))

    def _decoding(self, encoded: Encoded, z: Tensor, rows: Sequence[Row]) -> Decoding:
        memories = self._memories(encoded, z)
        cache = KVCache()
        positions = count()
        roles = torch.tensor(list(map(self._responder, rows)), device=z.device)

        def step(ids: Tensor) -> Tensor:
            response = replace(Sequences.single(ids, torch.full_like(ids, next(positions))), types=roles)
            return self.head(self._states(response, memories, cache))

        def reorder(rows: Tensor, contexts: Tensor | None) -> None:
            nonlocal roles
            roles = roles[rows]
            cache.reorder(rows, contexts)

        return Decoding(step, reorder)

    def work(self, batch: Batch) -> Work:
        text, response = batch.inputs.text, batch.response
        latents = Layout.of(np.full(len(response.layout.lengths), LATENT_VECTORS))
        flops = self.encoder.flops(text.layout) + self.decoder.flops(response.layout, [batch.inputs.contexts, latents])
        return Work(len(text) + len(response), 3 * (flops + self._latent_flops(batch)))
