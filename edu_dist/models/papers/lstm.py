"""The CVAE-T paper's recurrent baselines: a sequence-to-sequence model with attention, and a hierarchical CVAE."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from edu_dist.models.base import DIALOGUES, Decoding, Output, Work
from edu_dist.models.papers import latent
from edu_dist.models.papers.seq2seq import Batch, Seq2Seq
from edu_dist.models.spec import Spec
from edu_dist.nn.attention import Attention, KVCache, Memory
from edu_dist.nn.basic import Embedding, Linear
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.head import Head
from edu_dist.nn.losses import Part, Targets
from edu_dist.nn.recurrent import LSTMState, Recurrent
from edu_dist.tokens.batch import Ids, Layout, Row, Sequences, to_device


def embedded(table: Embedding, text: Sequences) -> Tensor:
    """The table is tied to the head, which wants small rows; an LSTM wants inputs of unit size."""
    return table(text.ids) * table.embedding_dim**0.5


def _stepping(
    predict: Callable[[Sequences, LSTMState], tuple[Tensor, LSTMState]], state: LSTMState, cache: KVCache
) -> Decoding:
    def step(ids: Tensor) -> Tensor:
        nonlocal state
        logits, state = predict(Sequences.single(ids, ids), state)  # an LSTM reads no positions
        return logits

    def reorder(rows: Tensor, contexts: Tensor | None) -> None:
        nonlocal state
        state = state[0][:, rows], state[1][:, rows]
        cache.reorder(rows, contexts)

    return Decoding(step, reorder)


class LSTMSeq2Seq(Seq2Seq):
    """AttnS2S: a bidirectional encoder, and a decoder whose every output attends to all of it."""

    def __init__(self, spec: Spec, dropouts: Dropouts) -> None:
        super().__init__(spec)
        width, layers = spec.backbone.width, spec.backbone.layers
        self.table = Embedding(spec.vocabulary, width)
        self.encoder = Recurrent(width, width, layers, dropouts.hidden, bidirectional=True)
        self.decoder = Recurrent(width, width, layers, dropouts.hidden)
        self.attention = Attention(width, 1, 0.0, memory_width=2 * width)
        self.join = Linear(2 * width, width)
        self.head = Head(spec.backbone, self.table)

    def forward(self, batch: Batch, weights: Mapping[str, float]) -> Output:
        states, _ = self._decode(batch.response, *self._encode(batch.context))
        part = Part(len(batch.targets), weights.get("nll", 0.0))
        total, losses = self.head(states, Targets(batch.targets, [part]))
        return Output(total, {"nll": losses})

    def _encode(self, context: Sequences) -> tuple[Memory, LSTMState]:
        states, last = self.encoder(embedded(self.table, context), context.layout)
        hidden, cell = (part.unflatten(0, (-1, 2)).sum(1) for part in last)  # each layer's two directions
        return Memory(states, context.layout, causal=False), (hidden, cell)

    def _decode(
        self, response: Sequences, memory: Memory, state: LSTMState, cache: KVCache | None = None
    ) -> tuple[Tensor, LSTMState]:
        x, state = self.decoder(embedded(self.table, response), response.layout, state)
        return self.attended(x, response, memory, cache), state

    def attended(self, x: Tensor, response: Sequences, memory: Memory, cache: KVCache | None) -> Tensor:
        read = self.attention(x, response.layout, memory, None if cache is None else cache[self])
        joined: Tensor = self.join(torch.cat([x, read], 1))
        return joined

    def start_decoding(self, rows: Sequence[Row], decoder: str) -> Decoding:
        memory, first = self._encode(to_device(self.collate({DIALOGUES: rows}, [decoder]), self.device).context)
        cache = KVCache()

        def predict(response: Sequences, state: LSTMState) -> tuple[Tensor, LSTMState]:
            x, state = self._decode(response, memory, state, cache)
            return self.head(x), state

        return _stepping(predict, first, cache)

    def work(self, batch: Batch) -> Work:
        context = len(batch.context)
        response = len(batch.response)
        flops = self.encoder.flops(context) + self.decoder.flops(response) + self.head.flops(response)
        return Work(context + response, 3 * (flops + 8 * (context + response) * self.spec.backbone.width**2))


@dataclass(frozen=True)
class Inputs:
    sentences: Sequences  # every context's turns, then the answers
    turns: Layout  # of each context's sentences
    answered: Tensor  # each answer's row


class LSTMCVAE(latent.LatentModel):
    """One LSTM reads each sentence and another their vectors. The decoder starts from z and the context's vector."""

    def __init__(self, spec: Spec, dropouts: Dropouts) -> None:
        width, self.layers = spec.backbone.width, spec.backbone.layers
        super().__init__(spec, pair_width=3 * width)
        self.sentence = Recurrent(width, width, 1, dropouts.hidden, bidirectional=True)
        self.context = Recurrent(2 * width, width, 1, dropouts.hidden)
        # Each LSTM shrinks what passes through it. Without norms, little of an early turn reaches the decoder.
        self.sentence_norm = nn.LayerNorm(2 * width)
        self.context_norm = nn.LayerNorm(width)
        self.first = Linear(self.size + width, self.layers * width)
        self.decoder = Recurrent(width, width, self.layers, dropouts.hidden)
        self.out = Linear(width, width)

    def _inputs(self, rows: Sequence[Row], answers: Sequence[tuple[int, Ids]]) -> Inputs:
        contexts = [self.truncation.context(row) for row in rows]
        sentences = [*(turn.ids for context in contexts for turn in context), *(ids for _, ids in answers)]
        answered = torch.tensor([row for row, _ in answers], dtype=torch.long)
        return Inputs(Sequences.pack(sentences), Layout.of(np.array(list(map(len, contexts)))), answered)

    def _encode(self, inputs: Inputs) -> latent.Encoded:
        _, (last, _) = self.sentence(embedded(self.table, inputs.sentences), inputs.sentences.layout)
        vectors = self.sentence_norm(last.transpose(0, 1).flatten(1))
        turns, answers = vectors.split([len(inputs.turns.slots), len(inputs.answered)])
        _, (last, _) = self.context(turns, inputs.turns)
        context = self.context_norm(last[0])
        return latent.Encoded(None, context, torch.cat([context[inputs.answered], answers], 1))

    def _first_state(self, encoded: latent.Encoded, z: Tensor) -> LSTMState:
        hidden = self.first(torch.cat([z, encoded.context], 1)).view(len(z), self.layers, -1).transpose(0, 1)
        return hidden.tanh(), hidden

    def _decode(self, encoded: latent.Encoded, z: Tensor, response: Sequences) -> Tensor:
        first = self._first_state(encoded, z)
        return self.out(self.decoder(embedded(self.table, response), response.layout, first)[0])

    def _decoding(self, encoded: latent.Encoded, z: Tensor, rows: Sequence[Row]) -> Decoding:
        def predict(response: Sequences, state: LSTMState) -> tuple[Tensor, LSTMState]:
            x, state = self.decoder(embedded(self.table, response), response.layout, state)
            return self.head(self.out(x)), state

        return _stepping(predict, self._first_state(encoded, z), KVCache())

    def work(self, batch: latent.Batch) -> Work:
        words = len(batch.inputs.sentences)
        turns = len(batch.inputs.turns.slots)
        response = len(batch.response)
        flops = self.sentence.flops(words) + self.context.flops(turns) + self.decoder.flops(response)
        return Work(words + response, 3 * (flops + self._latent_flops(batch)))
