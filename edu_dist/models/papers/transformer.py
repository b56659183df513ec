"""The baseline of both papers: an encoder-decoder Transformer that starts from random weights."""

from collections.abc import Mapping, Sequence
from itertools import count

import torch
from torch import Tensor

from edu_dist.models.base import DIALOGUES, Decoding, Output, Work
from edu_dist.models.papers.seq2seq import Batch, Seq2Seq
from edu_dist.models.spec import Spec
from edu_dist.nn.attention import KVCache, Memory
from edu_dist.nn.basic import Embedding
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.head import Head
from edu_dist.nn.losses import Part, Targets
from edu_dist.nn.stack import Stack
from edu_dist.tokens.batch import Row, Sequences, to_device


class Transformer(Seq2Seq):
    def __init__(self, spec: Spec, dropouts: Dropouts) -> None:
        super().__init__(spec)
        architecture = spec.backbone
        self.table = Embedding(spec.vocabulary, architecture.width)
        self.encoder = Stack(architecture, dropouts)
        self.decoder = Stack(architecture, dropouts, [architecture.width])
        self.head = Head(architecture, self.table)

    def forward(self, batch: Batch, weights: Mapping[str, float]) -> Output:
        # One lookup for both stacks: each lookup's gradient is as large as the table.
        tokens = self.table(torch.cat([batch.context.ids, batch.response.ids]))
        context, response = tokens.split([len(batch.context), len(batch.response)])
        states = self._decode(response, batch.response, self._encode(context, batch.context))
        part = Part(len(batch.targets), weights.get("nll", 0.0))
        total, losses = self.head(states, Targets(batch.targets, [part]))
        return Output(total, {"nll": losses})

    def _encode(self, tokens: Tensor, context: Sequences) -> Memory:
        states = self.encoder(self.encoder.embeddings(tokens, context), context.layout, causal=False)
        return Memory(states, context.layout, causal=False)

    def _decode(self, tokens: Tensor, response: Sequences, memory: Memory, cache: KVCache | None = None) -> Tensor:
        return self.decoder(
            self.decoder.embeddings(tokens, response), response.layout, causal=True, memories=[memory], cache=cache
        )

    def start_decoding(self, rows: Sequence[Row], decoder: str) -> Decoding:
        context = to_device(self.collate({DIALOGUES: rows}, [decoder]), self.device).context
        memory = self._encode(self.table(context.ids), context)
        cache = KVCache()
        positions = count()

        def step(ids: Tensor) -> Tensor:
            response = Sequences.single(ids, torch.full_like(ids, next(positions)))
            return self.head(self._decode(self.table(ids), response, memory, cache))

        return Decoding(step, cache.reorder)

    def work(self, batch: Batch) -> Work:
        context, response = batch.context.layout, batch.response.layout
        flops = self.encoder.flops(context) + self.decoder.flops(response, [context])
        return Work(len(batch.context) + len(batch.response), 3 * (flops + self.head.flops(len(batch.targets))))
